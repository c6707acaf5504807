"""A threshold at the local mean, from running sums down the columns and then along the rows."""

import halide as hl
from definition import GUARD, func, in_tiles, x, xi, xo, y, yi, yo

RADIUS = 12


def define(image: hl.ImageParam, bias: hl.Param, target: hl.Target) -> hl.Func:
    width, height = image.width(), image.height()
    row, column = hl.RDom([(1, height - 1)], "row"), hl.RDom([(1, width - 1)], "column")
    down = func("down", [x, y], hl.undef(hl.Int(32)))
    down[x, 0] = 0
    down[x, row.x] = down[x, row.x - 1] + image[x, row.x]
    top, bottom = hl.max(y - RADIUS, 0), hl.min(y + RADIUS, height - 1)
    along = func("along", [x, y], hl.undef(hl.Int(32)))
    along[0, y] = 0
    along[column.x, y] = along[column.x - 1, y] + down[column.x, bottom] - down[column.x, top]
    left, right = hl.max(hl.likely(x - RADIUS), 0), hl.min(hl.likely(x + RADIUS), width - 1)
    scaled = (image[x, y] + hl.i32(bias * 4)) * (right - left) * (bottom - top)
    is_light = scaled > along[right, y] - along[left, y]
    mask = func("mask", [x, y], hl.select(is_light, hl.u8(255), hl.u8(0)))

    down.compute_root()
    if target.has_gpu_feature():
        for n in range(2):
            down.update(n).gpu_tile(x, xi, 64, GUARD)
            along.compute_root().update(n).gpu_tile(y, yi, 32, GUARD)
        in_tiles(mask)
    else:
        lanes = target.natural_vector_size(hl.Int(32))
        for n in range(2):
            down.update(n).split(x, xo, xi, 20 * lanes, GUARD).vectorize(xi, lanes).parallel(xo)
        down.update(1).reorder(xi, row.x)
        mask.split(y, yo, yi, 16).parallel(yo).vectorize(x, lanes)
        along.compute_at(mask, yi)
    return mask
