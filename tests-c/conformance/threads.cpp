// Many threads at once, and queues that nobody waits for.
#include "check.h"
#include "pipelines.h"

#include <atomic>
#include <fcntl.h>
#include <future>
#include <sys/stat.h>
#include <unistd.h>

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
    CHECK_EQ(after.bytes_to_device - before.bytes_to_device, 256 * 128);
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
    CHECK(device_waits > 0);
    CHECK_VALUES(brightened(a, input, 40));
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

// The compiler cannot finish before the frames have, since it is reading from a pipe.
TEST(a_long_compile_stops_no_other_thread, "HL_ZE_CACHE_MB=0") {
    Buffer<uint8_t> input = noise<uint8_t>(1, 64, 64), output(64, 64);
    OK(brighten(input, 0, output));
    OK(output.copy_to_host());
    const std::string pipe = "/tmp/halide-ze-test-" + std::to_string(getpid()) + ".h";
    OK(mkfifo(pipe.c_str(), 0600));
    auto compiled = std::async(std::launch::async, [&] { return Kernel("#include \"" + pipe + "\"\n" + add_source).compile(); });
    const int writer = open(pipe.c_str(), O_WRONLY);
    for (int frame = 1; frame < 20; frame++) {
        input.set_host_dirty();
        OK(brighten(input, frame, output));
        CHECK(brightened(output, input, frame));
    }
    // A compiler may read the file again, so an empty one takes the pipe's place.
    OK(unlink(pipe.c_str()));
    close(creat(pipe.c_str(), 0600));
    close(writer);
    OK(compiled.get());
    OK(unlink(pipe.c_str()));
}
