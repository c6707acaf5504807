// Many threads at once, and queues that nobody waits for.
#include "bridge.h"
#include "check.h"
#include "futures.h"
#include "pipelines.h"

#include <atomic>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace {

// A header that holds up any compiler which reads it, from `hold` until `let_go`.
class SlowHeader {
public:
    SlowHeader() { close(creat(path.c_str(), 0600)); }
    ~SlowHeader() { unlink(path.c_str()); }

    std::string source() const { return "#include \"" + path + "\"\n" + add_source; }

    // Starts `compile` on another thread, and returns once its compiler is reading the header.
    std::future<int> hold(std::function<int()> compile) {
        OK(unlink(path.c_str()));
        OK(mkfifo(path.c_str(), 0600));
        auto compiled = std::async(std::launch::async, compile);
        writer = open(path.c_str(), O_WRONLY);
        return compiled;
    }

    void let_go() {
        // A compiler may read the file again, so an empty one takes the pipe's place.
        OK(unlink(path.c_str()));
        close(creat(path.c_str(), 0600));
        close(writer);
    }

private:
    std::string path = "/tmp/halide-ze-test-" + std::to_string(getpid()) + ".h";
    int writer = -1;
};

}  // namespace

TEST(threads_make_the_first_call_together, "both_fronts") {
    release();
    Buffer<uint8_t> input = noise<uint8_t>(1, 256, 128);
    const halide_ze_stats_t before = stats();
    in_threads(4, [&](int thread) {
        Buffer<uint8_t> output(256, 128);
        for (int frame = 0; frame < 30; frame++) {
            OK(brighten(input, thread * 50 + frame, output));
            CHECK_VALUES(brightened(output, input, thread * 50 + frame));
        }
    });
    const halide_ze_stats_t after = stats();
    CHECK(after.contexts_created - before.contexts_created <= 1);
    CHECK_EQ(after.kernels_created - before.kernels_created, 1);
    CHECK_FAST(after.bytes_to_device - before.bytes_to_device == 256 * 128);
}

TEST(threads_pass_a_buffer_on_without_a_sync, "both_fronts") {
    Buffer<uint8_t> input = noise<uint8_t>(1, 512, 512), a(512, 512), b(512, 512);
    OK(brighten(input, 0, a));
    std::atomic<int> turn{0};
    // More threads than there are streams.
    const int64_t device_waits = GROWTH(stream_waits, in_threads(20, [&](int thread) {
        for (int round = 0; round < 2; round++) {
            while (turn != round * 20 + thread) usleep(100);
            OK(turn % 2 ? brighten(b, 1, a) : brighten(a, 1, b));
            turn++;
        }
    }));
    CHECK_FAST(device_waits > 0);
    CHECK_VALUES(brightened(a, input, 40));
}

// That driver's immediate lists race for a heap, so the strict bridge refuses two appends at once.
TEST(threads_take_turns_to_append_on_an_old_driver, "HL_ZE_BRIDGE_POSE=discrete+old HL_ZE_SUBMIT=immediate") {
    const int launches = 1000;
    Kernel add(add_source);
    OK(add.compile());
    in_threads(4, [&](int) {
        Buffer<uint8_t> counter(1);
        counter.fill(0);
        OK(counter.copy_to_device(gpu()));
        for (int i = 0; i < launches; i++) OK(add.run(counter, 1));
        OK(counter.copy_to_host());
        CHECK_VALUES(counter(0) == launches % 256);
    });
}

TEST(threads_never_sync_and_stay_bounded, "both_fronts") {
    Buffer<uint8_t> counter(1);
    counter.fill(0);
    OK(counter.copy_to_device(gpu()));
    Kernel add(add_source);
    const int launches = !executes() ? 1500 : on_cl_front() ? 10000 : 100000;
    const halide_ze_stats_t before = stats();
    for (int i = 0; i < launches; i++) OK(add.run(counter, 1));
    CHECK(stats().events_created - before.events_created < 20);
    CHECK(stats().lists_created - before.lists_created < 300);
    CHECK_EQ(stats().driver_allocations, before.driver_allocations);
    OK(counter.copy_to_host());
    CHECK_VALUES(counter(0) == launches % 256);
}

TEST(a_long_compile_stops_no_other_thread, "HL_ZE_CACHE_MB=0") {
    Buffer<uint8_t> input = noise<uint8_t>(1, 64, 64), output(64, 64);
    OK(brighten(input, 0, output));
    OK(output.copy_to_host());
    SlowHeader header;
    auto compiled = header.hold([&] { return Kernel(header.source()).compile(); });
    for (int frame = 1; frame < 20; frame++) {
        input.set_host_dirty();
        OK(brighten(input, frame, output));
        CHECK(brightened(output, input, frame));
    }
    header.let_go();
    OK(compiled.get());
}

// PoCL compiles one program at a time, so the second compile is made to fail as it enters the driver.
TEST(a_long_compile_stops_no_other_device_of_its_program, "HL_ZE_BRIDGE_POSE=discrete,integrated") {
    int contexts[2];
    for (int i : {0, 1}) OK(halide_ze_bind_device(&contexts[i], i));
    SlowHeader header;
    const std::string source = header.source();
    void *state = nullptr;
    const auto compile_on = [&](int device) {
        return halide_opencl_initialize_kernels(&contexts[device], &state, source.c_str(), source.size() + 1);
    };
    OK(compile_on(1));
    release();
    OK(Buffer<uint8_t>(64).device_malloc(gpu(), &contexts[1]));

    auto slow = header.hold([&] { return compile_on(0); });
    fail_from(0, ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY);
    auto quick = std::async(std::launch::async, compile_on, 1);
    const bool ended = ends(quick);
    stop_failing();
    header.let_go();
    CHECK(ended);
    FAILS(quick.get(), -29, "OUT_OF_HOST_MEMORY");
    OK(slow.get());
}
