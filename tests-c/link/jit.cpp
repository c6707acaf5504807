// Halide's JIT, with a texture. HL_JIT_TARGET chooses the target.
#include "Halide.h"

#include <cstdio>

int main() {
    using namespace Halide;
    Var x, y, xi, yi;
    Func stored, doubled;
    stored(x, y) = x + 100 * y;
    doubled(x, y) = stored(x, y) * 2;
    stored.compute_root().store_in(MemoryType::GPUTexture).gpu_tile(x, y, xi, yi, 8, 8);
    doubled.gpu_tile(x, y, xi, yi, 8, 8);
    int wrong = 0;
    for (int round = 0; round < 2; round++) {
        Buffer<int> result = doubled.realize({32, 16});
        result.copy_to_host();
        result.for_each_element([&](int i, int j) { wrong += result(i, j) != 2 * (i + 100 * j); });
    }
    std::printf("%d wrong\n", wrong);
    return wrong != 0;
}
