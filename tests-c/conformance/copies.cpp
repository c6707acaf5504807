// Copies of every shape through the C API, against copying element by element.
#include "check.h"
#include "pipelines.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace {

// A buffer of random layout inside a block of bytes that is on the host and on the device as a whole,
// so that a write between its elements shows on either side.
struct Framed {
    Framed(std::mt19937 &random, int bytes, int rank, int longest, bool destination) : element(bytes), dims(rank) {
        std::vector<int> order(rank);
        std::iota(order.begin(), order.end(), 0);
        if (random() % 2) std::shuffle(order.begin(), order.end(), random);
        int stride = 1, low = 0;
        for (int d : order) {
            int extent = random() % 100 == 0 ? 0 : longest - random() % longest * (random() % 3 == 0);
            int sign = random() % 12 == 0 && !destination ? 0 : random() % 5 == 0 ? -1 : 1;
            stride += random() % (rank > 5 ? 12 : 4) == 0;
            int min = rank > 5 ? 0 : random() % 3;
            // Halide's own runtime needs positive strides, and a source that covers the destination.
            if (on_cl_front()) {
                sign = 1;
                min = destination ? min : 0;
                extent = destination ? std::max(extent, 1) : longest + (rank > 5 ? 0 : 2);
            }
            dims[d] = {min, extent, stride * sign};
            low += sign < 0 ? stride * std::max(extent - 1, 0) : 0;
            stride *= std::max(extent, 1);
        }
        origin = (low + 3) * element;
        block = noise<uint8_t>(random(), (stride + 6) * element);
        OK(block.copy_to_device(gpu()));

        // A crop of the block gives the handle, and the view then takes its real shape.
        halide_dimension_t at(origin, 1, 1);
        view.type = halide_type_of<uint8_t>();
        view.dimensions = 1;
        view.dim = &at;
        OK(halide_device_crop(nullptr, block, &view));
        view.type = halide_type_t(halide_type_uint, 8 * element);
        view.host = block.data() + origin;
        view.dimensions = rank;
        view.dim = dims.data();
    }

    ~Framed() { OK(halide_device_release_crop(nullptr, &view)); }

    int element, origin;
    std::vector<halide_dimension_t> dims;
    Buffer<uint8_t> block;
    halide_buffer_t view{};
};

void reference(const Framed &src, const Framed &dst, int d, const uint8_t *from, uint8_t *to) {
    if (d < 0) return void(std::memcpy(to, from, src.element));
    const halide_dimension_t s = src.dims[d], t = dst.dims[d];
    for (int at = std::max(s.min, t.min); at < std::min(s.min + s.extent, t.min + t.extent); at++) {
        reference(src, dst, d - 1, from + (at - s.min) * s.stride * src.element, to + (at - t.min) * t.stride * src.element);
    }
}

Buffer<uint8_t> plane(Buffer<uint8_t> &memory, std::vector<halide_dimension_t> dims, int offset = 0) {
    Buffer<uint8_t> view(memory.data() + offset, dims);
    view.set_host_dirty();
    return view;
}

}  // namespace

TEST(copies_of_random_layouts, "both_fronts") {
    std::mt19937 random(2026);
    for (int round = 0; round < (!takes_shortcuts() ? 40 : executes() ? 600 : 120); round++) {
        const int rank = round % 10 == 9 ? 6 + round / 10 % 11 : round % 5, element = 1 << random() % 4;
        const int longest = rank <= 2 ? 90 : rank == 3 ? 20 : rank == 4 ? 5 : 2;
        Framed src(random, element, rank, longest, false), dst(random, element, rank, longest, true);
        Buffer<uint8_t> wanted = dst.block.copy();
        reference(src, dst, rank - 1, src.view.host, wanted.data() + dst.origin);

        const bool from_device = random() % 2, to_device = random() % 2;
        if (from_device) src.block.fill(0);
        src.view.flags = from_device ? halide_buffer_flag_device_dirty : halide_buffer_flag_host_dirty;
        // The table leads to our generic layer even where the program's exports are Halide's.
        const halide_device_interface_t *target = to_device ? gpu() : nullptr;
        const int64_t commands = GROWTH(copy_commands, OK(gpu()->buffer_copy(nullptr, &src.view, target, &dst.view)));
        // The cl* front gets rows one by one, and cannot always see the shape that they came from.
        CHECK_FAST(commands <= 2 || on_cl_front());
        dst.block.set_device_dirty(to_device);
        CHECK_VALUES(same(dst.block, wanted));
    }
}

TEST(copies_take_few_commands, "both_fronts unless_safe") {
    Buffer<uint8_t> memory = noise<uint8_t>(1, 7680 * 2160);
    const struct {
        std::vector<halide_dimension_t> dims;
        int most_commands;
    } shapes[] = {
        {{{0, 960, 2}, {0, 540, 1920}}, 2},               // the U plane of 1080p NV12
        {{{0, 1920, 4}, {0, 1080, 7680}, {0, 3, 1}}, 6},  // RGB out of RGBA
        {{{0, 256, 1}, {0, 2160, 7680}}, 1},              // a strip
        {{{0, 7000, 1}, {0, 2160, 7680}}, 8},             // padded rows
        {{{0, 1, 5}, {0, 100000, 1}, {0, 1, 77}}, 1},     // extents of 1
        {{{0, 7680 * 2160, 1}}, 8},
    };
    for (const auto &shape : shapes) {
        Buffer<uint8_t> back(7680 * 2160), input = plane(memory, shape.dims, shape.dims.size() > 1);
        back.fill(0);
        Buffer<uint8_t> output = plane(back, shape.dims);
        CHECK_FAST(GROWTH(copy_commands, OK(input.copy_to_device(gpu()))) <= shape.most_commands);
        halide_buffer_t on_device = *input.raw_buffer();
        on_device.host = nullptr;
        CHECK_FAST(GROWTH(copy_commands, OK(halide_buffer_copy(nullptr, &on_device, nullptr, output))) <= shape.most_commands);
        CHECK_VALUES(same(output, input));
        output.fill(0);
        CHECK(back.all_equal(0));
    }
}

TEST(copies_use_a_discrete_gpus_copy_engine, "both_fronts") {
    Buffer<uint8_t> input = noise<uint8_t>(1, 2048, 1024), output(2048, 1024);
    const int64_t commands = GROWTH(copy_engine_commands, OK(brighten(input, 3, output)); OK(output.copy_to_host()));
    CHECK_FAST(commands == (device_info().copy_engine && !device_info().integrated ? 2 : 0));
    CHECK_VALUES(brightened(output, input, 3));
}

TEST(copies_of_a_bottom_up_frame) {
    Buffer<uint8_t> in_memory = noise<uint8_t>(1, 64 * 48), out_memory(64 * 48);
    Buffer<uint8_t> input = plane(in_memory, {{0, 60, 1}, {0, 48, -64}}, 64 * 47);
    Buffer<uint8_t> output = plane(out_memory, {{0, 60, -1}, {0, 48, -64}}, 64 * 48 - 1);
    OK(brighten(input, 5, output));
    CHECK_VALUES(brightened(output, input, 5));
    Buffer<uint8_t> window = output.cropped(1, 10, 20);
    OK(brighten(input, 6, window));
    CHECK_VALUES(brightened(window, input, 6));
}

TEST(copies_of_nothing) {
    Buffer<uint8_t> empty(0, 5);
    OK(empty.device_malloc(gpu()));
    empty.set_host_dirty();
    CHECK_EQ(GROWTH(copy_commands, OK(empty.copy_to_device(gpu()))), 0);
    CHECK(empty.has_device_allocation() && !empty.host_dirty());
}

TEST(copies_keep_what_they_do_not_cover) {
    for (bool to_device : {false, true}) {
        Buffer<uint8_t> input = noise<uint8_t>(1, 32, 32), whole = noise<uint8_t>(2, 32, 32), wanted = whole.copy();
        Buffer<uint8_t> patch = noise<uint8_t>(3, 20, 20);
        patch.set_min(20, -5);
        if (!to_device) {
            OK(brighten_cpu(input, 1, wanted));
            OK(brighten(input, 1, whole));
        }
        wanted.copy_from(patch);
        OK(gpu()->buffer_copy(nullptr, patch, to_device ? gpu() : nullptr, whole));
        CHECK(whole.device_dirty() == to_device && whole.host_dirty() != to_device);
        CHECK_VALUES(same(whole, wanted));
    }
}

TEST(copies_within_one_buffer_may_overlap) {
    for (bool on_device : {false, true}) {
        Buffer<uint8_t> image = noise<uint8_t>(1, 100, 50), wanted = image.copy();
        wanted.copy_from(wanted.cropped({{0, 90}, {0, 45}}).copy().translated({3, 2}));
        OK(image.copy_to_device(gpu()));
        image.set_device_dirty(on_device);
        Buffer<uint8_t> from = image.cropped({{0, 90}, {0, 45}}), to = image.cropped({{3, 90}, {2, 45}});
        for (int d : {0, 1}) from.raw_buffer()->dim[d].min = to.dim(d).min();
        OK(gpu()->buffer_copy(nullptr, from, on_device ? gpu() : nullptr, to));
        CHECK_VALUES(same(image, wanted));
    }
}

TEST(large_buffers_reach_past_4_gib, "both_fronts") {
    const int64_t row = 1 << 30;
    halide_dimension_t dims[] = {{0, 320 << 20, 1}, {0, 5, static_cast<int>(row)}};
    Buffer<uint8_t> huge(nullptr, 2, dims), column = noise<uint8_t>(1, 128, 5), got(128, 5), small(8);
    OK(huge.device_malloc(gpu()));
    column.set_min(300 << 20, 0);
    got.set_min(300 << 20, 0);
    const int64_t commands = GROWTH(copy_commands, OK(halide_buffer_copy(nullptr, column, gpu(), huge)));
    CHECK(1 < commands && commands <= 5);

    Kernel bump("__kernel void k(__global uchar *v, long at, __local int16 *shared) { v[at] += 1; }");
    OK(small.device_malloc(gpu()));
    OK(bump.run(small, 0));
    const uint64_t modules = modules_built();
    OK(bump.run(huge, 4 * row + (300 << 20) + 7));
    CHECK_EQ(modules_built() - modules, 1);
    column((300 << 20) + 7, 4)++;
    OK(halide_buffer_copy(nullptr, huge, nullptr, got));
    CHECK_VALUES(same(got, column));

    Buffer<uint8_t> narrow(2, 5);
    narrow.set_min((300 << 20) + 6, 0);
    CHECK_EQ(GROWTH(helper_launches, OK(halide_buffer_copy(nullptr, huge, nullptr, narrow))), 1);
    CHECK_VALUES(same(narrow, column));
}
