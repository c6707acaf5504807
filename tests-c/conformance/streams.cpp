// Devices and streams per user_context, shared frames, and transfers in the background.
#include "check.h"
#include "pipelines.h"

#include <cstdlib>

TEST(streams_order_work_between_them) {
    int contexts[2];
    halide_ze_stream_t streams[2];
    for (int i : {0, 1}) {
        OK(halide_ze_stream_create(nullptr, HALIDE_ZE_CURRENT_DEVICE, &streams[i]));
        OK(halide_ze_bind_stream(&contexts[i], streams[i]));
    }
    Buffer<uint8_t> input = noise<uint8_t>(1, 256, 256), between(256, 256), output(256, 256);
    OK(brighten_context(&contexts[0], input, 1, between));
    CHECK_FAST(GROWTH(stream_waits, OK(brighten_context(&contexts[1], between, 2, output))) == 1);
    CHECK_FAST(GROWTH(stream_waits, OK(brighten_context(&contexts[1], between, 3, output))) == 0);
    release();
    CHECK_VALUES(brightened(output, input, 4));
    FAILS(halide_ze_stream_destroy(nullptr, streams[0]), -29, "still bound");
    for (int i : {0, 1}) {
        OK(brighten_context(&contexts[i], input, 1, between));
        OK(halide_ze_stream_sync(nullptr, streams[i]));
        OK(halide_ze_unbind(&contexts[i]));
        OK(halide_ze_stream_destroy(nullptr, streams[i]));
    }
    FAILS(halide_ze_bind_stream(contexts, streams[0]), -29, "not a live stream");
    FAILS(halide_ze_bind_device(contexts, 99), -29, "no device 99");
}

TEST(streams_share_frames_with_an_integrated_gpu) {
    const halide_ze_device_info_t device = device_info();
    Buffer<uint8_t> source = noise<uint8_t>(1, 1024, 512), frame(nullptr, 1024, 512);
    auto *pages = static_cast<uint8_t *>(std::aligned_alloc(4096, 1024 * 512));
    Buffer<uint8_t> own(pages, 1024, 512), crooked(pages + 1, 1024, 500);
    OK(halide_ze_frame_malloc(nullptr, frame));
    OK(halide_ze_register_host(nullptr, crooked) || halide_device_free(nullptr, crooked));
    OK(halide_ze_register_host(nullptr, own));
    for (int round = 0; round < 3; round++) {
        OK(halide_device_sync(nullptr, frame));
        frame.copy_from(source);
        CHECK_EQ(GROWTH(bytes_to_device, OK(brighten(frame, round, own))), device.integrated ? 0 : 1024 * 512);
        const bool in_place = device.integrated && device.imports_host_memory;
        CHECK_EQ(GROWTH(bytes_to_host, OK(own.copy_to_host())), in_place ? 0 : 1024 * 512);
        CHECK_VALUES(brightened(own, source, round));
    }
    OK(brighten(own, 1, frame));
    CHECK_EQ(GROWTH(zero_copy_transfers, OK(frame.copy_to_host())), device.integrated);
    CHECK_VALUES(brightened(frame, source, 3));
    OK(halide_ze_frame_free(nullptr, frame));
    OK(halide_device_free(nullptr, own));
    std::free(pages);
}

TEST(streams_transfer_in_the_background) {
    // HL_ZE_SAFE makes a copy for each element of a strided buffer.
    const int height = takes_shortcuts() ? 600 : 2;
    for (int step : {1, 2}) {
        Buffer<uint8_t> inputs[3], outputs[3];
        halide_ze_transfer_t uploads[3], downloads[3];
        const int64_t waits = GROWTH(host_waits, for (int i = 0; i < 3; i++) {
            inputs[i] = noise<uint8_t>(i, step, 1000, height).sliced(0, 0);
            outputs[i] = Buffer<uint8_t>(step, 1000, height).sliced(0, 0);
            OK(halide_ze_copy_to_device_async(nullptr, inputs[i], &uploads[i]));
            OK(brighten(inputs[i], i, outputs[i]));
            OK(halide_ze_copy_to_host_async(nullptr, outputs[i], &downloads[i]));
        });
        CHECK_FAST(waits == 0 || step == 2);
        for (int i = 0; i < 3; i++) {
            OK(halide_ze_transfer_wait(nullptr, downloads[i]));
            OK(halide_ze_transfer_wait(nullptr, uploads[i]));
            CHECK_VALUES(brightened(outputs[i], inputs[i], i));
        }
        FAILS(halide_ze_transfer_wait(nullptr, uploads[0]), -17, "has been waited for");
    }
}

TEST(devices_work_at_once_and_exchange_buffers, "two_devices table") {
    int contexts[2], count = 0;
    OK(halide_ze_get_device_count(nullptr, &count));
    CHECK(count >= 2);
    Buffer<uint8_t> input = noise<uint8_t>(1, 128, 64), wanted(128, 64), mapped(128, 64), outputs[2];
    OK(alternate_cpu(input, wanted));
    OK(lookup_cpu(input, mapped));
    for (int i : {0, 1}) {
        OK(halide_ze_bind_device(&contexts[i], i));
        CHECK_EQ(device_info(&contexts[i]).index, i);
        outputs[i] = Buffer<uint8_t>(128, 64);
    }
    // Each device builds its own kernels, so only a launch on the bound one creates none.
    Buffer<uint8_t> on_host(128, 64);
    CHECK_EQ(GROWTH(kernels_created, OK(alternate_context(&contexts[1], input, on_host))), 2);
    CHECK_EQ(GROWTH(kernels_created, OK(alternate_context(&contexts[0], input, on_host))), 2);
    CHECK_EQ(GROWTH(kernels_created, OK(alternate_context(&contexts[1], input, on_host))), 0);
    CHECK_VALUES(same(on_host, wanted));

    in_threads(2, [&](int i) {
        for (int frame = 0; frame < 20; frame++) {
            OK(lookup_context(&contexts[i], input, outputs[i]));
            CHECK_VALUES(same(outputs[i], mapped));
            OK(brighten_context(&contexts[i], input, i + 1, outputs[i]));
        }
    });
    // By now each device has its own copy of the input and of the table.
    Buffer<uint8_t> spare[] = {Buffer<uint8_t>(128, 64), Buffer<uint8_t>(128, 64)};
    CHECK_EQ(GROWTH(bytes_to_device, for (int i : {0, 1}) OK(lookup_context(&contexts[i], input, spare[i]))), 0);
    Buffer<uint8_t> left = outputs[0].cropped(0, 0, 50), right = outputs[1].cropped(0, 50, 78);
    OK(halide_buffer_copy(&contexts[1], left, gpu(), outputs[1]));
    OK(outputs[1].copy_to_host());
    left = outputs[1].cropped(0, 0, 50);
    CHECK_VALUES(brightened(left, input, 1) && brightened(right, input, 2));
    for (int &context : contexts) OK(halide_ze_unbind(&context));
}

TEST(devices_write_halves_of_one_frame, "two_devices") {
    int contexts[2];
    Buffer<uint8_t> input = noise<uint8_t>(1, 64, 64), output(64, 64);
    OK(output.device_malloc(gpu()));
    Buffer<uint8_t> halves[] = {output.cropped(1, 0, 32), output.cropped(1, 32, 32)};
    in_threads(2, [&](int i) {
        OK(halide_ze_bind_device(&contexts[i], i));
        for (int frame = 1; frame <= 20; frame++) OK(brighten_context(&contexts[i], input, frame, halves[i]));
        OK(halide_ze_unbind(&contexts[i]));
    });
    output.set_device_dirty();
    CHECK_VALUES(brightened(output, input, 20));
}

TEST(devices_change_after_a_release, "two_devices") {
    Buffer<uint8_t> input = noise<uint8_t>(1, 64, 64), between(64, 64), output(64, 64);
    Buffer<uint8_t> pixels = noise<uint8_t>(2, 33, 9);
    Buffer<int32_t> got(33, 9), wanted(33, 9);
    OK(textures2_cpu(pixels, wanted));
    OK(textures2(pixels, got));
    OK(brighten(input, 1, between));
    halide_set_gpu_device(1);
    release();
    OK(brighten(between, 1, output));
    OK(textures2(pixels, got));
    CHECK_EQ(device_info().index, 1);
    CHECK_VALUES(brightened(output, input, 2) && same(got, wanted));
    halide_set_gpu_device(-1);
    release();
}
