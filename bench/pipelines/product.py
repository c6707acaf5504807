"""The product of two square matrices of floats, whose side is about a frame's height."""

import halide as hl
from catalogue import PRODUCT_TILE
from definition import func, in_tiles, x, xi, xo, y, yi, yo


def define(factors: hl.ImageParam, scale: hl.Param, target: hl.Target) -> hl.Func:
    side = factors.width() / PRODUCT_TILE * PRODUCT_TILE
    left = func("left", [x, y], factors[x, y, 0])
    right = func("right", [x, y], factors[x, y, 1])
    k = hl.RDom([(0, side)], "k")
    sums = func("sums", [x, y], hl.f32(0))
    sums[x, y] += left[k.x, y] * right[x, k.x]
    product = func("product", [x, y], scale * sums[x, y])

    product.bound(x, 0, side).bound(y, 0, side)
    column, row = hl.vars("column row")
    if target.has_gpu_feature():
        # Each thread keeps 4 by 4 sums in registers, and each block shares 16 steps of both factors.
        steps, step = hl.RVar("steps"), hl.RVar("step")
        in_tiles(product.tile(x, y, column, row, 4, 4).unroll(column).unroll(row), 16, 16)
        sums.compute_at(product, xo).store_in(hl.MemoryType.Register)
        for stage in (sums, sums.update(), left, right):
            rows = 1 if stage is right else 4
            stage.tile(x, y, column, row, 1 if stage is left else 4, rows).gpu_threads(x, y)
            stage.unroll(column).unroll(row)
        sums.update().split(k.x, steps, step, 16).reorder(column, row, step, x, y, steps)
        for stage in (left, right):
            stage.compute_at(sums, steps)
    else:
        lanes = target.natural_vector_size(hl.Float(32))
        product.tile(x, y, xo, yo, xi, yi, 4 * lanes, 4).reorder(yo, xo).parallel(xo)
        product.vectorize(xi, lanes).unroll(xi).unroll(yi)
        right.compute_at(product, xo).vectorize(x, lanes)
        sums.compute_at(product, yo).update().reorder(x, y, k.x)
        for stage in (sums, sums.update()):
            stage.vectorize(x, lanes).unroll(x).unroll(y)
    return product
