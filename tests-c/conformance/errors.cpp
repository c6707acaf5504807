// Bad input gets Halide's code and one message, and leaves the runtime usable.
#include "check.h"
#include "pipelines.h"

namespace {

void check_usable() {
    Buffer<uint8_t> input = noise<uint8_t>(1, 16, 8), output(16, 8);
    OK(brighten(input, 1, output));
    CHECK_VALUES(brightened(output, input, 1));
}

halide_buffer_t bytes(std::vector<halide_dimension_t> &dims) {
    return {0, nullptr, nullptr, 0, halide_type_of<uint8_t>(), static_cast<int>(dims.size()), dims.data(), nullptr};
}

}  // namespace

TEST(errors_in_buffers, "our_generic_layer") {
    std::vector<halide_dimension_t> line{{0, 64, 1}};
    FAILS(halide_device_malloc(nullptr, nullptr, gpu()), -38, "null");
    FAILS(halide_buffer_copy(nullptr, nullptr, gpu(), nullptr), -38, "null");
    halide_buffer_t buffer = bytes(line);
    FAILS(halide_device_malloc(nullptr, &buffer, nullptr), -19, "no device interface");
    FAILS(halide_device_sync(nullptr, &buffer), -19, "no device interface");
    buffer.device = 1234;
    FAILS(halide_copy_to_host(nullptr, &buffer), -19, "no device interface");
    buffer.device_interface = gpu();
    FAILS(halide_device_free(nullptr, &buffer), -18, "0x4d2", "not one of this runtime's");
    buffer.device = 0;
    FAILS(halide_device_free(nullptr, &buffer), -36, "no device handle");

    buffer = bytes(line);
    OK(halide_device_malloc(nullptr, &buffer, gpu()));
    buffer.flags = halide_buffer_flag_host_dirty | halide_buffer_flag_device_dirty;
    FAILS(halide_copy_to_device(nullptr, &buffer, gpu()), -37, "dirty on both");
    buffer.flags = halide_buffer_flag_device_dirty;
    FAILS(halide_copy_to_host(nullptr, &buffer), -34, "no host memory");
    FAILS(halide_device_malloc(nullptr, &buffer, halide_opencl_image_device_interface()), -42, "switching");
    line[0].extent = 65;
    FAILS(halide_copy_to_device(nullptr, &buffer, gpu()), -15, "65", "allocation of 64");
    line[0].extent = 64;

    halide_buffer_t stale = buffer;
    OK(halide_device_free(nullptr, &buffer));
    OK(halide_device_malloc(nullptr, &buffer, gpu()));
    FAILS(halide_device_free(nullptr, &stale), -18, "has been freed");
    FAILS(Kernel(add_source).run(&stale, 1), -29, "kernel k", "argument v", "has been freed");
    OK(halide_device_free(nullptr, &buffer));
    check_usable();
}

TEST(errors_in_shapes, "our_generic_layer") {
    const auto allocate = [](std::vector<halide_dimension_t> dims, const halide_device_interface_t *on = gpu()) {
        halide_buffer_t buffer = bytes(dims);
        return halide_device_malloc(nullptr, &buffer, on);
    };
    const halide_dimension_t one(0, 1, 1), vast(0, INT32_MAX, INT32_MAX);
    FAILS(allocate(std::vector(17, one)), -43, "17 dimensions", "16");
    FAILS(allocate({{0, -1, 1}}), -28, "negative extent");
    FAILS(allocate({vast, vast, vast, vast, vast}), -5, "overflows");
    FAILS(allocate({{0, 1 << 20, 1}, {0, 1 << 24, 1 << 20}}), -16, "out of memory", "17592186044416");
    FAILS(allocate(std::vector(4, one), halide_opencl_image_device_interface()), -16, "1 to 3 dimensions");
    FAILS(allocate({{0, 1 << 24, 1}, {0, 1 << 20, 1 << 24}}, halide_opencl_image_device_interface()), -16, "out of memory");
    FAILS(Buffer<void *>(4).device_malloc(halide_opencl_image_device_interface()), -16, "64 bits");

    Buffer<uint8_t> narrow(8), square(8, 8), outside(4, 4);
    Buffer<uint16_t> wide(8);
    FAILS(halide_buffer_copy(nullptr, narrow, gpu(), wide), -39, "1 bytes", "destination's 2");
    FAILS(halide_buffer_copy(nullptr, narrow, nullptr, square), -43, "1 dimensions");
    OK(square.device_malloc(gpu()));
    outside.set_min(0, 7);
    FAILS(halide_device_crop(nullptr, square, outside), -41, "outside");
    FAILS(halide_device_slice(nullptr, square, 2, 0, narrow), -41, "no dimension 2");
    int not_a_pointer_of_ours = 0;
    const auto cl_mem = reinterpret_cast<uint64_t>(&not_a_pointer_of_ours);
    FAILS(halide_device_wrap_native(nullptr, narrow, cl_mem, gpu()), -16, "cl_mem", "halide_ze_wrap_pointer");
    check_usable();
}

TEST(errors_in_kernels) {
    const halide_ze_device_info_t device = device_info();
    Buffer<uint8_t> buffer(64), absent(64);
    OK(buffer.device_malloc(gpu()));
    Kernel kernel(add_source);
    const int items = device.max_work_group_size, local = device.local_memory_bytes;
    FAILS(kernel.run(buffer, 1, items + 1), -29, "kernel k", std::to_string(items + 1), "limit of " + std::to_string(items));
    FAILS(kernel.run(buffer, 1, 1, local + 1), -29, "kernel k", std::to_string(local + 1), "limit of " + std::to_string(local));
    // As on the CPU, a loop with a negative extent does nothing.
    CHECK_EQ(GROWTH(launches, OK(kernel.run(buffer, 1, -1))), 0);
    FAILS(kernel.run(absent, 1), -29, "argument v", "device memory");
    OK(kernel.run(buffer, 1, 64));
    kernel.scalar_size = 4;
    FAILS(kernel.run(buffer, 1), -29, "argument n", "8 bytes, not of 4");
    kernel.name = "missing";
    FAILS(kernel.run(buffer, 1), -29, "no kernel \"missing\"");
    FAILS(Kernel("__kernel void k(__global uchar *v) { v[0] = undeclared; }").compile(), -29, "do not compile", "undeclared");
    check_usable();
}

TEST(errors_leave_build_options_working, "both_fronts") {
    Buffer<uint8_t> buffer(1);
    OK(buffer.device_malloc(gpu()));
    halide_opencl_set_build_options("  -D CHOSEN=41 ");
    OK(Kernel("__kernel void k(__global uchar *v, long n, __local int16 *shared) {\n"
              "  v[0] = CHOSEN + n + MAX_CONSTANT_ARGS; }").run(buffer, 1));
    halide_opencl_set_build_options(nullptr);
    OK(buffer.copy_to_host());
    CHECK_VALUES(buffer(0) == 50);
    int major = 0, minor = 0;
    OK(gpu()->compute_capability(nullptr, &major, &minor));
    CHECK(major == 1 && minor == 2);
}

TEST(dirty_flag_mistakes_get_a_warning, "HL_ZE_CHECK=1") {
    static std::vector<std::string> warnings;
    halide_ze_set_log_callback([](void *, int level, const char *text) { if (level == 2) warnings.push_back(text); }, nullptr);
    const auto warned = [](const char *text) {
        const bool found = warnings.size() == 1 && warnings[0].find(text) != std::string::npos;
        warnings.clear();
        return found;
    };
    Buffer<uint8_t> input = noise<uint8_t>(1, 64, 64), unmarked = input.copy(), output(64, 64), second(64, 64);
    OK(brighten(input, 1, output));
    OK(brighten(output, 1, second));
    OK(alternate(input, output));
    OK(brighten(output, 1, second));
    CHECK(brightened(second, output, 1) && warnings.empty());

    input.data()[100]++;
    OK(brighten(input, 1, second));
    CHECK(warned("has changed on the host"));
    unmarked.set_host_dirty(false);
    OK(brighten(unmarked, 1, second));
    CHECK(warned("was never uploaded; call set_host_dirty()"));
    OK(second.copy_to_host());
    OK(brighten(output, 1, second.cropped(0, 0, 32)));
    CHECK(warned("device-dirty crop is dropped unread"));
}

TEST(dirty_flag_check_reads_only_a_buffers_own_host_memory, "both_fronts HL_ZE_CHECK=1") {
    static int warnings;
    halide_ze_set_log_callback([](void *, int level, const char *) { warnings += level == 2; }, nullptr);
    Buffer<uint8_t> wanted = noise<uint8_t>(1, 64, 64), with_host(64, 64), without_host(nullptr, 64, 64), output(64, 64);
    for (Buffer<uint8_t> *input : {&with_host, &without_host}) {
        // Each of these is freed after its copy, and the heap gives its memory to the next.
        OK(halide_buffer_copy(nullptr, wanted.copy(), gpu(), *input));
        noise<uint8_t>(2, 64, 64);
        OK(brighten(*input, 1, output));
        OK(halide_buffer_copy(nullptr, *input, nullptr, Buffer<uint8_t>(64, 64)));
        noise<uint8_t>(3, 64, 64);
        OK(brighten(*input, 1, output));
        CHECK(brightened(output, wanted, 1));
    }
    CHECK_EQ(warnings, 0);
    OK(with_host.copy_to_host());
    with_host.data()[100]++;
    OK(brighten(with_host, 1, output));
    CHECK_EQ(warnings, 1);
}
