"""An unsharp mask of floats, with a separable Gaussian of nine taps."""

import halide as hl
from definition import c, func, in_strips, in_tiles, sliding, total, x, xo, y

WEIGHTS = dict(enumerate(weight / 256 for weight in (1, 8, 28, 56, 70, 56, 28, 8, 1)))


def define(image: hl.ImageParam, amount: hl.Param, target: hl.Target) -> hl.Func:
    edge = func("edge", [x, y, c], hl.BoundaryConditions.repeat_edge(image)[x, y, c])
    down = func("down", [x, y, c], total(edge[x, y + n - 4, c] * w for n, w in WEIGHTS.items()))
    blurred = total(down[x + n - 4, y, c] * w for n, w in WEIGHTS.items())
    sharp = func("sharp", [x, y, c], edge[x, y, c] + amount * (edge[x, y, c] - blurred))

    if target.has_gpu_feature():
        in_tiles(sharp).gpu_blocks(c)
        down.compute_at(sharp, xo).gpu_threads(x, y)
    else:
        lanes = target.natural_vector_size(hl.Float(32))
        sliding(down, in_strips(sharp, lanes), lanes)
    return sharp
