"""pipeline_worker.cpp for Halide's JIT: `jit_worker.py NAME INPUT_SHAPE OUTPUT_SHAPE`."""

import ctypes
import json
import sys
import time

import halide as hl
import numpy as np
from definition import load


def launches() -> int:
    value = ctypes.c_uint64()
    ctypes.CDLL(None).halide_ze_get_counter(b"launches", ctypes.byref(value))
    return value.value


def main() -> None:
    definition, target = load(sys.argv[1]), hl.Target("host-opencl")
    input_shape, output_shape = ([int(n) for n in shape.split("x")] for shape in sys.argv[2:])
    result, arguments = definition.build(target)
    pipeline = result.compile_to_callable(arguments, target)
    image = definition.scene().realize(input_shape, hl.Target("host"))
    image.set_host_dirty()
    output = hl.Buffer(result.type(), output_shape)

    for line in sys.stdin:
        request, word = line.rstrip("\n").split(" ", 1)
        start = time.perf_counter()
        if request == "save":
            output.copy_to_host()
            np.asarray(output).tofile(word)
            np.asarray(output).fill(85)
            output.set_host_dirty()
        else:
            for _ in range(int(word)):
                pipeline(image, 1.0, output)
                output.device_sync()
        answer = {"milliseconds": 1000 * (time.perf_counter() - start), "launches": launches()}
        print("answer", json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
