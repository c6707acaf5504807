// Frames that the application owns: in place where that is safe, and copied elsewhere.
#include "check.h"
#include "client.h"
#include "pipelines.h"

#include <halide_ze.hpp>

#include <algorithm>
#include <cstring>
#include <sys/mman.h>

namespace {

using Pixels = Buffer<uint8_t>;

struct Mapping {
    explicit Mapping(size_t size)
        : size(size), start(static_cast<uint8_t *>(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {}
    ~Mapping() { munmap(start, size); }
    Mapping(const Mapping &) = delete;

    size_t size;
    uint8_t *start;
};

Pixels plane(uint8_t *pixels, int width, int height, int pitch, int step = 1) {
    const halide_dimension_t shape[] = {{0, width, step}, {0, height, pitch}};
    return halide_ze::register_host(pixels, Pixels(nullptr, 2, shape));
}

bool uses_memory_in_place() {
    const halide_ze_device_info_t device = device_info();
    return device.integrated && device.imports_host_memory;
}

int64_t bytes_moved() { return stats().bytes_to_device + stats().bytes_to_host; }

// Without for_each_value, which would ask for a clean buffer.
void fill(Pixels &buffer, int value) {
    for (int y = 0; y < buffer.height(); y++) {
        uint8_t *row = buffer.data() + y * buffer.stride(1);
        for (int x = 0; x < buffer.width(); x++) row[x * buffer.stride(0)] = value + y;
    }
    buffer.set_host_dirty();
}

// The two planes of an NV12 frame.
struct Nv12 {
    Nv12(uint8_t *start, int width, int height)
        : luma(plane(start, width, height, width)), chroma(plane(start + width * height, width, height / 2, width)) {}

    Pixels luma, chroma;
};

}  // namespace

TEST(registered_planes_of_one_frame_move_no_bytes) {
    // As at 1080p, the chroma plane starts inside a page.
    constexpr int width = 1920, height = 72, size = width * height * 3 / 2;
    Mapping memory(2 * size);
    Nv12 input(memory.start, width, height), output(memory.start + size, width, height);
    for (Pixels *buffer : {&output.luma, &output.chroma}) buffer->set_host_dirty(false);
    const int64_t before = bytes_moved();
    for (int frame = 0; frame < 3; frame++) {
        fill(input.luma, frame);
        fill(input.chroma, 100 + frame);
        OK(brighten(input.luma, 1, output.luma) || brighten(input.chroma, 2, output.chroma));
        CHECK_VALUES(brightened(output.luma, input.luma, 1) & brightened(output.chroma, input.chroma, 2));
    }
    CHECK_EQ(bytes_moved() - before, uses_memory_in_place() ? 0 : 3 * 2 * size);
    for (Pixels *buffer : {&input.luma, &input.chroma, &output.luma, &output.chroma}) {
        CHECK_EQ(halide_ze::placement(*buffer), uses_memory_in_place() ? HALIDE_ZE_IN_PLACE : HALIDE_ZE_COPIED);
    }
}

TEST(registered_memory_may_have_any_address_size_and_pitch) {
    Mapping memory(1 << 17);
    for (int offset : {0, 1, 64, 4099}) {
        for (int pitch : {128, 131, 192, -128}) {
            for (int width : {128, 77}) {
                DOCTEST_INFO("offset ", offset, ", pitch ", pitch, ", width ", width);
                std::memset(memory.start, 0xee, memory.size);
                uint8_t *first = memory.start + 32768 + offset;
                Pixels input = plane(first, width, 50, pitch), output = plane(first + 32768, width, 50, pitch);
                const bool whole_lines = (offset | pitch | width) % 64 == 0;
                const auto at_first = whole_lines ? HALIDE_ZE_IN_PLACE : HALIDE_ZE_READ_IN_PLACE;
                CHECK_EQ(halide_ze::placement(output), uses_memory_in_place() ? at_first : HALIDE_ZE_COPIED);
                fill(input, 1);
                OK(brighten(input, 9, output));
                CHECK_VALUES(brightened(output, input, 9));
                CHECK_EQ(halide_ze::placement(input), uses_memory_in_place() ? at_first : HALIDE_ZE_COPIED);
                CHECK_EQ(halide_ze::placement(output), uses_memory_in_place() && whole_lines ? HALIDE_ZE_IN_PLACE : HALIDE_ZE_COPIED);
                CHECK_VALUES(std::count(memory.start, memory.start + memory.size, 0xee) == int(memory.size) - 2 * width * 50);
            }
        }
    }
}

TEST(registered_elements_off_their_alignment_are_copied) {
    Mapping memory(1 << 16);
    Buffer<uint16_t> source = noise<uint16_t>(1, 64, 16), output(64, 16), wanted(64, 16);
    std::memcpy(memory.start + 1, source.data(), source.size_in_bytes());
    Buffer<uint16_t> input = halide_ze::register_host(memory.start + 1, source);
    OK(chain(input, 1, output) | chain_cpu(source, 1, wanted));
    CHECK_VALUES(same(output, wanted));
    CHECK_EQ(halide_ze::placement(input), HALIDE_ZE_COPIED);
}

TEST(registered_buffers_over_the_same_bytes_get_the_answers_of_separate_memories) {
    Mapping memory(1 << 16);
    Buffer<uint16_t> source = noise<uint16_t>(1, 256, 128), wanted(256, 128);
    std::memcpy(memory.start, source.data(), memory.size);
    Buffer<uint16_t> input = halide_ze::register_host(memory.start, source), output = halide_ze::register_host(memory.start, source);
    OK(blur(input, output) | blur_cpu(source, wanted));
    CHECK_VALUES(same(output, wanted));
}

TEST(registered_channels_that_interleave_are_read_in_place) {
    Mapping memory(1 << 16);
    Pixels u = plane(memory.start, 64, 32, 128, 2), output(64, 32);
    fill(u, 1);
    OK(brighten(u, 1, output));
    Pixels v = plane(memory.start + 1, 64, 32, 128, 2);
    fill(v, 50);
    for (Pixels *channel : {&v, &u}) {
        OK(brighten(*channel, 1, output));
        CHECK_VALUES(brightened(output, *channel, 1));
        CHECK_EQ(halide_ze::placement(*channel), uses_memory_in_place() ? HALIDE_ZE_READ_IN_PLACE : HALIDE_ZE_COPIED);
    }
}

TEST(registered_neighbours_come_and_go_while_kernels_run) {
    constexpr int width = 192, height = 30, size = width * height;
    Mapping memory(3 * size);
    Pixels input = noise<uint8_t>(1, width, height), middle = plane(memory.start + size, width, height, width);
    OK(brighten(input, 1, middle));
    {
        Pixels first = plane(memory.start, width, height, width), last = plane(memory.start + 2 * size, width, height, width);
        OK(brighten(middle, 1, first) || brighten(first, 1, last) || brighten(last, 1, middle));
    }
    // No import may hold the pages that only the others had.
    OK(mprotect(memory.start, 4096, PROT_NONE));
    BoundStream stream;
    ze_memory_allocation_properties_t found{};
    found.stype = ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES;
    OK(zeMemGetAllocProperties(static_cast<ze_context_handle_t>(stream.context()), memory.start, &found, nullptr));
    CHECK_EQ(found.type, ZE_MEMORY_TYPE_UNKNOWN);
    CHECK_VALUES(brightened(middle, input, 4));
    CHECK_EQ(halide_ze::placement(middle), uses_memory_in_place() ? HALIDE_ZE_IN_PLACE : HALIDE_ZE_COPIED);
}

TEST(registered_ring_asks_the_driver_for_nothing_once_warm) {
    constexpr int width = 320, height = 100, size = width * height * 3 / 2, slots = 3;
    Mapping memory(2 * slots * size);
    const halide_ze::RegisteredMemory ring(memory.start, memory.size);
    for (int frame = 0; frame < 4 * slots; frame++) {
        const halide_ze_stats_t before = stats();
        const int64_t misses = counter("replay_misses");
        {
            uint8_t *slot = memory.start + frame % slots * 2 * size;
            Nv12 input(slot, width, height), output(slot + size, width, height);
            fill(input.luma, frame);
            fill(input.chroma, 100 + frame);
            OK(brighten(input.luma, 1, output.luma) || brighten(input.chroma, 2, output.chroma));
            CHECK_VALUES(brightened(output.luma, input.luma, 1) & brightened(output.chroma, input.chroma, 2));
        }
        if (frame < 3 * slots) continue;
        CHECK_FAST(stats().driver_allocations == before.driver_allocations && stats().driver_frees == before.driver_frees);
        CHECK_FAST(counter("replay_misses") == misses || !uses_memory_in_place());
    }
}

TEST(registered_frame_is_read_while_the_next_of_its_ring_is_held, "HL_ZE_BRIDGE_POSE=integrated") {
    constexpr int width = 192, height = 30, size = width * height;
    Mapping memory(2 * size);
    BoundStream held;
    Client client(held.context());
    Pixels input = noise<uint8_t>(1, width, height);
    Pixels first = plane(memory.start, width, height, width), second = plane(memory.start + size, width, height, width);
    OK(brighten_context(&held, input, 1, first));
    OK(halide_ze_wait_event(&held, nullptr, client.events[0]));
    OK(brighten_context(&held, input, 2, second));
    CHECK(brightened(first, input, 1));
    OK(zeEventHostSignal(client.events[0]));
    CHECK(brightened(second, input, 2));
    CHECK_EQ(stats().bytes_to_host, 0);
}

// Some of Intel's drivers hand a freed import out again as new memory.
TEST(registered_memory_never_comes_back_as_a_frame) {
    Mapping memory(4 << 20);
    {
        Pixels input = plane(memory.start, 2048, 2048, 2048), output(64, 16);
        OK(brighten(input, 1, output));
    }
    const Pixels frame = halide_ze::make_frame<uint8_t>({2048, 1700});
    CHECK(frame.data() < memory.start || frame.data() >= memory.start + memory.size);
}

TEST(registered_memory_is_copied_where_the_driver_keeps_imports, "HL_ZE_BRIDGE_POSE=integrated+build=39395") {
    Mapping memory(1 << 16);
    const std::unique_ptr<uint8_t, void (*)(void *)> early(static_cast<uint8_t *>(halide_ze_host_malloc(1 << 16)), halide_ze_host_free);
    Pixels input = plane(memory.start, 256, 256, 256), output = plane(early.get(), 256, 256, 256);
    fill(input, 1);
    OK(brighten(input, 1, output));
    CHECK(brightened(output, input, 1));
    CHECK(halide_ze::placement(input) == HALIDE_ZE_COPIED && halide_ze::placement(output) == HALIDE_ZE_IN_PLACE);
}

TEST(registered_memory_refuses_bad_input) {
    halide_ze_memory_t handle;
    uint8_t byte;
    FAILS(halide_ze_register_memory(nullptr, nullptr, 1, &handle), -29, "cannot be the program's memory");
    FAILS(halide_ze_register_memory(nullptr, &byte, SIZE_MAX, &handle), -29, "cannot be the program's memory");
    OK(halide_ze_register_memory(nullptr, &byte, 1, &handle) || halide_ze_unregister_memory(nullptr, handle));
    FAILS(halide_ze_unregister_memory(nullptr, handle), -29, "not memory that is registered");
    Pixels fresh(64, 16);
    halide_ze_placement_t placement;
    FAILS(halide_ze_get_placement(nullptr, fresh, &placement), -36, "no device memory");
    OK(fresh.device_malloc(gpu()));
    CHECK_EQ(halide_ze::placement(fresh), HALIDE_ZE_COPIED);
}
