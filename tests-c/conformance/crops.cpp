// Crops, slices, wraps, and buffers with both sides.
#include "check.h"
#include "pipelines.h"

#include <algorithm>

TEST(crops_at_every_byte_offset, "both_fronts") {
    Buffer<uint8_t> input = noise<uint8_t>(1, 300, 8), output = noise<uint8_t>(2, 300, 8), wanted = output.copy();
    OK(input.copy_to_device(gpu()));
    OK(output.copy_to_device(gpu()));
    const int64_t copies = GROWTH(copy_commands, for (int x = 0; x < 256; x++) {
        Buffer<uint8_t> from = input.cropped(0, x, 40), outer = output.cropped(0, x / 2, 170);
        Buffer<uint8_t> to = outer.cropped({{x, 20}, {1, 6}}), reference = wanted.cropped({{x, 20}, {1, 6}});
        OK(brighten(from, x, to));
        OK(brighten_cpu(input, x, reference));
    });
    CHECK_EQ(copies, 0);
    output.set_device_dirty();
    CHECK_VALUES(same(output, wanted));
}

TEST(crops_under_a_vectorised_kernel, "both_fronts") {
    release();
    Buffer<float> input = noise<float>(1, 128), output = noise<float>(2, 128), wanted = output.copy();
    OK(input.copy_to_device(gpu()));
    OK(output.copy_to_device(gpu()));
    const auto run = [&](int from, int to) {
        Buffer<float> src = input.cropped(0, from, 64), dst = output.cropped(0, to, 64);
        // set_min would drop the device side.
        src.raw_buffer()->dim[0].min = dst.raw_buffer()->dim[0].min = 0;
        OK(scale(src, dst));
        for (int i = 0; i < 64; i++) wanted(to + i) = 2 * input.data()[from + i];
        output.set_device_dirty();
        CHECK_VALUES(same(output, wanted));
    };
    // Only a misaligned crop pays for the kernel's second form.
    CHECK_EQ(GROWTH(kernels_created, run(0, 0); run(4, 8)), 1);
    CHECK_EQ(GROWTH(kernels_created, for (int x = 0; x < 25; x++) run(x % 5, x / 5)), 1);
}

TEST(crops_share_one_memory_and_end_in_any_order, "both_fronts") {
    int order[] = {0, 1, 2};
    do {
        Buffer<uint8_t> input = noise<uint8_t>(1, 16, 16);
        halide_dimension_t cube[] = {{0, 16, 1}, {0, 16, 16}, {0, 3, 256}}, across[] = {cube[0], cube[2]};
        uint8_t pixels[768] = {};
        halide_buffer_t views[3] = {};
        for (halide_buffer_t &view : views) view = {0, nullptr, pixels, 0, halide_type_of<uint8_t>(), 2, cube, nullptr};
        views[0].dimensions = 3;
        views[2].dim = across;
        OK(halide_device_malloc(nullptr, &views[0], gpu()));
        OK(halide_device_slice(nullptr, &views[0], 2, 1, &views[1]));
        OK(halide_device_slice(nullptr, &views[0], 1, 5, &views[2]));
        CHECK_EQ(halide_opencl_get_crop_offset(nullptr, &views[2]), 80);
        OK(brighten(input, 1, &views[1]));
        views[2].set_device_dirty(true);
        OK(halide_copy_to_host(nullptr, &views[2]));
        CHECK_VALUES(pixels[256 + 9] == static_cast<uint8_t>(input(9, 5) + 1));
        for (int i : order) {
            const auto end = i == 0 ? halide_device_free : halide_device_release_crop;
            CHECK_FAST(GROWTH(pooled_bytes, OK(end(nullptr, &views[i]))) == (i == order[2] ? 768 : 0));
        }
    } while (std::next_permutation(order, order + 3));
}

TEST(crops_wrap_and_detach) {
    Buffer<uint8_t> input = noise<uint8_t>(1, 32, 8), owner(32, 8), borrower(32, 8), heir(32, 8);
    OK(brighten(input, 2, owner));
    const uint64_t native = halide_opencl_get_cl_mem(nullptr, owner);
    OK(borrower.device_wrap_native(gpu(), native));
    borrower.set_device_dirty();
    CHECK_VALUES(brightened(borrower, input, 2));
    CHECK_FAST(GROWTH(pooled_bytes, OK(halide_device_free(nullptr, borrower))) == 0);

    // As with a cl_mem, detaching leaves the memory to whoever holds its handle.
    OK(halide_opencl_detach_cl_mem(nullptr, owner));
    CHECK(!owner.has_device_allocation());
    OK(halide_opencl_wrap_cl_mem(nullptr, heir, native));
    heir.set_device_dirty();
    CHECK_VALUES(brightened(heir, input, 2));
    CHECK_FAST(GROWTH(pooled_bytes, OK(halide_device_free(nullptr, heir))) == 256);
    FAILS(halide_opencl_wrap_cl_mem(nullptr, heir, native), -16, "has been freed");
}

TEST(crops_with_device_and_host_memory, "both_fronts") {
    Buffer<uint8_t> input = noise<uint8_t>(1, 700, 500);
    for (bool device_first : {false, true}) {
        Buffer<uint8_t> both(nullptr, 700, 500);
        OK(both.device_and_host_malloc(gpu()));
        OK(brighten(input, 4, both));
        CHECK_VALUES(brightened(both, input, 4));
        if (device_first) OK(halide_device_free(nullptr, both));
        OK(gpu()->device_and_host_free(nullptr, both));
        CHECK(both.data() == nullptr && !both.has_device_allocation());
    }
}
