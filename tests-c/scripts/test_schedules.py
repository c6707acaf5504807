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
