// Another runtime's buffers and pool, which pass through our generic layer.
#include "check.h"
#include "pipelines.h"

#include <cstring>
#include <stdexcept>

// From Halide's device_interface.h, which it does not install.
struct halide_device_interface_impl_t {
    using OnBuffer = int (*)(void *, halide_buffer_t *);
    void (*use_module)(), (*release_module)();
    OnBuffer device_malloc, device_free, device_sync;
    int (*device_release)(void *);
    OnBuffer copy_to_host, copy_to_device, device_and_host_malloc, device_and_host_free;
    int (*buffer_copy)(void *, halide_buffer_t *, const halide_device_interface_t *, halide_buffer_t *);
    int (*device_crop)(void *, const halide_buffer_t *, halide_buffer_t *);
    int (*device_slice)(void *, const halide_buffer_t *, int, int, halide_buffer_t *);
    OnBuffer device_release_crop;
    int (*wrap_native)(void *, halide_buffer_t *, uint64_t);
    OnBuffer detach_native;
};

namespace {

// A device that is plain memory, with the habits of Halide's own back ends.
int module_uses = 0;
const halide_device_interface_t *other();

Buffer<uint8_t> side(halide_buffer_t *buf, bool device) {
    return Buffer<uint8_t>(device ? reinterpret_cast<uint8_t *>(buf->device) : buf->host, buf->dimensions, buf->dim);
}

int other_copy(void *, halide_buffer_t *src, const halide_device_interface_t *to, halide_buffer_t *dst) {
    const bool own = src->device_interface == other();
    if ((src->device_dirty() || !src->host) && !own) return halide_error_code_incompatible_device_interface;
    side(dst, to != nullptr).copy_from(side(src, own && !(src->host && src->host_dirty())));
    return 0;
}

const halide_device_interface_t *other() {
    static halide_device_interface_impl_t impl;
    static halide_device_interface_t interface = [] {
        impl.use_module = [] { module_uses++; };
        impl.release_module = [] { module_uses--; };
        impl.device_malloc = [](void *, halide_buffer_t *buf) {
            buf->device = reinterpret_cast<uint64_t>(new uint8_t[buf->size_in_bytes()]);
            buf->device_interface = other();
            impl.use_module();
            return 0;
        };
        impl.device_free = [](void *, halide_buffer_t *buf) {
            delete[] reinterpret_cast<uint8_t *>(buf->device);
            buf->device = 0;
            buf->device_interface = nullptr;
            impl.release_module();
            return 0;
        };
        impl.device_sync = [](void *user, halide_buffer_t *) { return halide_error(user, "no sync here"), -1; };
        impl.copy_to_host = [](void *user, halide_buffer_t *buf) { return other_copy(user, buf, nullptr, buf); };
        impl.copy_to_device = [](void *user, halide_buffer_t *buf) { return other_copy(user, buf, other(), buf); };
        impl.buffer_copy = other_copy;
        impl.device_crop = [](void *, const halide_buffer_t *src, halide_buffer_t *dst) {
            dst->device = src->device + (dst->host - src->host);
            dst->device_interface = other();
            return 0;
        };
        impl.device_release_crop = [](void *, halide_buffer_t *) { return 0; };
        halide_device_interface_t table = *gpu();
        table.impl = &impl;
        return table;
    }();
    return &interface;
}

}  // namespace

TEST(runtimes_exchange_buffers, "both_fronts") {
    {
        Buffer<uint8_t> input = noise<uint8_t>(1, 40, 20), ours(40, 20), theirs(40, 20), back(40, 20);
        OK(brighten(input, 7, ours));
        OK(halide_buffer_copy(nullptr, ours, other(), theirs));
        CHECK(theirs.device_dirty() && theirs.raw_buffer()->device_interface == other());
        FAILS(halide_copy_to_device(nullptr, theirs, gpu()), -42, "switching interfaces");
        OK(halide_buffer_copy(nullptr, theirs, gpu(), back));
        CHECK_VALUES(brightened(back, input, 7));
        Buffer<uint8_t> window = theirs.cropped(0, 3, 10);
        CHECK_VALUES(brightened(window, input, 7));
        FAILS(halide_device_sync(nullptr, theirs), -17, "no sync here");
    }
    CHECK_EQ(module_uses, 0);
}

TEST(generic_layer_joins_two_devices_without_host_memory, "our_generic_layer") {
    Buffer<uint8_t> input = noise<uint8_t>(1, 40, 20), ours(nullptr, 40, 20), theirs(nullptr, 40, 20), back(30, 30);
    OK(ours.device_malloc(gpu()));
    OK(brighten(input, 7, ours));
    OK(halide_buffer_copy(nullptr, ours, other(), theirs));
    back.fill(1);
    OK(halide_buffer_copy(nullptr, theirs, gpu(), back));
    OK(back.copy_to_host());
    Buffer<uint8_t> covered = back.cropped(1, 0, 20);
    CHECK_VALUES(brightened(covered, input, 7) && back.cropped(1, 20, 10).all_equal(1));
}

TEST(generic_layer_lets_a_handler_throw_and_call_back, "our_generic_layer") {
    Buffer<uint8_t> input = noise<uint8_t>(1, 16, 8), theirs(16, 8), output(16, 8);
    OK(theirs.device_malloc(other()));
    const auto before = halide_set_error_handler([](void *, const char *message) {
        release();
        throw std::runtime_error(message);
    });
    int caught = 0;
    for (halide_buffer_t *buffer : {theirs.raw_buffer(), input.raw_buffer()}) {
        try {
            halide_device_sync(nullptr, buffer);
        } catch (const std::runtime_error &) {
            caught++;
        }
    }
    halide_set_error_handler(before);
    CHECK_EQ(caught, 2);
    OK(brighten(input, 1, output));
    CHECK_VALUES(brightened(output, input, 1));
}

TEST(runtimes_share_the_reuse_switch, "both_fronts") {
    static int released = 0;
    static halide_device_allocation_pool pool = {[](void *) { return released++, 0; }, nullptr};
    halide_register_device_allocation_pool(&pool);
    OK(Buffer<uint8_t>(1000).device_malloc(gpu()));
    CHECK_FAST(stats().pooled_bytes >= 1000);

    OK(halide_reuse_device_allocations(nullptr, false));
    CHECK(released == 1 && stats().pooled_bytes == 0 && !halide_can_reuse_device_allocations(nullptr));
    Buffer<uint16_t> input = noise<uint16_t>(1, 64, 64), got(64, 64), wanted(64, 64);
    OK(chain_cpu(input, 1, wanted));
    const int64_t frees = GROWTH(driver_frees, OK(chain(input, 1, got)));
    // A checked launch frees its report too.
    CHECK(setting("HL_ZE_CHECK") == "1" ? frees >= 15 : frees == 15);
    CHECK_VALUES(same(got, wanted));
    OK(halide_reuse_device_allocations(nullptr, true));
}
