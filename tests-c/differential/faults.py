"""One small pipeline for each fault of Halide's OpenCL C, and for what does not fit a device.

    faults.py NAME...              runs them in the JIT, on OpenCL and on the CPU
    faults.py --emit DIR NAME...   writes gpu.o and cpu.o for link/faults.c

The name `repairs` stands for all whose text this version of Halide needs repaired.
"""

import argparse
from pathlib import Path

import halide as hl
from jit import HOST, VERSION, download
from operations import OPERATIONS, SIZE, source
from shapes import SHAPES, block, c, func, on_gpu, thread, x


def case(shape, operation, type_name, width):
    def values(at):
        return [OPERATIONS[operation].build(*(source(type_name, n)[at] for n in range(3)))]

    return lambda gpu: SHAPES[shape].build(values, width * gpu)


def rgb(gpu):
    pixel = func((c, x), [source("uint8", 0)[3 * x + c] ^ 5])
    if gpu:
        pixel.compute_root().bound(c, 0, 3).vectorize(c).gpu_tile(x, block, thread, 8)
    return on_gpu(func(x, [hl.u16(pixel[0, x]) + pixel[1, x] + pixel[2, x]]), gpu)


def sixteen_lanes_with_a_tail(gpu):
    byte = source("uint8", 0)[x]
    g = func(x, [(byte >> 1) + byte / 5])
    on_gpu(g.compute_root(), 16 * gpu, hl.TailStrategy.GuardWithIf)
    return on_gpu(func(x, [g[hl.min(x, SIZE - 4)]]), gpu)


def reserved_name(gpu):
    saturation = hl.Func("Sat")
    saturation[x] = source("int32", 0)[x] ^ 1
    on_gpu(saturation.compute_root(), gpu)
    return on_gpu(func(x, [saturation[x]]), gpu)


def double_never_launched(gpu):
    exact = hl.Param(hl.Bool(), "exact", False)
    value = source("float32", 0)[x]
    f = on_gpu(func(x, [hl.select(exact, hl.f32(hl.exp(hl.f64(value))), value + 1)]), gpu)
    f.specialize(exact)
    return f


def negative_extent(gpu):
    r = hl.RDom([(0, hl.Param(hl.Int(32), "count", -100))])
    f = on_gpu(func(x, [x * 3]), gpu)
    f[hl.clamp(r.x, 0, SIZE - 1)] = -r.x
    if gpu:
        f.update().allow_race_conditions().gpu_tile(r.x, hl.RVar("outer"), hl.RVar("inner"), 8)
    return f


def tile_with_an_apron(gpu):
    """Groups of 16 by 16 outputs, whose first stage takes 16 by 18 work-items."""
    y, row_block, row = hl.Var("y"), hl.Var("row_block"), hl.Var("row")
    pixels = source("uint16", 0)
    across = func((x, y), [pixels[x + 20 * y] / 2 + pixels[x + 20 * y + 1] / 2])
    down = func((x, y), [across[x, y] ^ across[x, y + 2]])
    if gpu:
        down.compute_root().gpu_tile(x, y, block, row_block, thread, row, 16, 16)
        across.compute_at(down, block).gpu_threads(x, y)
    return on_gpu(func(x, [down[x % 32, x / 6]]), gpu)


REPAIRS = {
    "rgb": rgb,
    "float_remainder": case("dense", "float_remainder", "float32", 1),
    "division_by_zero": case("dense", "divide_by_any", "uint16", 4),
    "popcount": case("dense", "popcount", "uint32", 1),
    "rounding": case("dense", "round", "float32", 1),
    "least_int": case("dense", "distance_from_least", "int32", 1),
    "count_conditions": case("dense", "count_conditions", "uint8", 4),
    "larger_condition": case("dense", "larger_condition", "uint8", 4),
    "to_bool": case("dense", "to_bool", "int16", 1),
    "maximum_of_longs": case("atomic_maximum_global", "copy", "int64", 1),
    "shared_sum_of_floats": case("atomic_sum_shared", "copy", "float32", 1),
    "private_sum": case("atomic_sum_private", "copy", "int32", 1),
    "updated_texture": case("texture_updated", "copy", "int32", 1),
    "reserved_name": reserved_name,
    "reused_zero": case("zeros_after_a_barrier", "copy", "int32", 4),
}
if VERSION > 14:  # 14 cannot write the lanes of a vector one by one
    REPAIRS["sixteen_lanes"] = sixteen_lanes_with_a_tail
    REPAIRS["trailing_zeros"] = case("dense", "trailing_zeros", "int8", 4)
if VERSION > 19:  # 19 crashes on a shuffle of vectors
    REPAIRS["reused_constant"] = case("constant_at_two_widths", "copy", "float32", 8)

PIPELINES = REPAIRS | {
    "plain": case("dense", "add", "float32", 4),
    "quotient": case("dense", "quotient", "float32", 1),
    "double_never_launched": double_never_launched,
    "negative_extent": negative_extent,
    "tile_with_an_apron": tile_with_an_apron,
}


def pipeline(names, gpu):
    funcs = [PIPELINES[name](int(gpu)) for name in names]
    for f in funcs:
        f.output_buffers()[0].dim(0).set_bounds(0, SIZE)
    return hl.Pipeline(funcs)


def pixels(names, gpu, target):
    outputs = pipeline(names, gpu).realize([SIZE], hl.Target(target))
    outputs = outputs if len(names) > 1 else [outputs]
    return [download(output) for output in outputs]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="+")
    parser.add_argument("--emit", type=Path)
    parser.add_argument("--features", default="cl_atomics64")
    arguments = parser.parse_args()
    names = list(REPAIRS) if arguments.names == ["repairs"] else arguments.names
    opencl = f"{HOST}-opencl-{arguments.features}"
    if arguments.emit:
        for name, target in [("gpu", opencl), ("cpu", f"{HOST}-no_runtime")]:
            path = str(arguments.emit / f"{name}.o")
            pipeline(names, name == "gpu").compile_to_object(path, [], name, hl.Target(target))
        return
    results = zip(names, pixels(names, True, opencl), pixels(names, False, HOST), strict=True)
    for name, got, expected in results:
        print(f"{name}: {(got != expected).sum()} wrong")


if __name__ == "__main__":
    main()
