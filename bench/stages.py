"""A chain of different 3x3 filters, each a kernel, on which the first call is measured.

stages.py emit STAGES VARIANT FOLDER   writes the objects of a module for pipeline_worker.cpp
stages.py serve STAGES VARIANT         answers `run` as that worker does, in Halide's JIT
stages.py check STAGES VARIANT...      defines and runs each in turn, and compares it with numpy
"""

import ctypes
import json
import sys
import time
from pathlib import Path

import halide as hl
import numpy as np
from definition import GUARD, Definition, func, total, x, xi, xo, y, yi, yo
from numpy.typing import NDArray

SIDE = 96
# A group of 2,048 items is too large for any GPU.
TILES = {"plain": (16, 8), "edited": (16, 8), "large_groups": (64, 32)}
GPU, CPU = hl.Target("host-opencl"), hl.Target("host")


def flipped_bits(stage: int, stages: int, variant: str) -> int:
    """The edit is one more operation in the middle stage."""
    return 85 if variant == "edited" and stage == stages // 2 else 0


def chain(stages: int, variant: str) -> Definition:
    def define(image: hl.ImageParam, _strength: hl.Param, _target: hl.Target) -> hl.Func:
        last = hl.BoundaryConditions.repeat_edge(image)
        for n in range(stages):
            taps = total(last[x + at % 3 - 1, y + at // 3 - 1] * (at + n + 2) for at in range(9))
            bits = flipped_bits(n, stages, variant)
            last = func(f"stage{n}", [x, y], (taps ^ bits if bits else taps) % 4099)
            last.compute_root().gpu_tile(x, y, xo, yo, xi, yi, *TILES[variant], GUARD)
        return last

    return Definition(hl.Int(32), 2, define)


def counter(name: str) -> int:
    """Zero on the stock runtime."""
    value, library = ctypes.c_uint64(), ctypes.CDLL(None)
    if hasattr(library, "halide_ze_get_counter"):
        library.halide_ze_get_counter(name.encode(), ctypes.byref(value))
    return value.value


class Compiled:
    def __init__(self, definition: Definition) -> None:
        result, arguments = definition.build(GPU)
        self.pipeline = result.compile_to_callable(arguments, GPU)
        self.image = hl.Buffer(hl.Int(32), [SIDE, SIDE])
        np.asarray(self.image)[...] = np.arange(SIDE * SIDE).reshape(SIDE, SIDE)
        self.image.set_host_dirty()
        self.output = hl.Buffer(hl.Int(32), [SIDE, SIDE])

    def run(self) -> None:
        self.pipeline(self.image, 1.0, self.output)
        self.output.copy_to_host()


def emit(definition: Definition, folder: Path) -> None:
    no_runtime = hl.TargetFeature.NoRuntime
    for name, target, (output, arguments) in [
        ("gpu", GPU, definition.build(GPU)),
        ("scene", CPU, (func("scene", [x, y], x + y), [])),
    ]:
        path = str(folder / f"{name}.o")
        output.compile_to_object(path, arguments, name, target.with_feature(no_runtime))


def serve(definition: Definition) -> None:
    compiled = Compiled(definition)
    for line in sys.stdin:
        start = time.perf_counter()
        for _ in range(int(line.split()[1])):
            compiled.run()
        answer = {name: counter(name) for name in ("launches", "modules_compiled")}
        milliseconds = 1000 * (time.perf_counter() - start)
        print("answer", json.dumps(answer | {"milliseconds": milliseconds}), flush=True)


def expected(image: NDArray[np.int32], stages: int, variant: str) -> NDArray[np.int32]:
    last = np.pad(image, stages, "edge")
    for n in range(stages):
        side = len(last) - 2
        taps = [last[at // 3 :, at % 3 :][:side, :side] * (at + n + 2) for at in range(9)]
        last = (np.sum(taps, axis=0) ^ flipped_bits(n, stages, variant)) % 4099
    return last


def check(stages: int, variants: list[str]) -> None:
    for variant in variants:
        before, compiled = counter("modules_compiled"), Compiled(chain(stages, variant))
        compiled.run()
        right = expected(np.asarray(compiled.image), stages, variant)
        wrong = int((np.asarray(compiled.output) != right).sum())
        print(json.dumps({"wrong": wrong, "compiled": counter("modules_compiled") - before}))


def main() -> None:
    action, stages, rest = sys.argv[1], int(sys.argv[2]), sys.argv[3:]
    if action == "check":
        check(stages, rest)
    elif action == "emit":
        emit(chain(stages, rest[0]), Path(rest[1]))
    else:
        serve(chain(stages, rest[0]))


if __name__ == "__main__":
    main()
