// Threads of an application that shares its context, its list or its events with the library.
#include "bridge.h"
#include "check.h"
#include "client.h"
#include "futures.h"
#include "pipelines.h"

#include <atomic>
#include <cstring>
#include <thread>

TEST(sharing_ends_when_two_threads_destroy_the_last_two_streams, "HL_ZE_SUBMIT=immediate|batched") {
    Buffer<uint8_t> input = noise<uint8_t>(1, 64, 16), output(64, 16);
    {
        Client first, second(first.context);
        Client *clients[] = {&first, &second};
        halide_ze_stream_t streams[2];
        for (int i : {0, 1}) {
            const halide_ze_native_t native = clients[i]->native();
            OK(halide_ze_stream_adopt(nullptr, &native, &streams[i]));
            OK(halide_ze_bind_stream(clients[i], streams[i]));
            OK(brighten_context(clients[i], input, i + 1, output));
            OK(halide_ze_stream_sync(nullptr, streams[i]));
            OK(halide_ze_unbind(clients[i]));
        }
        // Both lists are held, so that each thread is inside its call before either stream has gone.
        for (Client *client : clients) OK(zeCommandListAppendWaitOnEvents(client->list, 1, &first.events[0]));
        in_threads(3, [&](int thread) {
            if (thread < 2) return void(OK(halide_ze_stream_destroy(nullptr, streams[thread])));
            std::this_thread::sleep_for(std::chrono::milliseconds(200));
            OK(zeEventHostSignal(first.events[0]));
        });
    }
    CHECK(brightened(output, input, 2));
    OK(input.device_free());
    OK(output.device_free());
    release();
    CHECK_EQ(live_objects(), 0);
}

// The strict bridge reports a list that two threads use at once.
TEST(sharing_a_list_keeps_other_threads_off_it, "HL_ZE_SUBMIT=immediate|batched") {
    Client client;
    const halide_ze_native_t native = client.native();
    halide_ze_stream_t stream;
    OK(halide_ze_stream_adopt(nullptr, &native, &stream));
    OK(halide_ze_bind_stream(&client, stream));
    Buffer<uint8_t> input = noise<uint8_t>(1, 64, 16), output(64, 16);
    OK(brighten_context(&client, input, 1, output));

    std::atomic<int> rounds{0};
    in_threads(2, [&](int thread) {
        const bool owner = thread == 0;
        for (int appends = 1; owner && rounds < 100; appends++) {
            const bool drains = appends % 64 == 0;
            OK(zeCommandListAppendBarrier(client.list, drains ? client.events[0] : nullptr, 0, nullptr));
            if (!drains) continue;
            OK(zeEventHostSynchronize(client.events[0], UINT64_MAX));
            OK(zeEventHostReset(client.events[0]));
        }
        for (; !owner && rounds < 100; rounds++) {
            OK(halide_device_sync_global(nullptr, gpu()));
            release();
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
        }
    });
    OK(halide_ze_stream_sync(nullptr, stream));
    CHECK(brightened(output, input, 1));
    OK(halide_ze_unbind(&client));
    OK(halide_ze_stream_destroy(nullptr, stream));
}

TEST(sharing_an_event_holds_up_no_precompile, "HL_ZE_CACHE_MB=64") {
    BoundStream held;
    Client client(held.context());
    Buffer<uint8_t> input = noise<uint8_t>(1, 64, 16), output(64, 16);
    OK(input.copy_to_device(gpu(), &held));
    OK(halide_ze_wait_event(&held, nullptr, client.events[0]));
    OK(brighten_context(&held, input, 1, output));
    auto precompiled = std::async(std::launch::async, halide_ze_precompile, nullptr, add_source, std::strlen(add_source));
    const bool ended = ends(precompiled);
    OK(zeEventHostSignal(client.events[0]));
    CHECK(ended);
    OK(precompiled.get());
    CHECK(brightened(output, input, 1));
}

TEST(sharing_an_event_holds_no_stream_locked_when_memory_runs_out, "HL_ZE_SUBMIT=immediate|batched") {
    BoundStream held;
    Client client(held.context());
    Buffer<uint8_t> input = noise<uint8_t>(1, 64, 16), output(64, 16), large(1 << 20);
    OK(brighten_context(&held, input, 1, output));
    OK(halide_ze_wait_event(&held, nullptr, client.events[0]));
    // Another stream follows the held one, which therefore has an event of ours that is not reached.
    OK(brighten_context(&held, input, 2, output));
    OK(brighten(output, 1, Buffer<uint8_t>(64, 16)));

    // Emptying the pool may wait for the event. The stream must take commands meanwhile.
    fail_from(0, ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
    auto allocated = std::async(std::launch::async, [&] { return large.device_malloc(gpu()); });
    allocated.wait_for(std::chrono::milliseconds(300));
    stop_failing();
    auto synced = std::async(std::launch::async, [&] { return halide_ze_signal_event(&held, nullptr, client.events[1]); });
    const bool ended = ends(synced);
    OK(zeEventHostSignal(client.events[0]));
    CHECK(ended);
    OK(synced.get());
    const bool refused = allocated.get() != 0;
    CHECK_EQ(take_errors().size(), refused);
    OK(halide_ze_stream_sync(nullptr, held.stream));
    CHECK(brightened(output, input, 2));
}
