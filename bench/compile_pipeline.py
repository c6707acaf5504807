"""Writes the objects of one pipeline: `compile_pipeline.py NAME FOLDER`. They hold no runtime."""

import sys
from pathlib import Path

import halide as hl
from definition import load


def main() -> None:
    definition, folder = load(sys.argv[1]), Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    cpu, gpu = hl.Target("host-no_runtime"), hl.Target("host-no_runtime-opencl")
    for name, target, (output, arguments) in [
        ("gpu", gpu, definition.build(gpu)),
        ("cpu", cpu, definition.build(cpu)),
        ("scene", cpu, (definition.scene(), [])),
    ]:
        output.compile_to_object(str(folder / f"{name}.o"), arguments, name, target)


if __name__ == "__main__":
    main()
