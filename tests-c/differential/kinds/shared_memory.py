"""Schedules that need more shared memory than Intel's GPUs have, which is 64 or 128 KiB."""

import halide as hl

from .cases import Owed, block, c, case, func, in_tiles, lane, noise, parameter, result, x, y

SLOWER = Owed.SLOWER_VALUES


def filled_by_the_block(stage, output):
    return stage.compute_at(output, block).split(x, x, lane, 16).gpu_threads(lane)


@case([256, 144], owed=SLOWER)
def mirrored_edge(gpu):
    """A mirror may read any pixel, so each block holds the whole image."""
    doubled = func("doubled", (x, y), noise("float32", [256, 144])[x, y] * 2)
    edge = hl.BoundaryConditions.mirror_interior(doubled, [(0, 256), (0, 144)])
    output = func("result", (x, y), edge[x - 1, y] + edge[x + 1, y + 1] + edge[x, y - 1])
    if gpu:
        doubled.compute_at(in_tiles(output, 32, 8), block)
        doubled.tile(x, y, lane, c, 32, 8).gpu_threads(lane, c)
    return output


@case([64], {"256_kib": [1 << 16], "64_mib": [1 << 24]}, owed=SLOWER)
def table(entries, gpu):
    curve = func("curve", x, x * 3)
    output = result(curve[noise("int32", [64], entries)[x] % entries], gpu)
    if gpu:
        filled_by_the_block(curve, output)
    return output


@case([64], owed=SLOWER)
def table_sized_by_a_parameter(gpu):
    curve, entries = func("curve", x, x * 3), parameter("pages") * 8192
    output = result(curve[hl.clamp(noise("int32", [64], 70000)[x], 0, entries)], gpu)
    if gpu:
        filled_by_the_block(curve, output)
    return output


@case([64], owed=SLOWER)
def two_tables_with_vectors(gpu):
    first = func("first", x, hl.u16(x * 3))
    second = func("second", x, hl.f32(first[x]) + first[65535 - x])
    output = result(second[noise("uint16", [64], 65536)[x]], gpu)
    if gpu:
        for stage in (first, second):
            filled_by_the_block(stage.split(x, x, c, 4).vectorize(c), output)
    return output


@case([64], {"sum": [lambda a, b: a + b], "maximum": [hl.max]}, owed=SLOWER)
def histogram_with_atomics(combine, gpu):
    pixels, r = noise("uint16", [512], 200), hl.RDom([(0, 512)])
    bins = func("bins", x, 0)
    bins[pixels[r.x]] = combine(bins[pixels[r.x]], r.x)
    output = result(bins[pixels[x]], gpu)
    if gpu:
        outer, inner = hl.RVar("outer"), hl.RVar("inner")
        filled_by_the_block(bins, output)
        bins.update().atomic().split(r.x, outer, inner, 16).gpu_threads(inner)
    return output
