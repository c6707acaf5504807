// Real pipelines, each against the same algorithm on the CPU.
#include "check.h"
#include "pipelines.h"

#include <algorithm>
#include <cstring>

namespace {

template<typename Out, typename In, typename Pipeline>
void compare(Pipeline on_gpu, Pipeline on_cpu, Buffer<In> input) {
    std::vector<int> extents;
    for (int d = 0; d < input.dimensions(); d++) extents.push_back(input.dim(d).extent());
    Buffer<Out> got(extents), wanted(extents);
    OK(on_cpu(input, wanted));
    CHECK(GROWTH(launches, OK(on_gpu(input, got))) > 0);
    CHECK_VALUES(same(got, wanted));
}

// Intel's driver does on Arc A-series, from this build on.
bool emulates_doubles(const halide_ze_device_info_t &device) {
    const uint32_t family = device.device_id >> 8;
    return device.vendor_id == 0x8086 && (family == 0x56 || family == 0x4f) && device.driver_build >= 26032;
}

}  // namespace

TEST(pipelines_stay_on_the_fast_path, "both_fronts") {
    release();
    Buffer<uint16_t> input = noise<uint16_t>(1, 100, 60), got(100, 60), wanted(100, 60);
    const halide_ze_stats_t before = stats();
    OK(chain(input, 0, got));
    OK(got.copy_to_host());
    halide_ze_stats_t first = stats();
    for (uint16_t call = 1; call < 50; call++) {
        input.set_host_dirty();
        const int64_t waits = GROWTH(host_waits, OK(chain(input, call, got)));
        CHECK_FAST(waits == 0);
        // The cl* front cannot tell outputs from intermediates, so its pool is warm a call later.
        if (call == 1 && on_cl_front()) first = stats();
        OK(chain_cpu(input, call, wanted));
        CHECK_VALUES(same(got, wanted));
    }
    const halide_ze_stats_t last = stats();
    CHECK_EQ(last.launches - before.launches, 50 * 16);
    CHECK_EQ(last.kernels_created - before.kernels_created, 16);
    CHECK_FAST(last.driver_allocations == first.driver_allocations);
    // The first call builds the pipeline, in at most eight parts, and no later one builds anything.
    const auto modules = [](const halide_ze_stats_t &at) { return at.modules_compiled + at.modules_from_cache; };
    CHECK(modules(first) > modules(before));
    // A checked kernel is compiled alone.
    CHECK(modules(first) - modules(before) <= 8u + (setting("HL_ZE_CHECK") == "1" ? 16 : 0));
    CHECK_EQ(modules(last), modules(first));
}

TEST(pipelines_submit_their_batch_before_returning) {
    Buffer<uint8_t> input = noise<uint8_t>(1, 64, 64), output(64, 64);
    OK(input.copy_to_device(gpu()));
    const int64_t batches = GROWTH(batches_submitted, OK(brighten(input, 1, output)));
    CHECK_FAST(batches == !device_info().immediate_lists);
}

TEST(pipelines_use_shared_memory, "both_fronts") { compare<uint16_t>(blur, blur_cpu, noise<uint16_t>(2, 96, 40)); }

TEST(pipelines_alternate_between_host_and_device, "both_fronts") {
    compare<uint8_t>(alternate, alternate_cpu, noise<uint8_t>(3, 64, 64));
    for (auto on_pool_threads : {alternate_threaded, alternate_async}) {
        CHECK_EQ(GROWTH(launches, compare<uint8_t>(on_pool_threads, alternate_cpu, noise<uint8_t>(4, 64, 128))), 32);
    }
}

TEST(pipelines_take_every_scalar_type, "both_fronts") {
    Buffer<int64_t> got(50), wanted(50);
    for (bool flag : {false, true}) {
        const int64_t big = flag ? -(1LL << 40) : 1LL << 41;
        OK(scalars(flag, -100, 200, -30000, 60000, -2000000000, 4000000000u, big, 1ULL << 45, 0.5f, got));
        OK(scalars_cpu(flag, -100, 200, -30000, 60000, -2000000000, 4000000000u, big, 1ULL << 45, 0.5f, wanted));
        CHECK_VALUES(same(got, wanted));
    }
}

TEST(pipelines_take_doubles_or_say_why_not, "both_fronts") {
    Buffer<double> input = noise<double>(5, 40), got(40), wanted(40);
    OK(doubles_cpu(input, 1e-9, wanted));
    OK(input.copy_to_device(gpu()));
    if (!device_info().fp64 && !emulates_doubles(device_info())) return FAILS(doubles(input, 1e-9, got), -29, "uses double", "no fp64");
    OK(doubles(input, 1e-9, got));
    CHECK_VALUES(same(got, wanted));
}

TEST(pipelines_take_halves_or_say_why_not, "both_fronts") {
    // 1.0 and up, plus 1.0.
    const halide_type_t half(halide_type_float, 16);
    Buffer<> input(half, 40), got(half, 40), wanted(half, 40);
    for (int i = 0; i < 40; i++) reinterpret_cast<uint16_t *>(input.data())[i] = 0x3c00 + 2 * i;
    input.set_host_dirty();
    uint16_t one = 0x3c00;
    void *on_cpu[] = {input.raw_buffer(), &one, wanted.raw_buffer()};
    void *on_gpu[] = {input.raw_buffer(), &one, got.raw_buffer()};
    OK(halves_cpu_argv(on_cpu));
    OK(input.copy_to_device(gpu()));
    if (!device_info().fp16) return FAILS(halves_argv(on_gpu), -29, "uses half", "no fp16");
    OK(halves_argv(on_gpu));
    OK(got.copy_to_host());
    CHECK_EQ(reinterpret_cast<uint16_t *>(wanted.data())[3], 0x4003);
    CHECK_VALUES(std::memcmp(got.data(), wanted.data(), 80) == 0);
}

TEST(pipelines_use_atomics, "both_fronts") {
    Buffer<uint8_t> input = noise<uint8_t>(6, 200, 50);
    Buffer<int32_t> got(256), wanted(256);
    OK(histogram_cpu(input, wanted));
    OK(histogram(input, got));
    CHECK_VALUES(same(got, wanted));
}

TEST(pipelines_take_halides_target_features, "both_fronts") {
    Buffer<uint8_t> input = noise<uint8_t>(7, 64, 16), output(64, 16);
    int context = 0;
    OK(brighten_context(&context, input, 1, output));
    CHECK_VALUES(brightened(output, input, 1));
    int amount = 1;
    for (auto pipeline : {brighten_debug, brighten_profile, brighten_large}) {
        CHECK_EQ(GROWTH(launches, OK(pipeline(input, ++amount, output))), 1);
        CHECK_VALUES(brightened(output, input, amount));
    }
}

TEST(pipelines_may_have_their_input_rewritten_at_once, "both_fronts") {
    for (int side : {32, 400, 1500}) {
        std::vector<Buffer<uint8_t>> outputs;
        Buffer<uint8_t> input(side, side);
        for (int frame = 0; frame < 6; frame++) {
            input.fill(frame);
            OK(brighten(input, 10, outputs.emplace_back(side, side)));
        }
        for (int frame = 0; frame < 6; frame++) {
            OK(outputs[frame].copy_to_host());
            CHECK_VALUES(outputs[frame].all_equal(frame + 10));
        }
    }
}

TEST(textures_in_one_to_three_dimensions, "both_fronts") {
    compare<int32_t>(textures1, textures1_cpu, noise<uint8_t>(1, 70));
    compare<int32_t>(textures2, textures2_cpu, noise<uint8_t>(2, 33, 9));
    // Halide's own runtime fails on a texture that is deeper than it is high.
    compare<int32_t>(textures3, textures3_cpu, noise<uint8_t>(3, 20, on_cl_front() ? 7 : 3, 7));
}

TEST(textures_of_half_floats, "both_fronts our_generic_layer") {
    Buffer<> texture(halide_type_t(halide_type_float, 16), 8, 2);
    auto *bits = reinterpret_cast<uint16_t *>(texture.data());
    std::fill(bits, bits + 16, 0x3c00);
    texture.set_host_dirty();
    OK(texture.copy_to_device(halide_opencl_image_device_interface()));
    std::fill(bits, bits + 16, 0);
    Kernel fill("__kernel void k(__write_only image2d_t t, long n, __local int16 *shared) {\n"
                "  write_imagef(t, (int2)(get_global_id(0), 1), (float4)(n));\n}");
    OK(fill.run(texture, 2, 8));
    OK(texture.copy_to_host());
    // PoCL, which has no fp16, keeps such pixels but does not write them correctly from a kernel.
    CHECK_VALUES(bits[7] == 0x3c00 && (!device_info().fp16 || (bits[8] == 0x4000 && bits[15] == 0x4000)));
}

TEST(textures_upload_without_waiting_for_the_device, "both_fronts our_generic_layer") {
    const halide_device_interface_t *image = halide_opencl_image_device_interface();
    Buffer<uint16_t> texture = noise<uint16_t>(1, 40, 30);
    const Buffer<uint16_t> wanted = texture.copy();
    OK(texture.copy_to_device(image));
    OK(texture.device_sync());
    texture.set_host_dirty();
    const int64_t upload_waits = GROWTH(host_waits, OK(texture.copy_to_device(image)));
    const int64_t sync_waits = GROWTH(host_waits, OK(texture.device_sync()));
    CHECK_FAST(upload_waits == 0);
    CHECK_FAST(sync_waits > 0);
    texture.fill(0);
    texture.set_host_dirty(false);
    texture.set_device_dirty();
    CHECK_VALUES(same(texture, wanted));
}

TEST(textures_copy_to_and_from_everything, "our_generic_layer") {
    const halide_device_interface_t *image = halide_opencl_image_device_interface();
    Buffer<uint16_t> whole = noise<uint16_t>(1, 40, 30), wanted = whole.copy(), patch = noise<uint16_t>(2, 10, 50);
    patch.set_min(5, 20);
    wanted.copy_from(patch);
    Buffer<uint16_t> second(40, 30), plain(30, 40);
    plain.transpose(0, 1);
    OK(halide_buffer_copy(nullptr, patch, image, whole));
    OK(halide_buffer_copy(nullptr, whole, image, second));
    OK(halide_buffer_copy(nullptr, second, gpu(), plain));
    CHECK_VALUES(same(plain, wanted));
}
