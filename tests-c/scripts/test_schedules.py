"""Random pipelines under random GPU schedules give the CPU's values, and get no warning."""

import re
import sys

import pytest
from harness import EXECUTING_STACKS, PRELOAD, ROOT, posing, run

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


def test_a_form_for_too_large_a_group_gives_the_values_of_the_fold_that_it_replaces():
    settings = ["--under=HL_ZE_TUNE=off", "--under=HL_ZE_TUNE=force-offered:0"]
    stack = EXECUTING_STACKS.get("intel-cpu", {}) | posing("discrete+group=64")
    printed = run(sys.executable, "-B", SCHEDULES, 25, *settings, **PRELOAD, **stack).stdout
    assert re.search(r"off: 1 passed .*folded_launches=2 tuned_launches=0", printed)
    assert re.search(r"offered:0: 1 passed .*folded_launches=0 tuned_launches=2", printed)
