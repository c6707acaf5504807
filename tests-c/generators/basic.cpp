// Pipelines that every supported version of Halide can compile.
#include "Halide.h"

using namespace Halide;

namespace {

Var x("x"), y("y"), xi("xi"), yi("yi");

void tile(Func f, const Target &target) {
    f.compute_root();
    if (target.has_gpu_feature()) f.gpu_tile(x, y, xi, yi, 16, 8, TailStrategy::GuardWithIf);
}

// Sixteen kernels with fifteen intermediates.
struct Chain : Generator<Chain> {
    Input<Buffer<uint16_t>> input{"input", 2};
    Input<uint16_t> step{"step"};
    Output<Buffer<uint16_t>> output{"output", 2};

    void generate() {
        Func last = input;
        for (int stage = 0; stage < 15; stage++) {
            Func next;
            next(x, y) = last(x, y) * 3 + step + stage;
            tile(next, get_target());
            last = next;
        }
        output(x, y) = last(x, y) ^ step;
        tile(output, get_target());
    }
};

// One scalar kernel that takes any strides.
struct Brighten : Generator<Brighten> {
    Input<Buffer<uint8_t>> input{"input", 2};
    Input<uint8_t> amount{"amount"};
    Output<Buffer<uint8_t>> output{"output", 2};

    void generate() {
        output(x, y) = input(x, y) + amount;
        input.dim(0).set_stride(Expr());
        output.dim(0).set_stride(Expr());
        tile(output, get_target());
    }
};

// A kernel that casts both of its pointers to float4.
struct Scale : Generator<Scale> {
    Input<Buffer<float>> input{"input", 1};
    Output<Buffer<float>> output{"output", 1};

    void generate() {
        output(x) = input(x) * 2;
        input.dim(0).set_min(0);
        output.dim(0).set_min(0);
        if (get_target().has_gpu_feature()) {
            Var lane;
            output.split(x, x, lane, 4, TailStrategy::RoundUp).vectorize(lane);
            output.gpu_tile(x, xi, 8, TailStrategy::RoundUp);
        }
    }
};

// Two kernels and an embedded table.
struct Lookup : Generator<Lookup> {
    Input<Buffer<uint8_t>> input{"input", 2};
    Output<Buffer<uint8_t>> output{"output", 2};

    void generate() {
        Buffer<uint8_t> table(256, "table");
        for (int i = 0; i < 256; i++) table(i) = static_cast<uint8_t>(i * i + 7);
        Func mapped;
        mapped(x, y) = table(input(x, y));
        output(x, y) = mapped(x, y) + 1;
        input.dim(0).set_stride(Expr());
        output.dim(0).set_stride(Expr());
        tile(mapped, get_target());
        tile(output, get_target());
    }
};

}  // namespace

HALIDE_REGISTER_GENERATOR(Chain, chain)
HALIDE_REGISTER_GENERATOR(Brighten, brighten)
HALIDE_REGISTER_GENERATOR(Scale, scale)
HALIDE_REGISTER_GENERATOR(Lookup, lookup)
