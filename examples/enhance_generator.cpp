// A photo pipeline: auto levels from a histogram, then local contrast, sharpening and saturation.
// It is all integer arithmetic, so the GPU's result equals the CPU's exactly.
#include "Halide.h"

using namespace Halide;

namespace {

struct Enhance : Generator<Enhance> {
    Input<Buffer<uint8_t, 3>> input{"input"};
    Output<Buffer<uint8_t, 3>> output{"output"};

    void generate() {
        Var x("x"), y("y"), c("c"), xi("xi"), yi("yi");
        Func edge = BoundaryConditions::repeat_edge(input);
        Func luma("luma"), histogram("histogram"), below("below"), levels("levels");
        Func across("across"), soft("soft"), gain("gain");

        luma(x, y) = cast<uint8_t>((77 * cast<int>(edge(x, y, 0)) + 150 * cast<int>(edge(x, y, 1)) +
                                    29 * cast<int>(edge(x, y, 2))) >> 8);
        // Every fourth pixel each way is enough for the statistics.
        RDom sample(0, (input.width() + 3) / 4, 0, (input.height() + 3) / 4), bin(0, 256);
        histogram(x) = 0;
        histogram(cast<int>(luma(4 * sample.x, 4 * sample.y))) += 1;
        below(x) = sum(select(bin <= x, histogram(bin), 0));
        // Halfway between the picture as it is and a fully equalised one.
        levels(x) = (x + below(x) / max(below(255) / 255, 1)) / 2;

        RDom tap(-4, 9);
        Expr weight = 5 - abs(tap);
        across(x, y) = cast<uint16_t>(sum(cast<int>(weight) * luma(x + tap, y)));
        soft(x, y) = cast<uint8_t>(sum(cast<int>(weight) * across(x, y + tap)) / 625);
        Expr own = cast<int>(luma(x, y));
        gain(x, y) = cast<int16_t>(levels(own) + (own - soft(x, y)) - own);
        Expr colour = cast<int>(input(x, y, c)) - own;
        output(x, y, c) = saturating_cast<uint8_t>(own + gain(x, y) + colour * 5 / 4);

        for (OutputImageParam image : {OutputImageParam(input), OutputImageParam(output)}) {
            image.dim(0).set_stride(3).dim(2).set_stride(1).set_bounds(0, 3);
        }
        output.reorder(c, x, y).unroll(c);
        const bool gpu = get_target().has_gpu_feature();
        for (Func stage : {luma, across, soft, gain, Func(output)}) {
            stage.compute_root();
            if (gpu) stage.gpu_tile(x, y, xi, yi, 16, 8, TailStrategy::GuardWithIf);
        }
        for (Func table : {histogram, below, levels}) {
            table.compute_root();
            if (gpu) table.gpu_tile(x, xi, 64);
        }
        if (gpu) {
            RVar block, thread;
            histogram.update().atomic().split(sample.x, block, thread, 64).gpu_blocks(block, sample.y).gpu_threads(thread);
        }
    }
};

}  // namespace

HALIDE_REGISTER_GENERATOR(Enhance, enhance)
