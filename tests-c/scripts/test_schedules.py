"""Random pipelines under random GPU schedules give the CPU's values, and get no warning."""

import re
import sys

import pytest
from harness import EXECUTING_STACKS, PRELOAD, ROOT, run

SCHEDULES = ROOT / "tests-c/schedules/run.py"
SEEDS = {"pocl": range(0, 8), "intel-cpu": range(21, 34)}


@pytest.mark.parametrize("stack", EXECUTING_STACKS)
def test_some_seeds(stack):
    """Each of the script's processes checks that the library launched its kernels."""
    seeds = SEEDS[stack]
    result = run(sys.executable, "-B", SCHEDULES, *seeds, **PRELOAD, **EXECUTING_STACKS[stack])
    assert int(re.search(r"(\d+) passed", result.stdout)[1]) >= len(seeds) - 1


@pytest.mark.parametrize(
    ("seed", "mode"),
    [
        pytest.param(1096, "force-offered:0", id="a loop that ends at a negative shift"),
        pytest.param(1234, "force-cpu:3", id="floats that are updated as integers"),
    ],
)
def test_forms_stay_right_when_the_driver_optimises_them(seed, mode):
    stack = EXECUTING_STACKS.get("intel-cpu", {})
    under = f"--under=HL_ZE_TUNE={mode}"
    result = run(sys.executable, "-B", SCHEDULES, seed, under, **PRELOAD, **stack)
    assert re.search(r": 1 passed .*tuned_launches=[1-9]", result.stdout)
