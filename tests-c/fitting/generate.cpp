// Writes pipelines that do not fit a small device into the current folder, each for the GPU and for
// the CPU, and Halide's runtime. It builds with Halide 14, 19 and 21.
#include "Halide.h"

using namespace Halide;

namespace {

// Every pipeline is `int NAME(input, n, output)`, on images of 32-bit integers.
struct Case {
    ImageParam input{Int(32), 2, "input"};
    Param<int> n{"n"};
    Func in = BoundaryConditions::repeat_edge(input);
    Func f{"f"};
    Var x{"x"}, y{"y"}, xo{"xo"}, yo{"yo"}, xi{"xi"}, yi{"yi"}, zi{"zi"};
    bool gpu = false;

    void tile(int width, int height) {
        f.gpu_tile(x, y, xo, yo, xi, yi, width, height, TailStrategy::GuardWithIf);
    }

    // Groups of 1,024 items that share nothing.
    void tiles() {
        f(x, y) = in(x, y) * 3 + x - y * n;
        if (gpu) tile(32, 32);
    }

    // Groups of 11x7x13, which no number of parts divides evenly. An item that ran twice would show.
    void odd_sides() {
        f(x, y) = in(x, y);
        f(x, y) += x + y * 1000;
        if (!gpu) return;
        tile(8, 8);
        const TailStrategy guard = TailStrategy::GuardWithIf;
        f.update().tile(x, y, xo, yo, xi, yi, 11, 7 * 13, guard).split(yi, zi, yi, 7);
        f.update().gpu_blocks(xo, yo).gpu_threads(xi, yi, zi);
    }

    // Two stages in shared memory, in groups of 33x31.
    void apron() {
        Func rows("rows"), columns("columns");
        rows(x, y) = in(x - 1, y) + 2 * in(x + 1, y);
        columns(x, y) = rows(x, y - 1) - rows(x, y + 1);
        f(x, y) = columns(x - 1, y) + 3 * columns(x + 1, y);
        if (!gpu) return;
        tile(31, 29);
        rows.compute_at(f, xo).gpu_threads(x, y);
        columns.compute_at(f, xo).gpu_threads(x, y);
    }

    // A matrix product in groups of 18x15. Each item's vector of sums lives across the barriers of a
    // loop whose length is an argument.
    void product() {
        RDom r(0, n * 4);
        Func sum("sum"), left("left");
        left(x, y) = in(x, y) % 100;
        sum(x, y) += left(r, y) * (in(x, r) % 100);
        f(x, y) = sum(x, y);
        if (!gpu) return;
        Var lane("lane");
        RVar ro("ro"), ri("ri");
        f.tile(x, y, xo, yo, xi, yi, 72, 15).split(xi, xi, lane, 4).vectorize(lane);
        f.gpu_blocks(xo, yo).gpu_threads(xi, yi);
        sum.compute_at(f, xo).store_in(MemoryType::Register);
        sum.split(x, x, lane, 4, TailStrategy::RoundUp).vectorize(lane).gpu_threads(x, y);
        sum.update().split(x, x, lane, 4, TailStrategy::RoundUp).split(r.x, ro, ri, 4);
        sum.update().reorder(lane, ri, x, y, ro).vectorize(lane).gpu_threads(x, y);
        left.compute_at(sum, ro).gpu_threads(x, y);
    }

    // Atomics in shared memory, then in global memory, in groups of 600.
    void histogram() {
        RDom r(0, 600), rows(0, 8, 0, 75);
        Func bins("bins");
        bins(x, y) = 0;
        bins(clamp(in(r, y) % 16, 0, 15), y) += 1;
        Func counted("counted");
        counted(x, y) = bins(x, y);
        f(x, y) = counted(x % 16, y);
        f(0, y) += in(rows.x, y + rows.y);
        if (!gpu) return;
        counted.compute_root().bound(x, 0, 16).gpu_blocks(y).gpu_threads(x);
        bins.compute_at(counted, y).store_in(MemoryType::GPUShared).gpu_threads(x);
        bins.update().atomic().gpu_threads(r.x);
        tile(8, 8);
        f.update().atomic().gpu_blocks(y).gpu_threads(rows.x, rows.y);
    }

    // A group as wide as the image, which reverses its row through shared memory.
    void whole_rows() {
        Func row("row");
        row(x, y) = in(x, y) + n;
        f(x, y) = row(input.width() - 1 - x, y);
        if (!gpu) return;
        f.gpu_blocks(y).gpu_threads(x);
        row.compute_at(f, y).store_in(MemoryType::GPUShared).gpu_threads(x);
    }

    // With a negative `n`, one update has a negative count of groups, and the other of items.
    void empty_loops() {
        RDom r(0, n);
        RVar ro("ro"), ri("ri");
        f(x, y) = in(x, y);
        f(clamp(r, 0, 31), y) += 2;
        f(clamp(r, 0, 31), y) += 3;
        if (!gpu) return;
        tile(8, 8);
        f.update(0).allow_race_conditions().gpu_tile(r.x, ro, ri, 16);
        f.update(1).allow_race_conditions().gpu_blocks(y).gpu_threads(r.x);
    }

    // One kernel with doubles, for n = 1, and one without, in groups of 1,024.
    void precision() {
        const Expr precise = cast<int>(cast<double>(in(x, y)) * Expr(1000.25));
        f(x, y) = select(n == 1, precise, in(x, y) * 1000);
        if (!gpu) return;
        tile(32, 32);
        f.specialize(n == 1);
    }

    // Needs a repair as well as a split.
    void float_mod() {
        f(x, y) = cast<int>(cast<float>(in(x, y) - 30000) % 67);
        if (gpu) tile(32, 32);
    }

    // Halide's cache keeps the stage's device handle, and the pipeline frees it.
    void memoized() {
        Func stage("stage");
        stage(x, y) = x + y * n;
        f(x, y) = stage(x, y) + in(x, y);
        if (!gpu) return;
        tile(8, 8);
        stage.compute_root().memoize().gpu_tile(x, y, xi, yi, 8, 8);
    }
};

}  // namespace

int main() try {
    const Target cpu("x86-64-linux-no_runtime");
    const Target gpu("x86-64-linux-no_runtime-opencl");
    const std::pair<std::string, void (Case::*)()> cases[] = {
#define PIPELINE(name) {#name, &Case::name},
#include "pipelines.def"
    };
    for (const auto &[name, define] : cases) {
        for (const bool on_gpu : {true, false}) {
            Case made;
            made.gpu = on_gpu;
            (made.*define)();
            Target target = on_gpu ? gpu : cpu;
            if (on_gpu && name == "precision") target.set_feature(Target::CLDoubles);
            const std::string function = on_gpu ? name : name + "_cpu";
            made.f.compile_to_object(function + ".o", {made.input, made.n}, function, target);
        }
    }
    compile_standalone_runtime("runtime.o", gpu.without_feature(Target::NoRuntime));
} catch (const Halide::Error &error) {
    std::cerr << error.what();
    return 1;
}
