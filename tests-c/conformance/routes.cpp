// Transfers on both sides of each limit of Intel's driver. Where commands execute, the bytes are
// checked. Where the driver is simulated and prints its blits, those must cover exactly the copy.
#include "blits.h"
#include "check.h"
#include "pipelines.h"

#include <cstring>

namespace {

constexpr int kib = 1 << 10;
constexpr int mib = 1 << 20;

// Planes of rows, some way into their memory.
struct Shape {
    int width;
    int rows = 1;
    int pitch = width;
    int planes = 1;
    int plane_pitch = rows * pitch;
    int offset = 0;

    int end() const { return offset + (planes - 1) * plane_pitch + (rows - 1) * pitch + width; }

    Ranges ranges() const {
        Ranges all;
        for (int plane = 0; plane < planes; plane++) {
            for (int row = 0; row < rows; row++) {
                const uint64_t start = offset + plane * plane_pitch + row * pitch;
                all.push_back({start, start + width});
            }
        }
        return joined(all);
    }
};

enum class Direction { upload, download };
enum class Completion { blocking, background };
enum class Host { ordinary, pinned };

struct Transfer {
    Shape shape;
    Direction direction;
    Completion completion = Completion::blocking;
    Host host = Host::ordinary;
};

struct Cost {
    int64_t commands, engine_commands, kernels;
};

void move_bytes(halide_buffer_t *view, const Transfer &transfer) {
    const bool upload = transfer.direction == Direction::upload;
    view->flags = upload ? halide_buffer_flag_host_dirty : halide_buffer_flag_device_dirty;
    if (transfer.completion == Completion::blocking) {
        OK(upload ? halide_copy_to_device(nullptr, view, gpu()) : halide_copy_to_host(nullptr, view));
        return;
    }
    halide_ze_transfer_t handle;
    OK((upload ? halide_ze_copy_to_device_async : halide_ze_copy_to_host_async)(nullptr, view, &handle));
    OK(halide_ze_transfer_wait(nullptr, handle));
}

uint64_t device_address(halide_buffer_t *buffer) {
    void *pointer;
    OK(halide_ze_get_pointer(nullptr, buffer, &pointer));
    return reinterpret_cast<uint64_t>(pointer);
}

// The driver also blits for itself, so only those that touch the device's `size` bytes count.
Ranges covered(const std::vector<Blit> &blits, Direction direction, uint64_t device, uint64_t size) {
    Ranges ranges;
    for (const Blit &blit : blits) {
        const uint64_t at = (direction == Direction::upload ? blit.dst : blit.src) - device;
        if (at < size) ranges.push_back({at, at + blit.bytes});
    }
    return joined(ranges);
}

// Each blit that touches the caller's memory pairs a byte with the same byte on the device. A
// background transfer has no other blits: those would be the driver's, staging inside the call.
void check_host_side(const std::vector<Blit> &blits, const Transfer &transfer, uint64_t device, Buffer<uint8_t> &memory) {
    const bool upload = transfer.direction == Direction::upload;
    for (const Blit &blit : blits) {
        const uint64_t on_device = (upload ? blit.dst : blit.src) - device;
        const uint64_t on_host = (upload ? blit.src : blit.dst) - reinterpret_cast<uint64_t>(memory.data());
        if (on_device >= memory.size_in_bytes()) continue;
        if (on_host < memory.size_in_bytes() || transfer.completion == Completion::background) CHECK_EQ(on_host, on_device);
    }
}

const uint8_t *pattern(int which) {
    static const Buffer<uint8_t> bytes = noise<uint8_t>(1, 17 * mib);
    return bytes.data() + which * 1001;
}

// Moves the shape within a block that holds one pattern on the device and another on the host.
Cost check_transfer(const Transfer &transfer) {
    const Shape &shape = transfer.shape;
    const bool upload = transfer.direction == Direction::upload;
    DOCTEST_INFO(shape.width, " x ", shape.rows, " (", shape.pitch, ") x ", shape.planes, " (", shape.plane_pitch, ") at ", shape.offset,
                 "; direction ", int(transfer.direction), ", completion ", int(transfer.completion), ", host ", int(transfer.host));
    const int size = shape.end() + 100;
    CHECK(size <= 16 * mib);
    Buffer<uint8_t> block(nullptr, size);
    if (transfer.host == Host::pinned) {
        OK(block.device_and_host_malloc(gpu()));
    } else {
        block.allocate();
    }
    std::memcpy(block.data(), pattern(0), size);
    block.set_host_dirty();
    OK(block.copy_to_device(gpu()));
    std::memcpy(block.data(), pattern(1), size);
    const uint64_t device = prints_blits() ? device_address(block) : 0;

    halide_dimension_t first_byte(shape.offset, 1, 1);
    halide_dimension_t dims[] = {{0, shape.width, 1}, {0, shape.rows, shape.pitch}, {0, shape.planes, shape.plane_pitch}};
    halide_buffer_t view{};
    view.type = block.type();
    view.dimensions = 1;
    view.dim = &first_byte;
    OK(halide_device_crop(nullptr, block, &view));
    view.host = block.data() + shape.offset;
    view.dimensions = 3;
    view.dim = dims;

    const halide_ze_stats_t before = stats();
    const std::vector<Blit> blits = blits_during([&] { move_bytes(&view, transfer); });
    const halide_ze_stats_t after = stats();
    const auto growth = [&](uint64_t halide_ze_stats_t::*counter) { return int64_t(after.*counter - before.*counter); };
    const Cost cost{growth(&halide_ze_stats_t::copy_commands), growth(&halide_ze_stats_t::copy_engine_commands),
                    growth(&halide_ze_stats_t::helper_launches)};
    OK(halide_device_release_crop(nullptr, &view));

    if (prints_blits()) {
        CHECK(covered(blits, transfer.direction, device, size) == (cost.engine_commands > 0 ? shape.ranges() : Ranges()));
        check_host_side(blits, transfer, device, block);
    }
    if (executes()) {
        std::vector<uint8_t> wanted(pattern(!upload), pattern(!upload) + size);
        for (const auto &[start, end] : shape.ranges()) std::memcpy(&wanted[start], pattern(upload) + start, end - start);
        block.set_device_dirty(upload);
        OK(block.copy_to_host());
        CHECK(std::memcmp(block.data(), wanted.data(), size) == 0);
    }
    if (transfer.host == Host::pinned) OK(block.device_and_host_free(gpu()));
    return cost;
}

Shape random_shape(std::mt19937 &random) {
    const auto any_of = [&](std::vector<int> values) { return values[random() % values.size()]; };
    Shape shape{any_of({64, kib, 16 * kib, 32 * kib, 64 * kib, 256 * kib, 512 * kib, mib, 2 * mib}) + any_of({-1, 0, 0, 1, 2, 16, 1008})};
    shape.pitch = std::max(shape.width + any_of({0, 1, 16, 4096}), any_of({0, 0, 0, 256 * kib - 16, 256 * kib}));
    shape.planes = any_of({1, 1, 1, 3});
    shape.rows = std::clamp(any_of({1, 2, 5, 17, 40, 1100}), 1, std::max(4 * mib / shape.pitch / shape.planes, 1));
    shape.plane_pitch = shape.pitch * (shape.rows + any_of({0, 1})) + any_of({0, 0, 5});
    shape.offset = any_of({0, 0, 1, 48, 4096});
    return shape;
}

// The top half of each plane of a planar RGB frame.
const Shape top_of_planes{1920 * 540, 3, 1920 * 1080};
const Shape dense_frame{1920 * 1080};

}  // namespace

TEST(routes_cover_exactly_the_copy, "HL_ZE_BRIDGE_POSE=discrete|integrated+old") {
    std::mt19937 random(2026);
    int on_the_engine = 0;
    for (int round = 0; round < 120; round++) {
        const Shape shape = round < 8 ? top_of_planes : round < 16 ? dense_frame : random_shape(random);
        const Cost cost = check_transfer({shape, Direction(round % 2), Completion(round / 2 % 2), Host(round / 4 % 2)});
        on_the_engine += cost.engine_commands > 0;
    }
    CHECK(device_info().copy_engine ? on_the_engine >= 30 : on_the_engine == 0);
}

TEST(routes_reach_past_4_gib, "HL_ZE_BRIDGE_POSE=discrete") {
    const int row = 1 << 30;
    const int width = 3 * mib;
    halide_dimension_t dims[] = {{0, 320 * mib, 1}, {0, 5, row}};
    Buffer<uint8_t> huge(nullptr, 2, dims);
    OK(huge.device_malloc(gpu()));
    const uint64_t device = prints_blits() ? device_address(huge) : 0;
    Buffer<uint8_t> sent = noise<uint8_t>(1, width, 1);
    Buffer<uint8_t> back(width, 1);
    Buffer<uint8_t> on_device(width, 1);
    for (Buffer<uint8_t> *buffer : {&sent, &back, &on_device}) buffer->set_min(300 * mib + 1, 4);

    const uint64_t start = 4 * uint64_t(row) + 300 * mib + 1;
    const Ranges blitted = prints_blits() && device_info().copy_engine ? Ranges{{start, start + width}} : Ranges();
    const uint64_t size = 5 * uint64_t(row);
    auto blits = blits_during([&] { OK(halide_buffer_copy(nullptr, sent, gpu(), huge)); });
    CHECK(covered(blits, Direction::upload, device, size) == blitted);
    blits = blits_during([&] { OK(halide_buffer_copy(nullptr, huge, nullptr, back)); });
    CHECK(covered(blits, Direction::download, device, size) == blitted);
    CHECK_VALUES(same(back, sent));

    CHECK_EQ(GROWTH(helper_launches, OK(halide_buffer_copy(nullptr, huge, gpu(), on_device))), 1);
    CHECK_VALUES(same(on_device, sent));
}

TEST(routes_of_a_planar_crop, "both_fronts") {
    Buffer<uint8_t> frame = noise<uint8_t>(1, 1024, 768, 3);
    Buffer<uint8_t> back(1024, 768, 3);
    back.fill(0);
    Buffer<uint8_t> top(frame.data(), {{0, 1024, 1}, {0, 384, 1024}, {0, 3, 1024 * 768}});
    top.set_host_dirty();
    // Three plain copies, where a region would move one byte for each work-item.
    const int64_t up = GROWTH(copy_commands, OK(top.copy_to_device(gpu())));
    top.raw_buffer()->host = back.data();
    top.set_device_dirty();
    const int64_t down = GROWTH(copy_commands, OK(top.copy_to_host()));
    CHECK_FAST(up == 3);
    CHECK_FAST(down == 3);
    CHECK_VALUES(same(top, frame));
    CHECK(back.cropped(1, 384, 384).all_equal(0));
}

TEST(routes_wait_only_for_the_copy_itself, "HL_ZE_BRIDGE_POSE=discrete HL_ZE_SUBMIT=immediate|batched") {
    Buffer<uint8_t> other = noise<uint8_t>(1, 64, 64);
    Buffer<uint8_t> other_output(64, 64);
    for (int bytes : {512 * kib, 2 * mib}) {
        Buffer<uint8_t> frame = noise<uint8_t>(2, bytes);
        const Buffer<uint8_t> wanted = frame.copy();
        OK(brighten(other, 1, other_output));
        CHECK(GROWTH(host_waits, OK(frame.copy_to_device(gpu()))) <= 1);
        OK(brighten(other, 1, other_output));
        frame.set_device_dirty();
        CHECK_EQ(GROWTH(host_waits, OK(frame.copy_to_host())), 1);
        CHECK(same(frame, wanted));
    }
}

TEST(routes_in_the_background_use_an_integrated_gpus_copy_engine, "HL_ZE_BRIDGE_POSE=integrated") {
    for (Direction direction : {Direction::upload, Direction::download}) {
        CHECK_EQ(check_transfer({dense_frame, direction, Completion::background}).engine_commands, 1);
        CHECK_EQ(check_transfer({dense_frame, direction, Completion::blocking}).engine_commands, 0);
    }
}

TEST(routes_are_plain_when_safe, "HL_ZE_SAFE=1 HL_ZE_BRIDGE_POSE=discrete+lossy") {
    for (const Shape &shape : {dense_frame, top_of_planes, Shape{7000, 200, 7680}, Shape{1, 300, 2}}) {
        for (Direction direction : {Direction::upload, Direction::download}) {
            const Cost cost = check_transfer({shape, direction, Completion::background});
            CHECK(cost.commands >= shape.rows);
            CHECK_EQ(cost.engine_commands, 0);
            CHECK_EQ(cost.kernels, 0);
        }
    }
}
