"""A bilateral filter of five by five floats, which is bound by arithmetic."""

import halide as hl
from definition import func, in_strips, in_tiles, sliding, x, xi, y


def define(image: hl.ImageParam, sigma: hl.Param, target: hl.Target) -> hl.Func:
    edge = func("edge", [x, y], hl.BoundaryConditions.repeat_edge(image)[x, y])
    r = hl.RDom([(-2, 5), (-2, 5)], "r")
    value = edge[x + r.x, y + r.y]
    step = (value - edge[x, y]) * (20 / sigma)
    weight = hl.fast_exp(-hl.min(step * step + hl.f32(r.x * r.x + r.y * r.y) * 0.25, 30))
    sums = func("sums", [x, y], (hl.f32(0), hl.f32(0)))
    sums[x, y] = (sums[x, y][0] + weight * value, sums[x, y][1] + weight)
    smooth = func("smooth", [x, y], sums[x, y][0] / sums[x, y][1])

    if target.has_gpu_feature():
        sums.compute_at(in_tiles(smooth, 16, 16), xi).update().unroll(r.x)
    else:
        lanes = target.natural_vector_size(hl.Float(32))
        sliding(edge, in_strips(smooth, lanes), lanes)
        sums.compute_at(smooth, x).vectorize(x).update().vectorize(x).unroll(r.x)
    return smooth
