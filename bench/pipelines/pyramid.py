"""Local contrast: each band of a Laplacian pyramid of floats is compressed, and they are summed."""

import halide as hl
from definition import GUARD, func, in_strips, total, x, xi, y, yi

LEVELS = 4
TAPS = {-1: 1 / 8, 0: 3 / 8, 1: 3 / 8, 2: 1 / 8}


def enlarged(f: hl.Func) -> hl.Expr:
    def across(row: hl.Expr) -> hl.Expr:
        return hl.lerp(f[(x - 1) / 2, row], f[(x + 1) / 2, row], 0.75 - 0.5 * hl.f32(x % 2))

    return hl.lerp(across((y - 1) / 2), across((y + 1) / 2), 0.75 - 0.5 * hl.f32(y % 2))


def define(image: hl.ImageParam, gain: hl.Param, target: hl.Target) -> hl.Func:
    levels, halves, sums = [hl.BoundaryConditions.repeat_edge(image)], [], []
    for n in range(LEVELS):
        rows = total(levels[-1][x, 2 * y + dy] * w for dy, w in TAPS.items())
        halves.append(func(f"half{n}", [x, y], rows))
        columns = total(halves[-1][2 * x + dx, y] * w for dx, w in TAPS.items())
        levels.append(func(f"level{n + 1}", [x, y], columns))
    result = levels[-1]
    for n in reversed(range(LEVELS)):
        band = levels[n][x, y] - enlarged(levels[n + 1])
        boosted = band + gain * hl.clamp(band, -1 / 16, 1 / 16)
        result = func(f"contrast{n}", [x, y], enlarged(result) + boosted)
        sums.append(result)

    lanes = target.natural_vector_size(hl.Float(32))
    for stage in levels[1:] + sums:
        stage.compute_root()
        if target.has_gpu_feature():
            stage.gpu_tile(x, y, xi, yi, 16, 16, GUARD)
        else:
            in_strips(stage.align_bounds(x, 2), 2 * lanes, 16)
    if not target.has_gpu_feature():
        for half, level in zip(halves, levels[1:], strict=True):
            half.compute_at(level, yi).vectorize(x, lanes)
    return result
