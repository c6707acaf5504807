"""What a case is, what the library owes it, and the words that the cases share."""

import enum
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import halide as hl
import jit
import numpy as np

x, y, c, lane = (hl.Var(name) for name in ("x", "y", "c", "lane"))
block, block_y, thread, thread_y = (hl.Var(n) for n in ("block", "block_y", "thread", "thread_y"))
Memory, Tail = hl.MemoryType, hl.TailStrategy
# The value of every scalar parameter, which link/kinds.c passes too.
PARAMETER = 9


class Owed(enum.Enum):
    VALUES = "the CPU's values, and no message"
    SLOWER_VALUES = "the CPU's values, and at most one warning"
    VALUES_OR_MESSAGE = "the CPU's values and no message, or a message"
    CHECKED_ERROR = "under HL_ZE_CHECK, an error"
    CHECKED_MESSAGE = "under HL_ZE_CHECK, a message"


class Space(enum.Flag):
    NONE = 0
    LOCAL = enum.auto()
    GLOBAL = enum.auto()


@dataclass(frozen=True)
class Refilled:
    """An output that is computed twice, with a call of `refill` in between."""

    output: hl.Func
    refill: Callable


@dataclass(frozen=True)
class Case:
    # Takes whether to schedule for the GPU, and gives the output, or a `Refilled`.
    build: Callable
    size: tuple[int, ...]
    owed: Owed = Owed.VALUES
    # What a message must hold.
    words: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    # What each barrier of the text must fence, in order.
    fences: tuple[Space, ...] = ()


CASES = {}


def case(size, variants=None, **traits):
    """Adds MODULE/FUNCTION, or MODULE/FUNCTION/VARIANT for each list of further arguments."""

    def add(build):
        name = f"{build.__module__.rpartition('.')[2]}/{build.__name__}"
        named = {f"{name}/{key}": more for key, more in (variants or {}).items()} or {name: []}
        for each, more in named.items():
            CASES[each] = Case(partial(build, *more), tuple(size), **traits)
        return build

    return add


def noise(type_name, size, below=100, name="pixels"):
    seeded = np.random.default_rng(list(name.encode()))
    return jit.buffer(seeded.integers(0, below, size[::-1]).astype(type_name), name)


def parameter(name, type_name="int32"):
    return hl.Param(jit.halide_type(type_name), name, PARAMETER)


def func(name, arguments, value):
    made = hl.Func(name)
    made[arguments] = value
    return made


def in_lanes(stage, lanes, tail=Tail.Auto):
    return stage.split(x, x, lane, lanes, tail).vectorize(lane) if lanes > 1 else stage


def in_rows(stage, threads=16, lanes=1):
    return in_lanes(stage, lanes).gpu_tile(x, block, thread, threads)


def in_tiles(stage, width=16, height=8, lanes=1):
    return in_lanes(stage, lanes).gpu_tile(x, y, block, block_y, thread, thread_y, width, height)


def result(value, gpu, lanes=1):
    """An output of one dimension, in blocks of 16 threads."""
    output = func("result", x, value)
    return in_rows(output, lanes=lanes) if gpu else output
