"""Motion search: the best of 81 shifts for each block of 8 by 8, by absolute differences."""

import halide as hl
from catalogue import MOTION_BLOCK as BLOCK
from definition import GUARD, c, func, in_strips, total, x, xi, y, yi

SHIFTS = 9


def define(frames: hl.ImageParam, penalty: hl.Param, target: hl.Target) -> hl.Func:
    edge = hl.BoundaryConditions.repeat_edge(frames)
    before, now = func("before", [x, y], edge[x, y, 0]), func("now", [x, y], edge[x, y, 1])
    dx, dy = c % SHIFTS - SHIFTS // 2, c / SHIFTS - SHIFTS // 2
    rows = [y * BLOCK + row for row in range(BLOCK)]
    differences = (hl.u16(hl.absd(now[x, v], before[x + dx, v + dy])) for v in rows)
    columns = func("columns", [x, y, c], total(differences))
    column = hl.RDom([(0, BLOCK)], "column")
    cost = func("cost", [x, y, c], hl.u32(penalty * hl.f32(dx * dx + dy * dy)))
    cost[x, y, c] += hl.u32(columns[x * BLOCK + column.x, y, c])
    shift = hl.RDom([(0, SHIFTS * SHIFTS)], "shift")
    # The cost is above the shift's number, so that the least of them holds both.
    least = func("least", [x, y], hl.u32(1 << 30))
    least[x, y] = hl.min(least[x, y], cost[x, y, shift.x] * 256 + hl.u32(shift.x))
    motion = func("motion", [x, y], hl.u8(least[x, y]))

    if target.has_gpu_feature():
        motion.gpu_tile(x, y, xi, yi, 16, 4, GUARD)
        least.compute_at(motion, xi)
    else:
        lanes = 16
        in_strips(motion, lanes, 4)
        for stage in (before, now):
            stage.compute_at(motion, yi).vectorize(x, 64)
        least.compute_at(motion, x).vectorize(x).update().reorder(x, shift.x).vectorize(x)
        cost.compute_at(least, shift.x).vectorize(x)
        cost.update().atomic().vectorize(column.x).vectorize(x)
        columns.compute_at(least, shift.x).vectorize(x, 64)
    return motion
