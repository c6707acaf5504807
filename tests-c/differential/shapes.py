"""The ways in which the differential test loads, keeps and stores values.

A shape takes `values`, which gives a list of expressions for an index, and a vector width. It
returns a Func of one dimension with an output for each value. With no width it is the CPU's version,
which has no schedule.
"""

from collections.abc import Callable
from dataclasses import dataclass

import halide as hl
from operations import NUMBERS, SIZE, TYPES, source

WIDTHS = (1, 2, 3, 4, 8, 16)
x, c, lane, block, thread = (hl.Var(name) for name in "x c lane block thread".split())


@dataclass(frozen=True)
class Shape:
    build: Callable
    types: tuple[str, ...]
    widths: tuple[int, ...]
    # How many values may share a kernel. Halide's atomics and textures take one, and it lowers a
    # pipeline with a dozen types in one shared allocation to nothing.
    outputs: int


SHAPES = {}


def define(name, build, types=TYPES, widths=WIDTHS, outputs=32):
    SHAPES[name] = Shape(build, types, widths, outputs)


def shape(**options):
    return lambda build: define(build.__name__, build, **options) or build


def func(arguments, values):
    f = hl.Func()
    f[arguments] = tuple(values)
    return f


def read(f, *at):
    references = [f[at][n] for n in range(f.outputs())] if f.outputs() > 1 else [f[at]]
    return [hl.Expr(reference) for reference in references]


def mix(first, second):
    """One value of each pair, which depends on both."""
    pairs = zip(first, second, strict=True)
    return [a != b if a.type().is_bool() else hl.max(a, b) for a, b in pairs]


def vectorize(stage, width, tail=hl.TailStrategy.Auto, var=x):
    stage.split(var, var, lane, width, tail)
    return stage.vectorize(lane) if width > 1 else stage


def on_gpu(stage, width, tail=hl.TailStrategy.Auto):
    if width:
        vectorize(stage, width, tail).gpu_tile(x, block, thread, 4, tail)
    return stage


def shuffled(at, size=SIZE):
    return hl.i32(source("uint8", 2)[at]) % size


def indexed(index):
    return lambda values, width: on_gpu(func(x, values(index(x))), width)


define("dense", indexed(lambda x: x))
define("unaligned", indexed(lambda x: x + 1))
define("gather", indexed(shuffled))
define("reversed", indexed(lambda x: SIZE - x))
define("every_second", indexed(lambda x: 2 * x + 1))
define("every_third", indexed(lambda x: 3 * x))
define("upsampled", indexed(lambda x: x / 2))
define("clamped", indexed(lambda x: hl.clamp(hl.likely(x) - 5, 0, 150)))


@shape()
def both_of_a_pair(values, width):
    return on_gpu(func(x, mix(values(2 * x), values(2 * x + 1))), width)


@shape(widths=(1, 2))
def gathered_pair(values, width):
    """Two neighbours at a computed place, as interpolation reads them."""
    pairs = zip(values(shuffled(x)), values(shuffled(x) + 1), strict=True)
    return on_gpu(func(x, [hl.select(x % 3 == 0, a, b) for a, b in pairs]), width)


@shape()
def interleaved(values, width):
    pairs = zip(values(x / 2), values(x / 2 + SIZE), strict=True)
    return on_gpu(func(x, [hl.select(x % 2 == 0, a, b) for a, b in pairs]), width)


def with_tail(tail):
    """A stage whose extent is no multiple of the width."""

    def build(values, width):
        g = func(x, values(x))
        on_gpu(g.compute_root(), width, tail)
        return on_gpu(func(x, read(g, hl.min(x, SIZE - 6))), width and 1)

    return build


for name in ["GuardWithIf", "ShiftInwards", "Predicate", "PredicateLoads", "PredicateStores"]:
    if hasattr(hl.TailStrategy, name):
        define(f"tail_{name}", with_tail(getattr(hl.TailStrategy, name)))


def staged(g, memory, f, width):
    """Computes `g` for `f` in global, shared or private memory."""
    if memory == "global":
        on_gpu(g.compute_root(), width)
    elif width and memory == "shared":
        vectorize(g.compute_at(f, block), width, hl.TailStrategy.RoundUp).gpu_threads(x)
    elif width:
        vectorize(g.compute_at(f, thread), width, hl.TailStrategy.RoundUp)


def stencil(memory):
    def build(values, width):
        g = func(x, values(x))
        f = on_gpu(func(x, mix(read(g, x), read(g, x + 1))), width)
        staged(g, memory, f, width)
        return f

    return build


def table(memory):
    def build(values, width):
        g = func(x, values(x))
        f = on_gpu(func(x, read(g, shuffled(x, 48))), width)
        staged(g, memory, f, width)
        return f

    return build


for memory, outputs in [("global", 32), ("shared", 4), ("private", 32)]:
    define(f"stencil_{memory}", stencil(memory), outputs=outputs)
    define(f"table_{memory}", table(memory), outputs=outputs)


@shape()
def scatter(values, width):
    r = hl.RDom([(0, SIZE)])
    f = on_gpu(func(x, values(x)), width)
    f[r.x * 7 % SIZE] = tuple(values(r.x + SIZE))
    if width:
        outer, middle, inner = hl.RVar("outer"), hl.RVar("middle"), hl.RVar("inner")
        update = f.update().allow_race_conditions().split(r.x, outer, inner, width)
        (update.vectorize(inner) if width > 1 else update).gpu_tile(outer, outer, middle, 4)
    return f


def channels(count):
    """Interleaved pixels, with a vector to each channel, which Halide stores as one."""

    def build(values, width):
        g = func((c, x), values(x + c * SIZE))
        if width:
            on_gpu(g.compute_root().bound(c, 0, count).unroll(c), width)
        return on_gpu(func(x, read(g, x % count, x)), width and 1)

    return build


for count in [2, 3, 4]:
    define(f"channels_{count}", channels(count), widths=(1, 2, 4))


@shape(types=("int32",))
def zeros_after_a_barrier(values, width):
    """A barrier's value is the scalar 0, which Halide reuses where it means a vector of them."""
    g = func(x, values(x))
    h = func((c, x), [hl.select(c == 0, 0, g[x])])
    f = on_gpu(func(x, [h[x % 2, x]]), width)
    if width:
        for stage in [g.compute_at(f, block), h.compute_at(f, block).bound(c, 0, 2)]:
            vectorize(stage, width).gpu_threads(x)
        h.reorder(lane, c, x).unroll(c)
    return f


@shape(types=("int32", "float32"), widths=(4, 8, 16), outputs=1)
def constant_at_two_widths(values, width):
    """Halide reuses a broadcast of the same scalar, whatever its width."""
    [first] = values(x / 2)
    g = func(x, [hl.select(x % 2 == 0, hl.min(first, 9), hl.max(first, 9))])
    at = hl.clamp(hl.i32(g[x]), 0, 50)
    return on_gpu(func(x, [hl.max(*values(at), 9)]), width)


def reduction(per_lane):
    """Sums and maxima across the lanes of a vector, in private memory."""

    def build(values, width):
        r = hl.RDom([(0, 48)])
        [first], [value] = values(x), values(x + r.x)
        g = func(x, [first])
        g[x] = hl.max(g[x], value) if first.type().is_float() else g[x] + (value >> 6)
        f = on_gpu(func(x, [g[x]]), width and per_lane)
        if width:
            outer, inner = hl.RVar("outer"), hl.RVar("inner")
            update = g.compute_at(f, thread).update().atomic().split(r.x, outer, inner, width)
            update.vectorize(inner)
            if per_lane > 1:
                update.reorder(inner, x, outer).vectorize(x)
        return f

    return build


define("reduce", reduction(1), NUMBERS, WIDTHS[1:], outputs=1)
define("reduce_to_lanes", reduction(2), NUMBERS, (2, 4, 8), outputs=1)


def atomic(memory, combine):
    def build(values, width):
        r = hl.RDom([(0, 64)])
        [first], [value] = values(x), values(r.x + SIZE)
        g = func(x, [combine(first, first)])
        at = shuffled(r.x, 16)
        g[at] = combine(*read(g, at), value)
        f = on_gpu(func(x, [g[x % 16]]), width)
        outer, inner = hl.RVar("outer"), hl.RVar("inner")
        if width and memory == "global":
            on_gpu(g.compute_root(), 1).update().atomic().gpu_tile(r.x, outer, inner, 16)
        elif width:
            g.compute_at(f, block).bound(x, 0, 16).gpu_threads(x)
            g.update().atomic().split(r.x, outer, inner, 16).gpu_threads(inner)
        return f

    return build


def atomic_in_registers(combine):
    def build(values, width):
        r = hl.RDom([(0, 8)])
        g = func(x, values(x))
        g[x] = combine(*read(g, x), *values(x + r.x))
        f = on_gpu(func(x, [g[x]]), width)
        if width:
            g.compute_at(f, block).store_in(hl.MemoryType.Register).gpu_threads(x)
            g.update().atomic().gpu_threads(x)
        return f

    return build


def add(total, value):
    return total + value if value.type().is_float() else total + (value & 0xFFFF)


ATOMIC_TYPES = ("int32", "uint32", "int64", "uint64", "float32", "float64")
for name, combine in [("sum", add), ("maximum", hl.max)]:
    builds = {memory: atomic(memory, combine) for memory in ["global", "shared"]}
    for memory, build in (builds | {"private": atomic_in_registers(combine)}).items():
        define(f"atomic_{name}_{memory}", build, ATOMIC_TYPES, (1,), outputs=1)


TEXTURE_TYPES = ("int8", "int16", "int32", "uint8", "uint16", "uint32", "float16", "float32")


@shape(types=TEXTURE_TYPES, widths=(1, 3, 16), outputs=1)
def texture(values, width):
    g = func((x, c), values(x + c))
    if width:
        on_gpu(g.compute_root().store_in(hl.MemoryType.GPUTexture), width)
    return on_gpu(func(x, mix(read(g, x, 0), read(g, x, 1))), width)


@shape(types=("int32", "float32"), widths=(1,), outputs=1)
def texture_updated(values, width):
    g = func((x, c), values(x + c))
    r = hl.RDom([(0, 3)])
    g[x, c] = hl.max(g[x, c], *values(x + 9 * r.x + 1))
    if width:
        on_gpu(g.compute_root().store_in(hl.MemoryType.GPUTexture), width)
        on_gpu(g.update(), width)
    return on_gpu(func(x, mix(read(g, x, 0), read(g, x, 1))), width)
