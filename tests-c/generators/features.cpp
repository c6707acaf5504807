// One pipeline for each thing that Halide can ask of a GPU runtime.
#include "Halide.h"

using namespace Halide;

namespace {

Var x("x"), y("y"), z("z"), xi("xi"), yi("yi");

void line(Func f, const Target &target) {
    f.compute_root();
    if (target.has_gpu_feature()) f.gpu_tile(x, xi, 16, TailStrategy::GuardWithIf);
}

struct Blur : Generator<Blur> {
    Input<Buffer<uint16_t, 2>> input{"input"};
    Output<Buffer<uint16_t, 2>> output{"output"};

    void generate() {
        Func edge = BoundaryConditions::repeat_edge(input), rows;
        rows(x, y) = edge(x - 1, y) / 4 + edge(x, y) / 2 + edge(x + 1, y) / 4;
        output(x, y) = rows(x, y - 1) / 4 + rows(x, y) / 2 + rows(x, y + 1) / 4;
        if (get_target().has_gpu_feature()) {
            output.gpu_tile(x, y, xi, yi, 16, 8);
            rows.compute_at(output, x).store_in(MemoryType::GPUShared).gpu_threads(x, y);
        }
    }
};

// Every type that all devices have, as a scalar argument and as a buffer's elements.
struct Scalars : Generator<Scalars> {
    Input<bool> flag{"flag"};
    Input<int8_t> i8{"i8"};
    Input<uint8_t> u8{"u8"};
    Input<int16_t> i16{"i16"};
    Input<uint16_t> u16{"u16"};
    Input<int32_t> i32{"i32"};
    Input<uint32_t> u32{"u32"};
    Input<int64_t> i64{"i64"};
    Input<uint64_t> u64{"u64"};
    Input<float> f32{"f32"};
    Output<Buffer<int64_t, 1>> output{"output"};

    void generate() {
        Func chosen;
        chosen(x) = (x % 3 == 0) != flag;
        line(chosen, get_target());
        Expr sum = cast<int64_t>(chosen(x));
        for (const Expr &scalar : std::vector<Expr>{i8, u8, i16, u16, i32, u32, i64, u64, f32}) {
            Func typed;
            typed(x) = scalar + cast(scalar.type(), x % 20);
            line(typed, get_target());
            sum = sum * 3 + cast<int64_t>(typed(x));
        }
        output(x) = sum;
        line(output, get_target());
    }
};

// For the types that only some devices have.
struct Offset : Generator<Offset> {
    Input<Buffer<void, 1>> input{"input"};
    Input<Expr> amount{"amount"};
    Output<Buffer<void, 1>> output{"output"};

    void generate() {
        output(x) = input(x) + amount;
        line(output, get_target());
    }
};

struct Histogram : Generator<Histogram> {
    Input<Buffer<uint8_t, 2>> input{"input"};
    Output<Buffer<int32_t, 1>> output{"output"};

    void generate() {
        RDom r(0, input.width(), 0, input.height());
        output(x) = 0;
        output(cast<int>(input(r.x, r.y))) += 1;
        line(output, get_target());
        if (get_target().has_gpu_feature()) {
            RVar block, thread;
            output.update().atomic().split(r.x, block, thread, 16).gpu_blocks(block, r.y).gpu_threads(thread);
        }
    }
};

// Stages that change sides, inside a loop that refills the same buffers with no sync.
struct Alternate : Generator<Alternate> {
    GeneratorParam<bool> threaded{"threaded", false}, ahead{"ahead", false};
    Input<Buffer<uint8_t, 2>> input{"input"};
    Output<Buffer<uint8_t, 2>> output{"output"};

    void generate() {
        Func first, second, third, fourth;
        first(x, y) = input(x, y) + 1;
        second(x, y) = first(x, y) * 3;
        third(x, y) = second(x, y) ^ 85;
        fourth(x, y) = third(x, y) + second(x, y);
        output(x, y) = fourth(x, y) - 9;
        if (!get_target().has_gpu_feature()) return;
        Var strip;
        output.split(y, strip, y, 8);
        Func fetched = fourth.in();
        fetched.compute_at(output, strip).copy_to_host();
        for (Func stage : {first, second, third, fourth}) stage.compute_at(fetched, Var::outermost());
        for (Func stage : {second, fourth}) stage.gpu_tile(x, y, xi, yi, 16, 8);
        if (threaded) output.parallel(strip);
        if (ahead) fetched.store_root().async();
    }
};

// Kernels in a loop on the host. With `prefixed`, another kernel runs before that loop.
struct HostLoop : Generator<HostLoop> {
    GeneratorParam<bool> prefixed{"prefixed", false};
    Input<Buffer<uint8_t, 2>> input{"input"};
    Output<Buffer<uint8_t, 2>> output{"output"};

    void generate() {
        Func before, inside;
        before(x, y) = input(x, y) + 1;
        inside(x, y) = before(x, y) * 3;
        output(x, y) = inside(x, y) ^ 85;
        if (!get_target().has_gpu_feature()) return;
        Var strip;
        output.split(y, strip, y, 8).gpu_tile(x, y, xi, yi, 16, 8);
        inside.compute_at(output, strip).gpu_tile(x, y, xi, yi, 16, 8);
        if (prefixed) before.compute_root().gpu_tile(x, y, xi, yi, 16, 8);
    }
};

// An input texture, and an intermediate one of each type that all devices have.
struct Textures : Generator<Textures> {
    Input<Buffer<uint8_t>> input{"input"};
    Output<Buffer<int32_t>> output{"output"};

    void generate() {
        std::vector<Var> at{x, y, z};
        at.resize(input.dimensions());
        const bool gpu = get_target().has_gpu_feature();
        Expr sum = 0;
        for (Type type : {Int(8), UInt(8), Int(16), UInt(16), Int(32), UInt(32), Float(32)}) {
            Func stored;
            stored(at) = cast(type, cast<int>(input(at)) * (type.bits() > 8 ? 100 : 1) / 2);
            line(stored, get_target());
            if (gpu) stored.store_in(MemoryType::GPUTexture);
            sum = sum * 2 + cast<int>(stored(at));
        }
        output(at) = sum;
        line(output, get_target());
        if (gpu) input.store_in(MemoryType::GPUTexture);
    }
};

}  // namespace

HALIDE_REGISTER_GENERATOR(Blur, blur)
HALIDE_REGISTER_GENERATOR(Scalars, scalars)
HALIDE_REGISTER_GENERATOR(Offset, offset)
HALIDE_REGISTER_GENERATOR(Histogram, histogram)
HALIDE_REGISTER_GENERATOR(Alternate, alternate)
HALIDE_REGISTER_GENERATOR(HostLoop, host_loop)
HALIDE_REGISTER_GENERATOR(Textures, textures)
