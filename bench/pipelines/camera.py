"""A raw frame to RGB: hot pixels, a gradient-corrected demosaic, a colour matrix and a curve."""

import halide as hl
from definition import c, func, in_tiles, total, x, xi, xo, y, yi, yo

MATRIX = [[410, -120, -34], [-70, 380, -54], [8, -150, 398]]
CROSS = [(-1, 0), (1, 0), (0, -1), (0, 1)]


def demosaic(raw: hl.Func) -> list[hl.Expr]:
    """Red, green and blue at x and y, where red is at even and blue at odd places."""

    def ring(offsets: list[tuple[int, int]], reach: int = 1) -> hl.Expr:
        return total(raw[x + reach * dx, y + reach * dy] for dx, dy in offsets)

    own, corners = raw[x, y], ring([(-1, -1), (1, -1), (-1, 1), (1, 1)])
    green = 2 * ring(CROSS) + 4 * own - ring(CROSS, 2) >> 3
    opposite = 4 * corners + 12 * own - 3 * ring(CROSS, 2) >> 4
    beside, above = (2 * ring(two) + 2 * own - ring(two, 2) >> 2 for two in (CROSS[:2], CROSS[2:]))
    sites = [
        [own, beside, above, opposite],
        [green, own, own, green],
        [opposite, above, beside, own],
    ]
    return [
        hl.select(y % 2 == 0, hl.select(x % 2 == 0, a, b), hl.select(x % 2 == 0, d, e))
        for a, b, d, e in sites
    ]


def define(sensor: hl.ImageParam, gamma: hl.Param, target: hl.Target) -> hl.Func:
    edge = hl.BoundaryConditions.repeat_edge(sensor)
    level = func("level", [x, y], hl.i16(edge[x, y] >> 6))
    brightest = hl.max(*(level[x + 2 * dx, y + 2 * dy] for dx, dy in CROSS))
    cleaned = func("cleaned", [x, y], hl.min(level[x, y], brightest))
    colour = func("colour", [x, y, c], hl.mux(c, demosaic(cleaned)))
    mixed = [total(hl.i32(colour[x, y, n]) * row[n] for n in range(3)) >> 8 for row in MATRIX]
    curve = func("curve", [x], hl.u8(255 * hl.pow(hl.f32(x) / 1023, gamma * 5 / 11)))
    rgb = func("rgb", [x, y, c], curve[hl.clamp(hl.mux(c, mixed), 0, 1023)])

    rgb.bound(x, 0, sensor.width() / 2 * 2).bound(y, 0, sensor.height() / 2 * 2).bound(c, 0, 3)
    rgb.reorder(c, x, y).unroll(c)
    curve.compute_root()
    if target.has_gpu_feature():
        column, row = hl.vars("column row")
        in_tiles(rgb.tile(x, y, column, row, 2, 2).unroll(column).unroll(row), 16, 8)
        cleaned.compute_at(rgb, xo).tile(x, y, column, row, 2, 2).gpu_threads(x, y)
        cleaned.unroll(column).unroll(row)
        curve.gpu_tile(x, xi, 64)
    else:
        lanes, row = target.natural_vector_size(hl.Int(16)), hl.Var("row")
        rgb.split(y, y, row, 2).unroll(row).split(y, yo, yi, 16).parallel(yo)
        rgb.split(x, xo, xi, 2 * lanes).vectorize(xi)
        colour.compute_at(rgb, xo).reorder(c, x, y).unroll(c).vectorize(x)
        for stage in (level, cleaned):
            stage.store_at(rgb, yo).compute_at(rgb, yi).vectorize(x, lanes)
    return rgb
