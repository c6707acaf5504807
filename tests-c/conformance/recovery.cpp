// What an application sees of a lost device, and of memory that runs out and stays out.
#include "bridge.h"
#include "check.h"
#include "client.h"
#include "pipelines.h"

#include <atomic>
#include <thread>

TEST(lost_device_leaves_a_created_stream_working_after_a_release, "HL_ZE_SUBMIT=immediate|batched") {
    BoundStream bound;
    Buffer<uint8_t> input = noise<uint8_t>(1, 64, 16), output(64, 16);
    OK(brighten_context(&bound, input, 1, output));
    fail_after(0, ZE_RESULT_ERROR_DEVICE_LOST);
    FAILS(output.copy_to_host(&bound), -14, "DEVICE_LOST");
    release();
    OK(brighten_context(&bound, input, 2, output));
    CHECK(brightened(output, input, 2));
}

TEST(lost_device_is_reported_by_the_stream_that_ends_on_it, "HL_ZE_SUBMIT=immediate|batched") {
    int key = 0;
    halide_ze_stream_t stream;
    halide_ze_native_t native;
    OK(halide_ze_stream_create(nullptr, HALIDE_ZE_CURRENT_DEVICE, &stream));
    OK(halide_ze_bind_stream(&key, stream));
    // The application now holds the list, so ending the stream has to wait for the device.
    OK(halide_ze_get_native(&key, &native));
    OK(Buffer<uint8_t>(64).device_malloc(gpu(), &key));
    OK(halide_ze_unbind(&key));
    fail_after(0, ZE_RESULT_ERROR_DEVICE_LOST);
    FAILS(halide_ze_stream_destroy(nullptr, stream), -29, "DEVICE_LOST");
}

TEST(a_failure_to_destroy_an_object_is_logged, "HL_ZE_LOG=warn") {
    static std::atomic<int> messages;
    halide_ze_set_log_callback([](void *, int, const char *) { messages++; }, nullptr);
    int64_t call = 0;
    for (bool struck = true; struck; call++) {
        DOCTEST_INFO("the fault is at call ", call);
        OK(Buffer<uint8_t>(1000).device_malloc(gpu()));
        messages = 0;
        fail_after(call, ZE_RESULT_ERROR_UNKNOWN);
        release();
        struck = stop_failing();
        CHECK_EQ(messages + take_errors().size() > 0, struck);
    }
    // The memory and the context.
    CHECK(call > 2);
}

TEST(lasting_out_of_memory_loses_no_pixels, "both_fronts HL_ZE_SUBMIT=immediate|batched") {
    Buffer<uint8_t> input = noise<uint8_t>(1, 64, 16), output(64, 16), large(1 << 20);
    {
        // This goes to the pool while kernels may still use it, so emptying the pool has to wait.
        Buffer<uint8_t> between(64, 16);
        OK(brighten(input, 1, between));
        OK(brighten(between, 1, output));
    }
    fail_from(0, ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
    CHECK(large.device_malloc(gpu()) != 0 && !take_errors().empty());
    stop_failing();
    CHECK(brightened(output, input, 2));
    OK(large.device_malloc(gpu()));
}

TEST(lost_device_runs_nothing_that_another_thread_has_queued_meanwhile, "HL_ZE_SUBMIT=immediate|batched") {
    const char *const slow_source = "__kernel void k(__global volatile uchar *v, long n, __local int16 *shared) {"
                                    "  for (long i = 0; i < n; i++) v[i % 4096]++; }";
    std::atomic<int> started{0};
    in_threads(2, [&](int thread) {
        Kernel slow(slow_source);
        // Memory of this size is unmapped when it is freed, so a kernel that still ran would crash.
        Buffer<uint8_t> memory(40 << 20);
        OK(memory.device_malloc(gpu()));
        OK(slow.run(memory, 1) | memory.device_sync());
        for (started++; started < 2;) std::this_thread::yield();
        if (thread == 0) {
            OK(slow.run(memory, 100'000'000));
            fail_after(0, ZE_RESULT_ERROR_DEVICE_LOST);
        }
        while (slow.run(memory, 10'000'000) == 0) std::this_thread::sleep_for(std::chrono::milliseconds(5));
    });
    CHECK(stop_failing() && !take_errors().empty());
    release();
    Buffer<uint8_t> input = noise<uint8_t>(1, 64, 16), output(64, 16);
    OK(brighten(input, 2, output));
    CHECK(brightened(output, input, 2));
}
