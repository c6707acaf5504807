"""Runs a program that needs each piece of the profile's advice, and the same program after taking it.

    halide-ze run -- python tests-c/advice/run.py [KIND...]

It prints the least time of a frame for both. With --traces, it saves a trace of each in its place.
"""

import argparse
import ctypes
import sys
import time
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "differential"))

import halide as hl
import jit
import numpy as np

OPENCL = hl.Target(f"{jit.HOST}-opencl")
x, y, block, block_y, thread, thread_y = map(hl.Var, "x y block block_y thread thread_y".split())
PROGRAMS = {}


def program(build):
    """`build` takes a size and whether to take the advice, and gives a function that runs one frame."""
    PROGRAMS[build.__name__] = build
    return build


def picture(side):
    values = np.random.default_rng(1).integers(0, 256, (side, side))
    return jit.buffer(values.astype("int32"), "pixels")


def func(name, value):
    made = hl.Func(name)
    made[x, y] = value
    return made


def in_tiles(stage):
    return stage.gpu_tile(x, y, block, block_y, thread, thread_y, 16, 16)


def frames_of(output, *size):
    pixels = hl.Buffer(hl.Int(32), list(size))

    def frame():
        output.realize(pixels, OPENCL)
        return jit.download(pixels)

    return frame


@program
def column_walk(side, is_cured):
    pixels = picture(side)
    bright = func("bright", pixels[x, y] * 3 + pixels[side - 1 - x, y])
    fast, slow = (x, y) if is_cured else (y, x)
    bright.reorder(fast, slow).gpu_tile(fast, slow, block, block_y, thread, thread_y, 64, 4)
    return frames_of(bright, side, side)


@program
def many_launches(side, is_cured):
    bright = func("bright", picture(side)[x, y] * 3)
    bright.gpu_tile(x, block, thread, 128)
    if is_cured:
        bright.gpu_blocks(y)
    return frames_of(bright, side, side)


@program
def few_threads(side, is_cured):
    waves = func("waves", hl.i32(hl.sqrt(hl.f32(picture(side)[x, y] * x))) % (y + 1))
    if is_cured:
        in_tiles(waves)
    else:
        waves.gpu_single_thread()
    return frames_of(waves, side, side)


@program
def serial_stage(side, is_cured):
    pixels = picture(side + 1)
    root = func("root", hl.i32(hl.sqrt(hl.f32(pixels[x, y] * pixels[x + 1, y]))))
    edges = in_tiles(func("edges", root[x, y] - root[x, y + 1]))
    root.compute_at(edges, block)
    if is_cured:
        root.gpu_threads(x, y)
    return frames_of(edges, side, side)


@program
def cpu_stage(side, is_cured):
    bright = in_tiles(func("bright", picture(side)[x, y] * 3).compute_root())
    middle = func("middle", bright[x, y] + x).compute_root()
    if is_cured:
        in_tiles(middle)
    return frames_of(in_tiles(func("dark", middle[x, y] / 2)), side, side)


def uploading(side, before_each):
    pixels = picture(side)
    run = frames_of(in_tiles(func("bright", pixels[x, y] * 3)), side, side)

    def frame():
        before_each(pixels)
        return run()

    return frame


@program
def repeated_upload(side, is_cured):
    return uploading(side, lambda pixels: is_cured or pixels.set_host_dirty())


def refilled(side, _):
    """Needs no advice: one pixel of the input changes in each frame."""

    def refill(pixels):
        np.asarray(pixels)[side // 3, 5] += 1
        pixels.set_host_dirty()

    return uploading(side, refill)


def transposed(side, _):
    """Needs no advice: half of the accesses walk a column in either order."""
    return frames_of(in_tiles(func("turned", picture(side)[y, x])), side, side)


def renewed(side, _):
    """Needs no advice: each frame has a Buffer of its own, which is no stage on the CPU."""
    frames = hl.ImageParam(hl.Int(32), 2, "frames")
    run = frames_of(in_tiles(func("bright", frames[x, y] * 3)), side, side)
    random = np.random.default_rng(2)

    def frame():
        frames.set(jit.buffer(random.integers(0, 9, (side, side)).astype("int32")))
        return run()

    return frame


def milliseconds(frame):
    start = time.perf_counter()
    frame()
    return 1e3 * (time.perf_counter() - start)


def save_trace(frame, path):
    library = ctypes.CDLL(None)
    assert library.halide_ze_trace_start(bytes(path)) == 0
    for _ in range(4):
        frame()
    assert library.halide_ze_trace_stop() == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=", ".join(PROGRAMS))
    parser.add_argument("--side", type=int, default=2048, help="of the picture, a multiple of 128")
    parser.add_argument("--traces", type=Path, metavar="FOLDER")
    arguments = parser.parse_args()
    if unknown := set(arguments.kinds) - set(PROGRAMS):
        parser.error(f"there is no advice named {', '.join(unknown)}")
    for kind in arguments.kinds or PROGRAMS:
        before, after = (PROGRAMS[kind](arguments.side, is_cured) for is_cured in (False, True))
        assert np.array_equal(before(), after()) and jit.counter("launches")
        if arguments.traces:
            save_trace(before, arguments.traces / f"{kind}.before.json")
            save_trace(after, arguments.traces / f"{kind}.after.json")
        else:
            slow, fast = (min(milliseconds(each) for _ in range(10)) for each in (before, after))
            print(f"{kind}: {slow:.1f} ms before, {fast:.1f} ms after, {slow / fast:.1f} times")
    for build in (refilled, transposed, renewed) if arguments.traces else ():
        save_trace(build(arguments.side, True), arguments.traces / f"{build.__name__}.after.json")


if __name__ == "__main__":
    main()
