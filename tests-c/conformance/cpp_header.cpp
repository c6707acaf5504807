// halide_ze.hpp: the mistakes that are easy with the C functions cannot be made through it.
#include "check.h"
#include "client.h"
#include "pipelines.h"

#include <halide_ze.hpp>

#include <atomic>
#include <optional>
#include <type_traits>

namespace {

using Pixels = Buffer<uint8_t>;
using halide_ze::Stream;

// Large enough that malloc maps it, so that a use after its end is a crash.
constexpr int width = 8192;
constexpr int height = 4200;

template<typename List>
constexpr bool adopts = std::is_constructible_v<Stream, _ze_device_handle_t *, _ze_context_handle_t *, List *, Stream::ListOrder>;
static_assert(adopts<_ze_command_list_handle_t> && !adopts<_ze_command_queue_handle_t> && !adopts<void>);

Pixels filled(uint8_t value) {
    Pixels pixels(width, height);
    std::memset(pixels.data(), value, pixels.size_in_bytes());
    pixels.set_host_dirty();
    return pixels;
}

bool all_are(const Pixels &pixels, uint8_t value) {
    const uint8_t *bytes = pixels.data();
    const size_t last = pixels.size_in_bytes() - 1;
    return bytes[last] == value && std::memcmp(bytes, bytes + 1, last) == 0;
}

uint64_t bytes_in_use() { return stats().allocated_bytes - stats().pooled_bytes; }

}  // namespace

TEST(header_keeps_a_dropped_buffer_until_its_transfer_ends, "HL_ZE_BRIDGE_POSE=discrete") {
    std::optional<Pixels> input = filled(7);
    std::optional<Pixels> output = filled(0);
    auto upload = halide_ze::upload(*input);
    OK(brighten(*input, 1, *output));
    auto download = halide_ze::download(*output);
    input.reset();
    output.reset();
    CHECK(all_are(download.get(), 8));

    // Nobody waits for these: the first is replaced and the second is dropped.
    for (int round = 0; round < 2; round++) {
        Pixels another = filled(1);
        upload = halide_ze::upload(another);
        if (round == 0) OK(another.device_free());
    }
}

TEST(header_never_passes_a_download_for_finished, "HL_ZE_BRIDGE_POSE=discrete") {
    Pixels input = filled(7);
    Pixels output = filled(0);
    OK(brighten(input, 1, output));
    auto download = halide_ze::download(output);
    CHECK(output.device_dirty());
    OK(output.copy_to_host());
    CHECK(all_are(output, 8));

    OK(brighten(input, 2, output));
    const int64_t moved = GROWTH(bytes_to_host, output = halide_ze::download(output).get(); OK(output.copy_to_host()));
    CHECK_EQ(moved, width * height);
    CHECK(all_are(output, 9));
}

TEST(header_frames_end_with_their_last_copy) {
    Pixels source = noise<uint8_t>(1, 512, 256);
    const auto one_frame = [&] {
        Pixels crop;
        {
            Pixels input = halide_ze::make_frame<uint8_t>({512, 256});
            Pixels output = halide_ze::make_frame(source);
            input.copy_from(source);
            OK(brighten(input, 3, output));
            crop = output.cropped(1, 10, 20);
        }
        CHECK_VALUES(brightened(crop, source, 3));
    };
    one_frame();
    const uint64_t before = bytes_in_use();
    for (int frame = 0; frame < 5; frame++) one_frame();
    CHECK_EQ(bytes_in_use(), before);
}

TEST(header_wraps_detach_by_hand_or_by_themselves) {
    Pixels input = noise<uint8_t>(1, 64, 32);
    Pixels owner(64, 32);
    void *pointer = nullptr;
    OK(owner.device_malloc(gpu()));
    OK(halide_ze_get_pointer(nullptr, owner, &pointer));

    Pixels wrapped = halide_ze::wrap(static_cast<uint8_t *>(pointer), {64, 32});
    OK(brighten(input, 1, wrapped));
    OK(wrapped.device_detach_native());
    CHECK(!wrapped.has_device_allocation());
    {
        Pixels again = halide_ze::wrap(pointer, input);
        OK(brighten(again, 1, again));
    }
    owner.set_device_dirty();
    CHECK_VALUES(brightened(owner, input, 2));
}

TEST(header_registers_pages, "HL_ZE_BRIDGE_POSE=integrated|discrete") {
    alignas(4096) static uint8_t pages[64 * 64];
    std::memset(pages, 5, sizeof pages);
    Pixels input = halide_ze::register_host(pages, Pixels(nullptr, 64, 64));
    Pixels output(64, 64);
    CHECK_FAST(GROWTH(bytes_to_device, OK(brighten(input, 1, output))) == (device_info().integrated ? 0 : 64 * 64));
    OK(output.copy_to_host());
    CHECK(all_are(output, 6));
}

TEST(header_streams_and_bindings_end_in_any_order) {
    Pixels input = noise<uint8_t>(1, 256, 256);
    Pixels between(256, 256);
    Pixels output(256, 256);
    int camera;
    halide_ze_stream_t handle;
    {
        std::optional<Stream> stream(std::in_place);
        handle = stream->handle();
        const halide_ze::Binding binding(&camera, *stream);
        OK(brighten_context(stream->user_context(), input, 1, between));
        stream.reset();
        CHECK_EQ(GROWTH(stream_waits, OK(brighten_context(&camera, between, 2, output))), 0);
    }
    CHECK_VALUES(brightened(output, input, 3));
    FAILS(halide_ze_stream_sync(nullptr, handle), halide_error_code_gpu_device_error, "not a live stream");
}

TEST(header_bindings_end_while_another_thread_keeps_the_stream_busy, "HL_ZE_SUBMIT=immediate|batched") {
    const Stream stream;
    std::atomic<bool> done{false};
    in_threads(2, [&](int thread) {
        Pixels input = noise<uint8_t>(thread, 512, 512);
        Pixels output(512, 512);
        if (thread == 0) {
            do OK(brighten_context(stream.user_context(), input, 1, output));
            while (!done);
        } else {
            for (int round = 0; round < 10; round++) {
                const halide_ze::Binding binding(&round, stream);
                OK(brighten_context(&round, input, 1, output));
            }
            done = true;
        }
        CHECK(brightened(output, input, 1));
    });
    CHECK(take_errors().empty());
}

TEST(header_throws_after_the_handler_has_returned, "HL_ZE_BRIDGE_POSE=integrated") {
    const auto code_of = [](auto call) {
        try {
            call();
        } catch (const halide_ze::Error &error) {
            return error.code();
        }
        return 0;
    };
    uint8_t ordinary[4];
    FAILS(code_of([] { Stream{99}; }), halide_error_code_gpu_device_error, "no device 99");
    FAILS(code_of([&] { halide_ze::wrap(ordinary, {4}); }), halide_error_code_device_malloc_failed, "not this device's memory");
    CHECK(halide_ze::has_gpu());
    CHECK(halide_ze::make_frame<float>({4}).has_device_allocation());
}

TEST(header_installs_the_allocator, "HL_ZE_BRIDGE_POSE=integrated") {
    CHECK(halide_ze::use_allocator());
    Pixels input = noise<uint8_t>(1, 512, 256);
    Pixels output(512, 256);
    OK(brighten(input, 1, output));
    CHECK(brightened(output, input, 1));
    CHECK_FAST(stats().bytes_to_device + stats().bytes_to_host == 0);
}

TEST(header_adopts_a_context_and_its_list) {
    const Client client;
    Pixels input = noise<uint8_t>(1, Client::width, Client::height);
    {
        const Stream stream(client.device, client.context, client.list, Stream::ListOrder::OutOfOrder);
        Pixels output = halide_ze::wrap(client.on_host, input, stream.user_context());
        if (!client.kernels_reach_host) {
            CHECK(strstr(device_info().name, "bridge"));
            FAILS(brighten_context(stream.user_context(), input, 1, output), -29, "cannot reach host memory");
            return;
        }
        OK(brighten_context(stream.user_context(), input, 1, output));
    }
    Pixels result(client.on_host, Client::width, Client::height);
    CHECK_VALUES(brightened(result, input, 1));
}

TEST(adopt_refuses_a_command_queue, "HL_ZE_BRIDGE_STRICT=0") {
    const Client client;
    OK(Pixels(4).device_malloc(gpu()));
    ze_command_queue_desc_t description{};
    description.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC;
    ze_command_queue_handle_t queue;
    OK(zeCommandQueueCreate(client.context, client.device, &description, &queue));
    halide_ze_native_t native = client.native();
    native.list = queue;
    halide_ze_stream_t stream;
    FAILS(halide_ze_stream_adopt(nullptr, &native, &stream), halide_error_code_gpu_device_error, "with a command queue");
    OK(zeCommandQueueDestroy(queue));
}
