"""A launch that needs a repair gets it, however many launches before it needed none."""

import sys

import pytest
from harness import PRELOAD, run, stats

# Each thread has its own copy of `stage`, which shows only once it reads what another has written.
PROGRAM = """
import halide as hl, numpy as np

x, block, thread = hl.vars("x block thread")
frame, mask = hl.Param(hl.Int(32), "frame", 0), hl.Param(hl.Int(32), "mask", 0)
pixels = hl.Buffer(np.arange(100, 164, dtype=np.int32))
pixels.set_host_dirty()
stage, output = hl.Func("stage"), hl.Func("output")
stage[x] = pixels[x] * 3
output[x] = stage[x // 16 * 16 + hl.clamp((x % 16) ^ mask, 0, 15)] + frame
output.bound(x, 0, 64).gpu_tile(x, block, thread, 16)
stage.compute_at(output, block).bound_extent(x, 16).store_in(hl.MemoryType.Register).gpu_threads(x)

def is_right(number, bits):
    frame.set(number)
    mask.set(bits)
    got = output.realize([64], hl.Target("host-opencl"))
    got.copy_to_host()
    return (np.asarray(got) == (100 + (np.arange(64) ^ bits)) * 3 + number).all()

assert all(is_right(number, 0) for number in range(FRAMES))
assert is_right(FRAMES, 1)
"""


@pytest.mark.parametrize("frames", [0, 300])
def test_a_late_launch_is_rehearsed_and_most_others_are_not(frames):
    program = PROGRAM.replace("FRAMES", str(frames))
    result = run(sys.executable, "-c", program, HL_ZE_LOG="debug", **PRELOAD)
    assert stats(result)["launches"] == frames + 1 and stats(result)["repairs"] == 1
    assert 1 <= result.stderr.count("rehearsed") <= 20
