// HL_ZE_CHECK=1 skips an access out of bounds, and the next wait names it. differential/kinds has
// Halide's own kernels with such mistakes.
#include "check.h"

#include <climits>

namespace {

const std::string head = "__kernel void k(__global int *v, long n, __local int16 *shared) {\n"
                         "  int x = get_local_id(0);\n";
// Only item 70 adds `n` to its index.
const std::string stray = head + "int at = x == 70 ? (int)n : 0;\n";

Buffer<int> zeros(int length) {
    Buffer<int> values(length);
    values.fill(0);
    OK(values.copy_to_device(gpu()));
    return values;
}

int sum(Buffer<int> &values) {
    values.set_device_dirty();
    OK(values.copy_to_host());
    int total = 0;
    std::as_const(values).for_each_value([&](int value) { total += value; });
    return total;
}

}  // namespace

TEST(a_bad_store_to_a_crop_is_skipped_and_fails_the_next_wait_once, "HL_ZE_CHECK=1") {
    Kernel store(head + "v[n] = 1; }");
    Buffer<int> whole = zeros(100), crop = whole.cropped(0, 10, 20);
    for (const int inside : {0, 19}) OK(store.run(crop, inside));
    OK(crop.device_sync());
    OK(store.run(crop, 20));
    OK(store.run(crop, -1));
    FAILS(crop.device_sync(), -17, "stage k", "would write the buffer v at index 20", "bounds of 0 to 19");
    OK(crop.device_sync());
    OK(store.run(crop, -1));
    FAILS(crop.copy_to_host(), -14, "index -1");
    OK(crop.copy_to_host());
    CHECK_EQ(sum(whole), 2);
}

TEST(a_buffer_with_a_negative_stride_has_its_bounds_below_its_address, "HL_ZE_CHECK=1") {
    Kernel store(head + "v[n] = 1; }");
    std::vector<int> memory(50);
    const halide_dimension_t backwards(0, 50, -1);
    Buffer<int> mirrored(&memory.back(), 1, &backwards);
    mirrored.set_host_dirty();
    OK(mirrored.copy_to_device(gpu()));
    for (const int inside : {0, -49}) OK(store.run(mirrored, inside));
    OK(mirrored.device_sync());
    for (const int outside : {1, -50}) {
        OK(store.run(mirrored, outside));
        FAILS(mirrored.device_sync(), -17, "index " + std::to_string(outside), "bounds of -49 to 0");
    }
    CHECK_EQ(sum(mirrored), 2);
}

TEST(a_vector_is_checked_in_its_last_lane, "HL_ZE_CHECK=1") {
    Kernel shift(head + "vstore4(vload4(0, v + n) + 1, 0, v); }");
    Buffer<int> values = zeros(10);
    OK(shift.run(values, 6));
    OK(values.device_sync());
    OK(shift.run(values, 7));
    FAILS(values.device_sync(), -17, "would read the buffer v at index 10");
    OK(shift.run(values, INT_MAX - 1));
    FAILS(values.device_sync(), -17, "index 2147483646");
}

TEST(a_loop_skips_only_its_bad_round, "HL_ZE_CHECK=1") {
    // With the first stride, the indices are tested before the loop starts. The second is read as it goes.
    for (const std::string stride : {"(int)n", "v[9] + (int)n"}) {
        const std::string loop = head + "for (int r = 0; r < 9; r++) { int far = r * (" + stride + ");";
        Kernel count(loop + "int at = r == 4 ? far : r; v[at] = v[at] + 1; } }");
        Kernel guarded(loop + "if (r != 4) { v[r] = 1; } else { v[far] = 1; } } }");
        for (Kernel *kernel : {&count, &guarded}) {
            Buffer<int> values = zeros(10);
            OK(kernel->run(values, 3));
            FAILS(values.device_sync(), -17, "the buffer v at index 12", "bounds of 0 to 9");
            CHECK_EQ(sum(values), 8);
            values = zeros(10);
            OK(kernel->run(values, 1));
            CHECK_EQ(sum(values), 9);
        }
    }
}

TEST(a_report_names_halides_item_in_every_form, "HL_ZE_CHECK=1 HL_ZE_BRIDGE_POSE=discrete+group=1024|discrete+group=32") {
    Buffer<int> values = zeros(100);
    Kernel split(stray + "atomic_add(&v[x + at], 1); }");
    OK(split.run(values, 30, 100));
    FAILS(values.device_sync(), -17, "work-item [70, 0, 0] of group [0, 0, 0]", "index 100");
    CHECK_EQ(sum(values), 99);

    Kernel kept(stray + "int own[3]; own[at] = x; barrier(0); v[x] = own[0]; }");
    OK(kept.run(values, 2, 100));
    OK(values.device_sync());
    OK(kept.run(values, 3, 100));
    FAILS(values.device_sync(), -17, "work-item [70, 0, 0]", "private array own at index 3", "bounds of 0 to 2");

    // The second size is over the device's limit, so the shared memory is a slice of a buffer.
    Kernel shared(stray + "((__local int *)shared)[x + at] = x; barrier(CLK_LOCAL_MEM_FENCE);"
                          "v[x] = ((__local int *)shared)[99 - x]; }");
    for (const int length : {100, 100000}) {
        OK(shared.run(values, 0, 100, 4 * length));
        CHECK_EQ(sum(values), 4950);
        OK(shared.run(values, length - 70, 100, 4 * length));
        FAILS(values.device_sync(), -17, "work-item [70, 0, 0]", "shared memory shared at index " + std::to_string(length));
    }
}

TEST(of_many_bad_items_one_makes_the_whole_report, "HL_ZE_CHECK=1") {
    Buffer<int> values = zeros(1);
    OK(Kernel(head + "v[1000 + x] = 1; }").run(values, 0, 64));
    CHECK_EQ(values.device_sync(), -17);
    const std::string error = take_errors().at(0);
    const int item = std::stoi(error.substr(error.find("work-item [") + 11));
    CHECK(error.find("index " + std::to_string(1000 + item)) != std::string::npos);
}
