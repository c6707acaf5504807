// What the cases share, on top of doctest. Beside doctest's options, a program takes the beginnings
// of the names of the cases to run.
#pragma once

// These make each check one call, which compiles quickly and can stand in an expression.
#define DOCTEST_CONFIG_SUPER_FAST_ASSERTS
#define DOCTEST_CONFIG_NO_SHORT_MACRO_NAMES
#include <doctest/doctest.h>

#include <HalideBuffer.h>
#include <HalideRuntimeOpenCL.h>
#include <halide_ze.h>

#include <functional>
#include <random>
#include <string>
#include <utility>
#include <vector>

using Halide::Runtime::Buffer;
// Halide's generated headers name this type. The tests pass its bits through the argv entry.
struct float16_t;

// A case. `TEST(name)` runs on every stack; `TEST(name, "words")` says what it needs or also suits:
//   two_devices         runs only where there is a second device
//   table               runs `lookup`, whose embedded table is never freed, so no leak checker sees it
//   our_generic_layer   does not run where the program's halide_device_* functions are Halide's
//   unless_safe         needs something that HL_ZE_SAFE turns off
//   both_fronts         also runs on Halide's own OpenCL runtime, through our cl* functions
//   NAME=VALUE          runs only in a process of its own, on the strict bridge, with this setting;
//                       `NAME=A|B` runs it once with each
#define TEST(name, ...)                                                                      \
    static void name();                                                                      \
    DOCTEST_TEST_CASE(#name * doctest::test_suite("" __VA_ARGS__)) { run_case(#name, name); } \
    static void name()
// Every check ends its case when it fails. On a thread that the case started, it ends the process.
#define CHECK(condition) DOCTEST_REQUIRE_UNARY(static_cast<bool>(condition))
#define CHECK_EQ(a, b) DOCTEST_REQUIRE_EQ(int64_t(a), int64_t(b))
#define OK(call) CHECK_EQ(call, 0)
// A simulated driver executes nothing, so there the condition is evaluated and not judged.
#define CHECK_VALUES(condition) CHECK((condition) || !executes())
// For a count that a shortcut earns. HL_ZE_SAFE and HL_ZE_CHECK give shortcuts up, so it is not judged there.
#define CHECK_FAST(condition) CHECK((condition) || !takes_shortcuts())
// The call returns the code and reports exactly one error, which holds each of the texts. On the cl*
// front Halide chooses the code and the words, so there it only has to fail and report that.
#define FAILS(call, code, ...) check_error(__FILE__, __LINE__, call, code, {__VA_ARGS__})

inline std::vector<std::string> cases_started;
void run_case(const char *name, void (*body)());
void check_error(const char *file, int line, int returned, int code, const std::vector<std::string> &texts);
std::vector<std::string> take_errors();
bool executes();
bool takes_shortcuts();
// Whether the program runs on Halide's own OpenCL runtime, which calls our cl* functions.
bool on_cl_front();
// The value of an environment variable, or an empty string.
std::string setting(const char *name);

halide_ze_stats_t stats();
// Compiled or loaded. A stack's runs share a kernel cache, so a case cannot know which.
inline uint64_t modules_built() { return stats().modules_compiled + stats().modules_from_cache; }
halide_ze_device_info_t device_info(void *user_context = nullptr);
// A counter by its name, which also reaches those that halide_ze_stats_t lacks.
int64_t counter(const char *name);
// How much a counter grows while the statements run.
#define GROWTH(counter, ...) growth(&halide_ze_stats_t::counter, [&] { __VA_ARGS__; })
int64_t growth(uint64_t halide_ze_stats_t::*counter, const std::function<void()> &work);
// Waits for what another thread or the device will do. It gives up in the end, so that a fault
// fails its case instead of hanging it.
bool comes_true(const std::function<bool()> &condition);
void in_threads(int count, const std::function<void(int)> &work);

inline const halide_device_interface_t *gpu() { return halide_opencl_device_interface(); }
inline void release() { halide_device_release(nullptr, gpu()); }

template<typename T, typename... Extents>
Buffer<T> noise(unsigned seed, Extents... extents) {
    Buffer<T> buffer(extents...);
    std::minstd_rand random(seed + 1);
    buffer.for_each_value([&](T &value) { value = static_cast<T>(random() % 65521); });
    buffer.set_host_dirty();
    return buffer;
}

// Whether each element of `got`, once on the host, is `change` of the same element of `source`.
template<typename T, typename Change>
bool matches(Buffer<T> &got, const Buffer<T> &source, Change change) {
    OK(got.copy_to_host());
    bool same = true;
    CHECK(!source.device_dirty());
    // Views of the host memory alone, so that neither buffer's flags or device side change.
    const Buffer<const T> values(got.data(), got.dimensions(), got.raw_buffer()->dim);
    Buffer<const T> sources(source.data(), source.dimensions(), source.raw_buffer()->dim);
    for (int d = 0; d < got.dimensions(); d++) sources.crop(d, got.dim(d).min(), got.dim(d).extent());
    values.for_each_value([&](T value, T from) { same &= value == static_cast<T>(change(from)); }, sources);
    return same;
}

template<typename T>
bool same(Buffer<T> &got, const Buffer<T> &wanted) {
    return matches(got, wanted, [](T value) { return value; });
}

inline bool brightened(Buffer<uint8_t> &got, const Buffer<uint8_t> &source, int amount) {
    return matches(got, source, [=](uint8_t value) { return value + amount; });
}

// A hand-written kernel, called the way generated code calls one.
class Kernel {
public:
    explicit Kernel(std::string source) : source(std::move(source)) {}
    int compile();
    // Runs `k(buffer, scalar)`.
    int run(halide_buffer_t *buffer, int64_t scalar, int threads = 1, int shared_bytes = 0);

    const char *name = "k";
    size_t scalar_size = sizeof(int64_t);

private:
    std::string source;
    void *state = nullptr;
};

// Adds the scalar to the byte of each work-item.
inline const char *const add_source =
    "__kernel void k(__global uchar *v, long n, __local int16 *shared) { v[get_global_id(0)] += n; }";
