// Kernels that do not fit the device, written by hand in Halide's manner. scripts/test_fitting.py has
// Halide's own.
#include "check.h"

namespace {

const std::string head = "__kernel void k(__global int *v, long n, __local int16 *shared) {\n"
                         "  int x = get_local_id(0);\n";
const std::string adding = head + "v[x] += x + (int)n; }";

// Each round reverses the group's values, and adds to each a running total that its item keeps.
// The number of rounds comes through local memory.
const std::string mixing = head + R"(
  int last = (int)n - 1;
  int total = 0;
  int seen[3];
  if (x < 1) { ((__local int *)shared)[last + 1] = 3; }
  barrier(CLK_LOCAL_MEM_FENCE);
  int rounds = ((__local int *)shared)[last + 1];
  int value = v[x];
  for (int round = 0; round < rounds; round++) {
    ((__local int *)shared)[x] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    seen[round] = ((__local int *)shared)[last - x];
    bool is_odd = round % 2 == 1;
    if (is_odd) {
      barrier(CLK_LOCAL_MEM_FENCE);
      total += x;
    } else {
      total += 1;
      barrier(CLK_LOCAL_MEM_FENCE);
    }
    value = seen[round] + total;
  }
  v[x] = value + seen[0] - seen[1];
})";

bool mixes(Kernel &kernel, int items) {
    const Buffer<int> before = noise<int>(items, items);
    Buffer<int> values = before.copy();
    OK(values.copy_to_device(gpu()));
    OK(kernel.run(values, items, items, (items + 1) * sizeof(int)));
    Buffer<int> wanted(items);
    wanted.for_each_element([&](int x) {
        const int opposite = items - 1 - x;
        const int third = before(opposite) + 1 + (1 + opposite) + (2 + x);
        wanted(x) = third + before(opposite) - (before(x) + 1);
    });
    return same(values, wanted);
}

}  // namespace

TEST(fitting_runs_groups_over_the_devices_limit, "HL_ZE_BRIDGE_POSE=discrete+group=64") {
    Kernel mix(mixing);
    for (const int items : {64, 65, 128, 1021}) CHECK(mixes(mix, items));

    Kernel add(adding);
    Buffer<int> values(100004);
    values.fill(0);
    OK(values.copy_to_device(gpu()));
    OK(add.run(values, 7, 100003));
    OK(values.copy_to_host());
    int wrong = 0;
    for (int x = 0; x < 100003; x++) wrong += std::as_const(values)(x) != x + 7;
    CHECK_EQ(wrong, 0);
    CHECK_EQ(std::as_const(values)(100003), 0);
}

TEST(fitting_folds_a_kernel_on_a_misaligned_crop, "HL_ZE_BRIDGE_POSE=discrete+group=64") {
    const std::string vector_sum = "int4 sum = ((__global int4 *)v)[x] + (int)n; barrier(0); ((__global int4 *)v)[x] = sum;";
    const Buffer<int> before = noise<int>(1, 401);
    Buffer<int> whole = before.copy();
    OK(whole.copy_to_device(gpu()));
    Buffer<int> crop = whole.cropped(0, 1, 400);
    OK(Kernel(head + vector_sum + "}").run(crop, 9, 100));
    CHECK(matches(crop, before, [](int value) { return value + 9; }));
    // The parser does not take a kernel that jumps, but its accesses are still made unaligned.
    OK(Kernel(head + vector_sum + "return; }").run(crop, 9, 50));
    OK(crop.copy_to_host());
    for (int x = 1; x <= 400; x++) CHECK_EQ(crop(x), before(x) + (x <= 200 ? 18 : 9));
}

TEST(fitting_builds_a_form_once_for_all_threads, "HL_ZE_BRIDGE_POSE=discrete+group=64") {
    Kernel mix(mixing);
    OK(mix.compile());
    CHECK_EQ(GROWTH(modules_compiled, in_threads(4, [&](int thread) { CHECK(mixes(mix, 125 + thread)); })), 1);
}

TEST(fitting_says_what_cannot_be_folded, "HL_ZE_BRIDGE_POSE=discrete+group=128+kernelgroup=64") {
    Buffer<int> values(128);
    OK(values.device_malloc(gpu()));
    FAILS(Kernel(mixing).run(values, 1, 1 << 20), -29, "1048576 items", "limit of 128", "stops at 131072 items");
    FAILS(Kernel(add_source).run(values, 1, 65), -29, "65 items", "limit of 64 for this kernel", "get_global_id");
    FAILS(Kernel(head + "while (x) { x--; } }").run(values, 1, 129), -29, "limit of 128", "not understood");
}

TEST(fitting_lets_no_kernel_stop_the_others, "unless_safe") {
    Kernel kernel("__kernel void bad(__global int *v, long n, __local int16 *shared) { v[0] = undeclared; }\n" + adding);
    Buffer<int> values(1);
    values.fill(1);
    OK(values.copy_to_device(gpu()));
    OK(kernel.run(values, 2));
    kernel.name = "bad";
    FAILS(kernel.run(values, 2), -29, "kernel bad", "not compile", "undeclared");
    kernel.name = "k";
    CHECK_EQ(GROWTH(modules_compiled, OK(kernel.run(values, 4))), 0);
    OK(values.copy_to_host());
    CHECK_VALUES(values(0) == 7);
}
