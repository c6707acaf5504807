"""Equalises an 8-bit image: a histogram of each strip, their running sum, and a look-up."""

import halide as hl
from definition import func, in_strips, in_tiles, x, xi, y

ROWS = 8


def define(image: hl.ImageParam, amount: hl.Param, target: hl.Target) -> hl.Func:
    pixel = hl.RDom([(0, image.width()), (0, ROWS)], "pixel")
    counts = func("counts", [x, y], 0)
    counts[image[pixel.x, y * ROWS + pixel.y], y] += 1
    strips = func("strips", [x, y], counts[x, y])
    strip = hl.RDom([(0, image.height() / ROWS)], "strip")
    bins = func("bins", [x], hl.sum(strips[x, strip.x]))
    level = hl.RDom([(0, 256)], "level")
    darker = hl.sum(hl.select(level.x <= x, bins[level.x], 0))
    even = hl.f32(darker) * 255 / hl.f32(image.width() * image.height())
    curve = func("curve", [x], hl.u8_sat(hl.lerp(hl.f32(x), even, amount)))
    equalised = func("equalised", [x, y], curve[image[x, y]])

    for stage in (strips, bins, curve):
        stage.compute_root().bound(x, 0, 256)
    counts.compute_at(strips, y)
    if target.has_gpu_feature():
        outer, inner = hl.RVar("outer"), hl.RVar("inner")
        strips.gpu_blocks(y).gpu_threads(x)
        counts.gpu_threads(x).update().atomic().split(pixel.x, outer, inner, 256)
        counts.update().reorder(outer, pixel.y, inner).gpu_threads(inner)
        for stage in (bins, curve):
            stage.gpu_tile(x, xi, 64)
        in_tiles(equalised)
    else:
        lanes = target.natural_vector_size(hl.Int(32))
        for stage in (strips.parallel(y, 8), counts, bins, curve):
            stage.vectorize(x, lanes)
        counts.update().unroll(pixel.x, 4)
        in_strips(equalised, lanes)
    return equalised
