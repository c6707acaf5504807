// halide_ze_host_malloc as Runtime::Buffer's allocator: fewer copies, and the answers of separate memories.
#include "bridge.h"
#include "check.h"
#include "pipelines.h"

#include <atomic>
#include <cstring>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

namespace {

constexpr int width = 512, height = 256, bytes = width * height;

// Makes it the allocator of the buffers that a case makes from here on.
struct UseAllocator {
    UseAllocator() {
        Buffer<>::set_default_allocate_fn(halide_ze_host_malloc);
        Buffer<>::set_default_deallocate_fn(halide_ze_host_free);
    }

    ~UseAllocator() {
        Buffer<>::set_default_allocate_fn(nullptr);
        Buffer<>::set_default_deallocate_fn(nullptr);
    }
};

void start_the_device() { OK(Buffer<uint8_t>(64).device_malloc(gpu())); }

int64_t bytes_moved(const std::function<void()> &work) {
    const halide_ze_stats_t before = stats();
    work();
    const halide_ze_stats_t after = stats();
    return after.bytes_to_device + after.bytes_to_host - before.bytes_to_device - before.bytes_to_host;
}

// Whether `work` returns true in a child process.
bool in_child(const std::function<bool()> &work) {
    const pid_t child = fork();
    if (child == 0) {
        alarm(20);
        _exit(!work());
    }
    int status = -1;
    return waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace

TEST(allocator_moves_no_bytes_on_an_integrated_gpu) {
    start_the_device();
    UseAllocator allocator;
    Buffer<uint8_t> input = noise<uint8_t>(1, width, height), output(width, height);
    for (int frame = 0; frame < 3; frame++) {
        input.set_host_dirty();
        const int64_t moved = bytes_moved([&] {
            OK(brighten(input, frame, output));
            OK(output.copy_to_host());
        });
        CHECK_FAST(moved == (device_info().integrated ? 0 : 2 * bytes));
        CHECK_VALUES(brightened(output, input, frame));
    }
}

TEST(allocator_moves_no_bytes_for_crops) {
    start_the_device();
    UseAllocator allocator;
    for (bool parents_on_device : {false, true}) {
        Buffer<uint8_t> input = noise<uint8_t>(1, width, height), output = noise<uint8_t>(2, width, height);
        Buffer<uint8_t> wanted = output.copy();
        const int64_t moved = bytes_moved([&] {
            if (parents_on_device) OK(input.copy_to_device(gpu()) | output.copy_to_device(gpu()));
            // Two tiles whose rows interleave in memory, both alive at once.
            Buffer<uint8_t> tiles[] = {output.cropped({{64, 128}, {5, 200}}), output.cropped({{192, 64}, {9, 200}})};
            for (Buffer<uint8_t> &tile : tiles) {
                OK(brighten(input.cropped(0, 1, 300), 9, tile));
                OK(brighten_cpu(input, 9, wanted.cropped({{tile.dim(0).min(), tile.width()}, {tile.dim(1).min(), 200}})));
            }
            for (Buffer<uint8_t> &tile : tiles) OK(tile.copy_to_host());
        });
        CHECK_FAST(moved == 0 || !device_info().integrated);
        CHECK_VALUES(same(output, wanted));
    }
}

// Ordinary memory of this shape goes through staging memory, in a command for each 2 MiB.
TEST(allocator_gives_a_discrete_gpu_pinned_transfers, "HL_ZE_BRIDGE_POSE=discrete") {
    start_the_device();
    UseAllocator allocator;
    Buffer<uint8_t> input = noise<uint8_t>(1, 640, 16384).cropped(0, 0, 512), output = Buffer<uint8_t>(640, 16384).cropped(0, 0, 512);
    OK(input.device_malloc(gpu()) | output.device_malloc(gpu()));
    const halide_ze_stats_t before = stats();
    OK(brighten(input, 1, output));
    CHECK(brightened(output, input, 1));
    CHECK_EQ(stats().copy_commands - before.copy_commands, 2);
    CHECK_EQ(stats().driver_allocations, before.driver_allocations);
}

TEST(allocator_lets_an_input_be_rewritten_or_freed_at_once, "both_fronts") {
    start_the_device();
    UseAllocator allocator;
    constexpr int frames = 6;
    std::vector<Buffer<uint16_t>> outputs;
    Buffer<uint16_t> input(width, height);
    for (int frame = 0; frame < frames; frame++) {
        // Every other frame frees the input, and its memory is taken again at once.
        if (frame % 2) input = Buffer<uint16_t>();
        if (frame % 2) input = Buffer<uint16_t>(width, height);
        input.fill(frame);
        OK(chain(input, 1, outputs.emplace_back(width, height)));
    }
    Buffer<uint16_t> wanted(width, height), constant(width, height);
    for (int frame = 0; frame < frames; frame++) {
        OK(chain_cpu(constant.fill(frame), 1, wanted));
        CHECK_VALUES(same(outputs[frame], wanted));
    }
}

TEST(allocator_lets_an_unread_output_be_freed_at_once, "both_fronts") {
    start_the_device();
    Buffer<uint16_t> input = noise<uint16_t>(1, width, height);
    UseAllocator allocator;
    for (int frame = 0; frame < 6; frame++) {
        OK(chain(input, frame, Buffer<uint16_t>(width, height)));
        // This may get the same memory, which no kernel may write any longer.
        Buffer<uint16_t> next(width, height);
        next.fill(frame);
        OK(halide_device_sync_global(nullptr, gpu()));
        CHECK(next.all_equal(frame));
    }
}

TEST(allocator_keeps_two_buffers_over_one_memory_apart, "both_fronts") {
    start_the_device();
    UseAllocator allocator;
    Buffer<uint16_t> image = noise<uint16_t>(1, 256, 128), wanted(256, 128);
    OK(blur_cpu(image, wanted));
    // In place, a blur would read pixels that it has already written.
    Buffer<uint16_t> output(image.data(), 256, 128);
    OK(blur(image, output));
    CHECK_VALUES(same(output, wanted));
}

TEST(allocator_keeps_an_inset_through_the_download_of_its_background, "both_fronts") {
    start_the_device();
    UseAllocator allocator;
    Buffer<uint8_t> input = noise<uint8_t>(1, width, height), canvas(width, height);
    Buffer<uint8_t> inset = canvas.cropped({{0, 64}, {0, 64}});
    OK(brighten(input, 1, inset));
    OK(brighten(input, 2, canvas));
    CHECK_VALUES(brightened(canvas, input, 2));
    CHECK_VALUES(brightened(inset, input, 1));
}

TEST(allocator_names_the_overlap_when_old_bytes_are_gone, "HL_ZE_BRIDGE_POSE=integrated") {
    start_the_device();
    UseAllocator allocator;
    Buffer<uint8_t> input = noise<uint8_t>(1, width, height), image = noise<uint8_t>(2, width, height);
    Buffer<uint8_t> alias = image, output(width, height);
    OK(brighten(input, 1, image));
    FAILS(halide_buffer_copy(nullptr, alias, nullptr, output), -39, "overlaps another buffer");
    FAILS(brighten(alias, 2, output), -15, "overlaps another buffer", "copy_to_host()");
    CHECK(brightened(image, input, 1));
    OK(brighten(alias, 2, output));
    CHECK(brightened(output, input, 3));
}

// An integrated GPU writes back whole cache lines, and another thread may be writing the neighbours.
TEST(allocator_lets_no_kernel_write_part_of_a_cache_line, "HL_ZE_BRIDGE_POSE=integrated") {
    start_the_device();
    UseAllocator allocator;
    Buffer<uint8_t> input = noise<uint8_t>(1, width, height);
    for (bool parent_on_device : {false, true}) {
        Buffer<uint8_t> output(width, height);
        output.fill(5);
        if (parent_on_device) OK(output.copy_to_device(gpu()));
        Buffer<uint8_t> tile = output.cropped(0, 3, 100), beside(output.data(), width, height);
        OK(brighten(input, 9, tile));
        CHECK(beside.all_equal(5));
        const int64_t staged = counter("bytes_staged");
        CHECK(brightened(tile, input, 9));
        CHECK_EQ(counter("bytes_staged") - staged, 100 * height);
        CHECK(beside.cropped(0, 0, 3).all_equal(5) && beside.cropped(0, 103, width - 103).all_equal(5));
    }
    // The end of a whole buffer's last line is nobody else's.
    Buffer<uint8_t> odd(333, 111);
    CHECK_EQ(bytes_moved([&] { CHECK(brighten(input, 9, odd) == 0 && brightened(odd, input, 9)); }), 0);
}

// Some of Intel's drivers hand a freed import out again as new memory.
TEST(allocator_survives_a_smaller_frame_after_an_early_one) {
    UseAllocator allocator;
    for (int columns : {4000, 3600, 3600}) {
        Buffer<uint8_t> input(columns, 1000), output(columns, 1000);
        std::memset(input.data(), 1, input.size_in_bytes());
        input.set_host_dirty();
        OK(brighten(input, 1, output) || output.copy_to_host());
        CHECK_VALUES(output.data()[columns * 1000 - 1] == 2);
    }
}

TEST(allocator_asks_the_driver_for_nothing_once_warm) {
    start_the_device();
    UseAllocator allocator;
    for (int frame = 0; frame < 8; frame++) {
        const int64_t allocations = GROWTH(driver_allocations, {
            Buffer<uint8_t> input = noise<uint8_t>(frame, width, height);
            Buffer<uint8_t> output(width, height);
            OK(brighten(input, frame, output));
            CHECK_VALUES(brightened(output, input, frame));
        });
        CHECK_FAST(allocations == 0 || frame < 2);
    }
}

TEST(allocator_is_malloc_for_tiny_buffers, "both_fronts") {
    start_the_device();
    CHECK_EQ(GROWTH(driver_allocations, for (size_t size : {1, 100, 4000}) {
        void *memory = halide_ze_host_malloc(size);
        CHECK(memory && reinterpret_cast<uintptr_t>(memory) % alignof(std::max_align_t) == 0);
        std::memset(memory, 1, size);
        halide_ze_host_free(memory);
    }), 0);
    halide_ze_host_free(halide_ze_host_malloc(0));
    halide_ze_host_free(nullptr);
    for (size_t absurd : {SIZE_MAX, SIZE_MAX - 5000, size_t(1) << 60}) CHECK(halide_ze_host_malloc(absurd) == nullptr);

    UseAllocator allocator;
    Buffer<uint8_t> input = noise<uint8_t>(1, 16, 8), output(16, 8);
    OK(brighten(input, 1, output));
    CHECK_VALUES(brightened(output, input, 1));
}

TEST(allocator_starts_no_device_and_its_early_buffers_are_used_in_place, "HL_ZE_BRIDGE_POSE=integrated|integrated+old|discrete") {
    UseAllocator allocator;
    Buffer<uint8_t> input = noise<uint8_t>(1, width, height), output(width, height);
    CHECK(stats().contexts_created == 0 && !halide_ze_is_active());
    const int64_t moved = bytes_moved([&] {
        OK(brighten(input, 1, output));
        CHECK(brightened(output, input, 1));
    });
    const halide_ze_device_info_t device = device_info();
    CHECK_EQ(moved, device.integrated && device.imports_host_memory ? 0 : 2 * bytes);
}

TEST(allocator_keeps_its_memory_through_a_release, "both_fronts") {
    start_the_device();
    UseAllocator allocator;
    Buffer<uint8_t> input = noise<uint8_t>(1, width, height), output(width, height);
    const Buffer<uint8_t> unused = noise<uint8_t>(1, width, height);
    OK(brighten(input, 1, output));
    release();
    CHECK_VALUES(brightened(output, unused, 1));
    OK(input.device_free());
    release();
    input.set_host_dirty();
    OK(brighten(input, 2, output));
    CHECK_VALUES(brightened(output, unused, 2));
}

TEST(allocator_fails_only_the_call_that_runs_out_of_memory, "HL_ZE_BRIDGE_POSE=integrated HL_ZE_SUBMIT=immediate|batched") {
    start_the_device();
    UseAllocator allocator;
    Buffer<uint16_t> small = noise<uint16_t>(1, 32, 32), input = noise<uint16_t>(2, 128, 128);
    Buffer<uint16_t> small_wanted(32, 32), wanted(128, 128), finished_wanted(128, 128);
    OK(chain_cpu(small, 1, small_wanted) | chain_cpu(input, 1, finished_wanted));
    int failures = 0;
    bool struck = true;
    for (int calls = 0; struck; calls++) {
        DOCTEST_INFO("memory runs out at call ", calls);
        Buffer<uint16_t> small_finished(32, 32), finished(128, 128), output(128, 128), doomed = input.copy();
        OK(chain(small, 1, small_finished) | chain(input, 1, finished));
        OK(chain_cpu(input, 2 + calls, wanted));
        fail_from(calls, ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY);
        const int returned = chain(doomed, 2 + calls, output);
        struck = stop_failing();
        const bool failed = !take_errors().empty();
        failures += failed;
        CHECK(failed || returned == 0);
        doomed.fill(0);
        if (!failed) CHECK(same(output, wanted));
        if (failed && returned == 0) {
            Buffer<uint16_t> crop = output.cropped(1, 8, 8), other(128, 128);
            halide_ze_transfer_t transfer;
            FAILS(output.copy_to_host(), -14, "ran out of memory");
            FAILS(crop.copy_to_host(), -14, "ran out of memory");
            FAILS(output.device_sync(), -17, "ran out of memory");
            CHECK(halide_buffer_copy(nullptr, output, nullptr, other) != 0 && !take_errors().empty());
            CHECK(halide_ze_copy_to_host_async(nullptr, output, &transfer) != 0 && !take_errors().empty());
            CHECK(chain(output, 1, other) != 0 && !take_errors().empty());
        }
        CHECK(same(small_finished, small_wanted) && same(finished, finished_wanted));
        OK(chain(input, 2 + calls, output));
        CHECK(same(output, wanted));
    }
    CHECK(failures > 15);
}

TEST(allocator_serves_two_devices, "two_devices") {
    start_the_device();
    UseAllocator allocator;
    int contexts[2];
    Buffer<uint8_t> input = noise<uint8_t>(1, width, height), between(width, height), output(width, height);
    for (int i : {0, 1}) OK(halide_ze_bind_device(&contexts[i], i));
    for (int first : {0, 1, 0}) {
        input.fill(first);
        OK(brighten_context(&contexts[first], input, 1, between));
        OK(brighten_context(&contexts[1 - first], between, 2, output));
        CHECK_VALUES(brightened(output, input, 3));
    }
    for (int &context : contexts) OK(halide_ze_unbind(&context));
}

TEST(allocator_works_in_a_forked_child, "both_fronts HL_ZE_BRIDGE_POSE=integrated|discrete") {
    start_the_device();
    UseAllocator allocator;
    Buffer<uint8_t> input = noise<uint8_t>(1, width, height), output(width, height);
    OK(brighten(input, 1, output));
    CHECK(in_child([&] {
        // The parent's buffer is freed here too, with no driver to give it to.
        input = Buffer<uint8_t>(width, height);
        const bool usable = input.fill(9).all_equal(9);
        input = Buffer<uint8_t>();
        return usable;
    }));
    CHECK(brightened(output, input, 1));
}

TEST(allocator_gives_a_forked_child_pixels_of_its_own, "both_fronts HL_ZE_BRIDGE_POSE=integrated|discrete") {
    start_the_device();
    UseAllocator allocator;
    Buffer<uint8_t> allocated(width, height), frame(nullptr, width, height), both_sides(nullptr, width, height);
    std::vector<Buffer<uint8_t>> buffers = {allocated};
    if (!on_cl_front()) {
        OK(halide_ze_frame_malloc(nullptr, frame) | both_sides.device_and_host_malloc(gpu()));
        for (uint8_t *pixels : {frame.data(), both_sides.data()}) buffers.emplace_back(pixels, width, height);
    }
    for (Buffer<uint8_t> &buffer : buffers) {
        buffer.fill(3);
        CHECK(in_child([&] { return buffer.all_equal(3) && buffer.fill(4).all_equal(4); }));
        CHECK(buffer.all_equal(3));
    }
    if (!on_cl_front()) OK(halide_ze_frame_free(nullptr, frame) | both_sides.device_and_host_free(gpu()));
}

TEST(allocator_lets_a_child_allocate_whatever_other_threads_were_doing, "HL_ZE_BRIDGE_POSE=integrated") {
    UseAllocator allocator;
    std::atomic<bool> done{false};
    std::thread other([&] {
        while (!done) Buffer<uint8_t>(width, height);
    });
    int forks = 0;
    while (forks < 200 && in_child([] { return Buffer<uint8_t>(width, height).data() != nullptr; })) forks++;
    done = true;
    other.join();
    CHECK_EQ(forks, 200);
    CHECK(!halide_ze_is_active());
    start_the_device();
}

TEST(allocator_works_at_exit, "both_fronts HL_ZE_BRIDGE_POSE=integrated|discrete") {
    // Made before the driver is loaded, so destroyed after the library has left it.
    static struct Late {
        ~Late() {
            Buffer<uint8_t> fresh(width, height);
            const bool right = output.copy_to_host() == 0 && output.all_equal(6) && fresh.fill(9).all_equal(9);
            if (!right) _exit(1);
        }

        UseAllocator allocator;
        Buffer<uint8_t> input, output;
    } late;
    start_the_device();
    late.input = Buffer<uint8_t>(width, height).fill(5);
    late.output = Buffer<uint8_t>(width, height);
    OK(brighten(late.input, 1, late.output));
}
