// The benchmark's pipelines, on 16-bit images in 16x8 tiles. All are exact integer arithmetic.
#include "Halide.h"

using namespace Halide;

namespace {

Var x("x"), y("y"), xi("xi"), yi("yi");

Func stage(const Expr &value, const Target &target) {
    Func f;
    f(x, y) = cast<uint16_t>(value);
    f.compute_root();
    if (target.has_gpu_feature()) f.gpu_tile(x, y, xi, yi, 16, 8, TailStrategy::GuardWithIf);
    return f;
}

Expr wide(const Expr &value) { return cast<int>(value); }

struct Pointwise : Generator<Pointwise> {
    GeneratorParam<int> kernels{"kernels", 1};
    Input<Buffer<uint16_t, 2>> input{"input"};
    Output<Buffer<uint16_t, 2>> output{"output"};

    void generate() {
        Func last = input;
        for (int i = 0; i < kernels; i++) last = stage(last(x, y) * 3 + i, get_target());
        output = last;
    }
};

struct BoxBlur : Generator<BoxBlur> {
    Input<Buffer<uint16_t, 2>> input{"input"};
    Output<Buffer<uint16_t, 2>> output{"output"};

    void generate() {
        Func edge = BoundaryConditions::repeat_edge(input);
        Expr total = 0;
        for (int i = 0; i < 9; i++) total += edge(x + i % 3 - 1, y + i / 3 - 1);
        output = stage(total / 9, get_target());
    }
};

// Boosts the detail of each level of a Laplacian pyramid.
struct Pyramid : Generator<Pyramid> {
    Input<Buffer<uint16_t, 2>> input{"input"};
    Output<Buffer<uint16_t, 2>> output{"output"};

    static Expr enlarged(Func f) {
        Expr u = x / 2, v = y / 2, du = 2 * (x % 2) - 1, dv = 2 * (y % 2) - 1;
        return (9 * wide(f(u, v)) + 3 * wide(f(u + du, v)) + 3 * wide(f(u, v + dv)) + f(u + du, v + dv)) / 16;
    }

    void generate() {
        std::vector<Func> levels{BoundaryConditions::repeat_edge(input)};
        for (int level = 0; level < 5; level++) {
            Func fine = levels.back();
            Func rows = stage((wide(fine(2 * x - 1, y)) + 2 * wide(fine(2 * x, y)) + fine(2 * x + 1, y)) / 4, get_target());
            levels.push_back(stage((wide(rows(x, 2 * y - 1)) + 2 * wide(rows(x, 2 * y)) + rows(x, 2 * y + 1)) / 4, get_target()));
        }
        Func built = levels.back();
        for (int level = 4; level >= 0; level--) {
            Expr detail = levels[level](x, y) - enlarged(levels[level + 1]);
            built = stage(clamp(enlarged(built) + detail * 3 / 2, 0, 65535), get_target());
        }
        output = built;
    }
};

// From a Bayer mosaic: hot pixels, demosaicing, a colour matrix, a tone curve and sharpened luma.
struct Camera : Generator<Camera> {
    Input<Buffer<uint16_t, 2>> input{"input"};
    Output<Buffer<uint16_t, 2>> output{"output"};

    void generate() {
        const Target target = get_target();
        Func raw = BoundaryConditions::mirror_interior(input);
        Func clean = stage(min(raw(x, y), max(raw(x - 2, y), raw(x + 2, y), raw(x, y - 2), raw(x, y + 2))), target);
        Expr across = (wide(clean(x - 1, y)) + clean(x + 1, y)) / 2, down = (wide(clean(x, y - 1)) + clean(x, y + 1)) / 2;
        Expr corners = (wide(clean(x - 1, y - 1)) + clean(x + 1, y - 1) + clean(x - 1, y + 1) + clean(x + 1, y + 1)) / 4;
        const auto at_site = [&](int parity) {
            Expr column = x % 2 == parity, row = y % 2 == parity;
            return stage(select(column && row, wide(clean(x, y)), row, across, column, down, corners), target);
        };
        Func red = at_site(0), blue = at_site(1);
        Func green = stage(select((x + y) % 2 == 1, wide(clean(x, y)), (across + down) / 2), target);

        Buffer<uint16_t> curve(1024, "curve");
        for (int i = 0; i < 1024; i++) curve(i) = static_cast<uint16_t>(65535 * std::sqrt(i / 1023.0));
        const auto toned = [&](int r, int g, int b) {
            Expr mixed = r * wide(red(x, y)) + g * wide(green(x, y)) + b * wide(blue(x, y));
            return wide(curve(clamp(mixed >> 14, 0, 1023)));
        };
        Func luma = stage((77 * toned(400, -100, -44) + 150 * toned(-60, 380, -64) + 29 * toned(10, -130, 376)) >> 8, target);
        Expr around = wide(luma(x - 1, y)) + luma(x + 1, y) + luma(x, y - 1) + luma(x, y + 1);
        output = stage(clamp(2 * wide(luma(x, y)) - around / 4, 0, 65535), target);
    }
};

// Histogram equalisation.
struct Equalise : Generator<Equalise> {
    Input<Buffer<uint16_t, 2>> input{"input"};
    Output<Buffer<uint16_t, 2>> output{"output"};

    void generate() {
        Func histogram, below;
        RDom pixel(0, input.width(), 0, input.height()), bin(0, 256);
        histogram(x) = 0;
        histogram(wide(input(pixel.x, pixel.y) >> 8)) += 1;
        below(x) = sum(select(bin <= x, histogram(bin), 0));
        output = stage(below(wide(input(x, y) >> 8)) / (input.width() * input.height() / 65535 + 1), get_target());
        histogram.compute_root();
        below.compute_root();
        if (get_target().has_gpu_feature()) {
            RVar block, thread;
            histogram.gpu_tile(x, xi, 64);
            histogram.update().atomic().split(pixel.x, block, thread, 128).gpu_blocks(block, pixel.y).gpu_threads(thread);
            below.gpu_tile(x, xi, 64);
        }
    }
};

}  // namespace

HALIDE_REGISTER_GENERATOR(Pointwise, pointwise)
HALIDE_REGISTER_GENERATOR(BoxBlur, box_blur)
HALIDE_REGISTER_GENERATOR(Pyramid, pyramid)
HALIDE_REGISTER_GENERATOR(Camera, camera)
HALIDE_REGISTER_GENERATOR(Equalise, equalise)
