// Release, and the pool's limits.
#include "check.h"
#include "pipelines.h"

TEST(lifetimes_release_frees_all_that_no_buffer_needs, "both_fronts") {
    release();
    const uint64_t held = stats().allocated_bytes;
    Buffer<uint16_t> got(64, 64), wanted(64, 64), next(64, 64);
    {
        Buffer<uint16_t> input = noise<uint16_t>(1, 64, 64);
        OK(chain_cpu(input, 1, wanted));
        OK(chain(input, 1, got));
    }
    release();
    CHECK_EQ(stats().allocated_bytes - held, 64 * 64 * 2);
    CHECK_EQ(GROWTH(kernels_created, OK(chain(got, 2, next))), 16);
    release();
    CHECK_VALUES(same(got, wanted));
    OK(chain_cpu(got, 2, wanted));
    CHECK_VALUES(same(next, wanted));
    OK(got.device_free());
    OK(next.device_free());
    release();
    CHECK_EQ(stats().allocated_bytes, held);
}

TEST(lifetimes_of_4k_frames, "both_fronts") {
    Buffer<uint16_t> input = noise<uint16_t>(1, 3840, 2160), output(3840, 2160), wanted(3840, 2160);
    OK(blur_cpu(input, wanted));
    for (int frame = 0; frame < 4; frame++) {
        Buffer<uint16_t> fresh(input.data(), 3840, 2160);
        fresh.set_host_dirty();
        CHECK_FAST(GROWTH(driver_allocations, OK(blur(fresh, output)); OK(output.copy_to_host())) == 0 || frame == 0);
    }
    CHECK_VALUES(same(output, wanted));
}

TEST(table_survives_a_release, "both_fronts table") {
    Buffer<uint8_t> input = noise<uint8_t>(1, 64, 16), wanted(64, 16);
    OK(lookup_cpu(input, wanted));
    for (int round = 0; round < 3; round++) {
        Buffer<uint8_t> output(64, 16);
        OK(lookup(input, output));
        CHECK_VALUES(same(output, wanted));
        OK(input.device_free());
        input.set_host_dirty();
        release();
    }
}

TEST(pool_is_capped, "both_fronts HL_ZE_POOL_MB=4") {
    for (int size = 100000; size < 6000000; size += size / 3) {
        OK(Buffer<uint8_t>(size).device_malloc(gpu()));
        CHECK(0 < stats().pooled_bytes && stats().pooled_bytes <= 4 << 20);
    }
}

// The pool may hold all of the device's memory.
TEST(pool_gives_way_when_the_device_is_full, "both_fronts HL_ZE_POOL_MB=64 HL_ZE_BRIDGE_POSE=discrete+mib=64") {
    Buffer<uint8_t> input = noise<uint8_t>(1, 4096, 4096), output(4096, 4096), large(40 << 20), excess(40 << 20);
    {
        Buffer<uint8_t> between(4096, 4096);
        OK(brighten(input, 1, between));
        OK(brighten(between, 1, output));
        OK(input.device_free());
    }
    CHECK_EQ(GROWTH(driver_frees, OK(large.device_malloc(gpu()))), 2);
    FAILS(excess.device_malloc(gpu()), -16, "41943040 bytes", "out of memory");
    CHECK(brightened(output, input, 2));
}
