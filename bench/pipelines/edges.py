"""Thin edges of an 8-bit image: a blur, Sobel's gradients and their ridges, three stencils deep."""

import halide as hl
from definition import func, in_strips, in_tiles, sliding, x, xo, y


def define(image: hl.ImageParam, threshold: hl.Param, target: hl.Target) -> hl.Func:
    def down(f: hl.Func, column: hl.Expr) -> hl.Expr:
        return f[column, y - 1] + 2 * f[column, y] + f[column, y + 1]

    def across(f: hl.Func, row: hl.Expr) -> hl.Expr:
        return f[x - 1, row] + 2 * f[x, row] + f[x + 1, row]

    wide = func("wide", [x, y], hl.i16(hl.BoundaryConditions.repeat_edge(image)[x, y]))
    soft = func("soft", [x, y], down(wide, x - 1) + 2 * down(wide, x) + down(wide, x + 1) >> 4)
    dx = hl.absd(down(soft, x + 1), down(soft, x - 1))
    dy = hl.absd(across(soft, y + 1), across(soft, y - 1))
    # The lowest bit holds the direction.
    slope = func("slope", [x, y], 2 * (dx + dy) + hl.u16(dx > dy))
    own = slope[x, y]
    sides = hl.max(slope[x - 1, y], slope[x + 1, y]), hl.max(slope[x, y - 1], slope[x, y + 1])
    rival = hl.max(hl.select(own % 2 == 1, *sides), hl.u16(threshold * 40))
    edges = func("edges", [x, y], hl.select(own >= rival, hl.u8_sat(own), hl.u8(0)))

    if target.has_gpu_feature():
        in_tiles(edges, 28, 12)
        for stage in (soft, slope):
            stage.compute_at(edges, xo).gpu_threads(x, y)
    else:
        lanes = target.natural_vector_size(hl.Int(16))
        in_strips(edges, lanes, 64)
        for stage in (wide, soft, slope):
            sliding(stage, edges, lanes)
    return edges
