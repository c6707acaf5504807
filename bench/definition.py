"""Builds the pipeline that a file in pipelines/ defines, and has the words that their schedules share."""

import functools
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib import import_module

import halide as hl
from catalogue import PIPELINES

x, y, c, xo, yo, xi, yi = hl.vars("x y c xo yo xi yi")
GUARD = hl.TailStrategy.GuardWithIf
TYPES = {"uint8": hl.UInt(8), "uint16": hl.UInt(16), "float32": hl.Float(32)}


@dataclass(frozen=True)
class Definition:
    input_type: hl.Type
    input_dimensions: int
    # Takes the input, a float parameter that is 1 in the benchmark, and the target to schedule for.
    define: Callable[[hl.ImageParam, hl.Param, hl.Target], hl.Func]

    def build(self, target: hl.Target) -> tuple[hl.Func, list[hl.ImageParam | hl.Param]]:
        """The output and its arguments."""
        image = hl.ImageParam(self.input_type, self.input_dimensions, "input")
        strength = hl.Param(hl.Float(32), "strength", 1.0)
        return self.define(image, strength, target), [image, strength]

    def scene(self) -> hl.Func:
        """A picture to take as input: smooth shading, hard edges and noise, the same everywhere."""
        at = [x, y, c][: self.input_dimensions]
        u, v = x + 3 * total(at[2:]), y + total(at[2:])
        shading = hl.absd((u + 2 * v) % 700, 350) / 3
        patches = hl.u32((u / 37 + v / 23 * 3) % 5) * 25
        noise = hl.u32(x + y * 4099 + total(at[2:]) * 77) * hl.u32(0x1E3779B1)
        level = hl.f32(shading + patches + (noise * (noise >> 9) >> 28)) * (1 / 256)
        steps = 1 if self.input_type.is_float() else 1 << self.input_type.bits()
        return func("scene", at, hl.cast(self.input_type, level * steps))


def load(name: str) -> Definition:
    entry, define = PIPELINES[name], import_module(f"pipelines.{name}").define
    return Definition(TYPES[entry.input_type], len(entry.shapes(0, 0)[0]), define)


def func(name: str, at: Iterable[hl.Var], value: hl.Expr) -> hl.Func:
    made = hl.Func(name)
    made[tuple(at)] = value
    return made


def total(terms: Iterable[hl.Expr]) -> hl.Expr:
    return functools.reduce(operator.add, list(terms) or [0])


def in_tiles(stage: hl.Func, width: int = 32, height: int = 8) -> hl.Func:
    """One GPU thread for each pixel. Stages that a block shares are computed at `xo`."""
    return stage.gpu_tile(x, y, xo, yo, xi, yi, width, height)


def in_strips(stage: hl.Func, lanes: int, rows: int = 32) -> hl.Func:
    """Vectors in parallel strips of rows. Stages slide down a strip, stored at `yo`."""
    return stage.split(y, yo, yi, rows, GUARD).parallel(yo).vectorize(x, lanes)


def sliding(stage: hl.Func, consumer: hl.Func, lanes: int) -> hl.Func:
    """Keeps a few rows of a stage for the strips of its consumer."""
    return stage.store_at(consumer, yo).compute_at(consumer, yi).vectorize(x, lanes)
