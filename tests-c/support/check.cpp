#include "check.h"

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <mutex>
#include <thread>
#include <utility>

namespace {

std::mutex errors_lock;
std::vector<std::string> errors;

void remember(void *, const char *message) {
    std::lock_guard<std::mutex> lock(errors_lock);
    errors.emplace_back(message);
}

uint64_t activity() {
    const halide_ze_stats_t now = stats();
    return now.launches + now.driver_allocations + now.pool_hits + now.copy_commands + now.zero_copy_transfers;
}

std::string unread_errors() {
    std::lock_guard<std::mutex> lock(errors_lock);
    std::string text = "errors reported: " + std::to_string(errors.size());
    for (const std::string &error : errors) text += "\n  " + error;
    return text;
}

}  // namespace

std::vector<std::string> take_errors() {
    std::lock_guard<std::mutex> lock(errors_lock);
    return std::exchange(errors, {});
}

void run_case(const char *name, void (*body)()) {
    // If the process dies, the last line names the case.
    std::printf("%s\n", name);
    std::fflush(stdout);
    cases_started.emplace_back(name);
    halide_set_error_handler(remember);
    take_errors();
    DOCTEST_INFO(unread_errors());
    const uint64_t before = activity();
    body();
    CHECK(errors.empty());
    // The stock runtime gives the same pixels, so each case must show that this one ran.
    CHECK(activity() > before && halide_ze_is_active());
}

void check_error(const char *file, int line, int returned, int code, const std::vector<std::string> &texts) {
    if (on_cl_front()) {
        if (returned == 0 || take_errors().empty()) DOCTEST_ADD_FAIL_AT(file, line, "the call should fail and say so");
        return;
    }
    if (returned != code) DOCTEST_ADD_FAIL_AT(file, line, "the call returned " << returned << ", not " << code);
    if (errors.size() != 1) DOCTEST_ADD_FAIL_AT(file, line, "there should be one error");
    for (const std::string &text : texts) {
        if (errors[0].find(text) == std::string::npos) DOCTEST_ADD_FAIL_AT(file, line, "the error lacks: " << text);
    }
    take_errors();
}

std::string setting(const char *name) {
    const char *value = std::getenv(name);
    return value ? value : "";
}

bool executes() { return setting("TEST_SIMULATED").empty(); }

bool takes_shortcuts() { return setting("HL_ZE_SAFE") != "1" && setting("HL_ZE_CHECK") != "1"; }

bool on_cl_front() {
    static const bool apart = [] {
        Dl_info back_end, ours;
        CHECK(dladdr(reinterpret_cast<void *>(halide_opencl_device_interface), &back_end));
        CHECK(dladdr(reinterpret_cast<void *>(halide_ze_version), &ours));
        return back_end.dli_fbase != ours.dli_fbase;
    }();
    return apart;
}

halide_ze_stats_t stats() {
    halide_ze_stats_t now;
    OK(halide_ze_get_stats(&now));
    return now;
}

int64_t counter(const char *name) {
    uint64_t value = 0;
    OK(halide_ze_get_counter(name, &value));
    return static_cast<int64_t>(value);
}

halide_ze_device_info_t device_info(void *user_context) {
    halide_ze_device_info_t info;
    OK(halide_ze_get_device_info(user_context, HALIDE_ZE_CURRENT_DEVICE, &info));
    return info;
}

int64_t growth(uint64_t halide_ze_stats_t::*counter, const std::function<void()> &work) {
    const uint64_t before = stats().*counter;
    work();
    return static_cast<int64_t>(stats().*counter - before);
}

bool comes_true(const std::function<bool()> &condition) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(40);
    while (!condition()) {
        if (std::chrono::steady_clock::now() > deadline) return false;
        std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
    return true;
}

void in_threads(int count, const std::function<void(int)> &work) {
    std::vector<std::thread> threads;
    for (int i = 0; i < count; i++) {
        threads.emplace_back([&work, i] {
            DOCTEST_INFO(unread_errors());
            work(i);
        });
    }
    for (std::thread &thread : threads) thread.join();
}

int Kernel::compile() {
    return halide_opencl_initialize_kernels(nullptr, &state, source.c_str(), static_cast<int>(source.size() + 1));
}

int Kernel::run(halide_buffer_t *buffer, int64_t scalar, int threads, int shared_bytes) {
    if (int error = compile()) return error;
    size_t sizes[] = {sizeof(uint64_t), scalar_size, 0};
    void *arguments[] = {buffer, &scalar, nullptr};
    int8_t is_buffer[] = {1, 0, 0};
    const int error =
        halide_opencl_run(nullptr, state, name, 1, 1, 1, threads, 1, 1, shared_bytes, sizes, arguments, is_buffer);
    halide_opencl_finalize_kernels(nullptr, state);
    if (error == 0) buffer->set_device_dirty(true);
    return error;
}
