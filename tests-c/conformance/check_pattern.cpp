// HL_ZE_CHECK=1 makes a read of unwritten device memory give the same wrong value each time.
#include "check.h"

TEST(checking_fills_new_and_reused_memory, "HL_ZE_CHECK=1") {
    const uint64_t hits = stats().pool_hits;
    for (int round = 0; round < 2; round++) {
        Buffer<uint8_t> buffer(300, 200), pattern(300, 200);
        pattern.fill(0xcd);
        buffer.fill(1);
        OK(buffer.device_malloc(halide_opencl_device_interface()));
        buffer.set_host_dirty(false);
        buffer.set_device_dirty();
        OK(buffer.copy_to_host());
        CHECK_VALUES(same(buffer, pattern));
        buffer.fill(2);
        OK(buffer.copy_to_device(halide_opencl_device_interface()));
    }
    CHECK(stats().pool_hits > hits);
}
