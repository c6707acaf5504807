// A video filter on NV12's two planes: it smooths noise, sharpens edges, and adds colour outside the shadows.
// It is all integer arithmetic, so the GPU's result equals the CPU's exactly.
#include "Halide.h"

using namespace Halide;

namespace {

struct Restore : Generator<Restore> {
    Input<Buffer<uint8_t, 2>> luma{"luma"};
    // Its first dimension holds U and V.
    Input<Buffer<uint8_t, 3>> chroma{"chroma"};
    Output<Buffer<uint8_t, 2>> luma_out{"luma_out"};
    Output<Buffer<uint8_t, 3>> chroma_out{"chroma_out"};

    void generate() {
        Var x("x"), y("y"), c("c"), xi("xi"), yi("yi");
        Func edge = BoundaryConditions::repeat_edge(luma), across("across"), soft("soft");

        across(x, y) = cast<int16_t>(edge(x - 1, y)) + 2 * cast<int16_t>(edge(x, y)) + edge(x + 1, y);
        soft(x, y) = (across(x, y - 1) + 2 * across(x, y) + across(x, y + 1) + 8) / 16;
        // Small detail is noise, and what lies beyond it is doubled.
        Expr detail = edge(x, y) - soft(x, y);
        luma_out(x, y) = saturating_cast<uint8_t>(soft(x, y) + 2 * (detail - clamp(detail, -2, 2)));

        Expr saturation = min(cast<int16_t>(edge(2 * x, 2 * y)), 80);
        chroma_out(c, x, y) = saturating_cast<uint8_t>(128 + (cast<int16_t>(chroma(c, x, y)) - 128) * saturation / 64);

        for (OutputImageParam plane : {OutputImageParam(chroma), OutputImageParam(chroma_out)}) {
            plane.dim(0).set_bounds(0, 2).dim(1).set_stride(2);
        }
        chroma_out.unroll(c);
        if (get_target().has_gpu_feature()) {
            for (Func plane : {Func(luma_out), Func(chroma_out)}) plane.gpu_tile(x, y, xi, yi, 32, 8, TailStrategy::GuardWithIf);
        }
    }
};

}  // namespace

HALIDE_REGISTER_GENERATOR(Restore, restore)
