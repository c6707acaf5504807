"""The benchmark's counts follow the loops and branches of Intel's machine code."""

import os
import sys
from pathlib import Path

import pytest
from harness import ROOT

sys.path.append(str(ROOT / "bench"))

from counted import Simulation
from intel import assembly, compiler, execution

# Each item loads `count / divisor` values, and those of the first 32 columns load one more each time.
SOURCE = """
__kernel void sums(__global const float *in, __global float *out, int count, int divisor) {
    int x = get_local_id(0), at = get_group_id(0) * get_local_size(0) + x;
    float sum = 0;
    if (get_group_id(0) == 0) return;
    #pragma unroll 1
    for (int i = 0; i < count / divisor; i++) {
        sum += in[at + 4096 * i];
        if (x < 32) sum *= in[at + 4096 * i + 2048];
    }
    out[at] = sum;
}
"""


@pytest.mark.parametrize("family", ["bmg", "dg2", "tgllp"])
def test_sends_grow_with_the_trips_of_a_loop(family, tmp_path):
    (tmp_path / "sums.cl").write_text(SOURCE)
    ocloc = Simulation(Path(os.environ["TOOLS_DIR"]) / "intel-current", tmp_path).ocloc()
    kernel = compiler.compile_module(ocloc, tmp_path / "sums.cl", family)["sums"]

    def work(groups, count):
        return execution.count(
            kernel, execution.Launch((groups, 1, 1), (64, 1, 1), (0, 0, count, 7))
        )

    # A message serves 32 lanes on Battlemage, and 16 before it.
    per_load = 32 // min(kernel.lanes, 32 if family == "bmg" else 16)
    few, many = work(10, 7 * 5 + 6), work(10, 7 * 105)
    assert many.sends - few.sends == 10 * 100 * 3 * per_load
    assert many.slots - few.slots >= 10 * 100 * (64 + 32)
    # The only group leaves at once.
    assert work(1, 700) == work(1, 7000)


@pytest.mark.parametrize("message", ["load.ugm.d32x1t.a64", "byte gathering read 32b"])
def test_a_scalar_load_leaves_the_rest_of_its_register(message):
    """Intel's compiler keeps a loop's counter there."""
    send = f"(W) send (1|M0) r11 r10 null:0 0x0 0x02108580 // wr:1+0, rd:1; {message}"
    assert assembly.parse_instruction(send).received_bytes(64) == range(11 * 64, 11 * 64 + 4)
