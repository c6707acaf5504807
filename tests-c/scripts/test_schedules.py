"""Random pipelines under random GPU schedules give the CPU's values, and get no warning."""

import re
import sys

import pytest
from harness import EXECUTING_STACKS, PRELOAD, ROOT, posing, run

SCHEDULES = ROOT / "tests-c/schedules/run.py"
SEEDS = {"pocl": range(0, 8), "intel-cpu": range(21, 34)}
# Its compiler is the quicker, and the bolder.
OPTIMISING_STACK = EXECUTING_STACKS.get("intel-cpu", {})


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
    under = f"--under=HL_ZE_TUNE={mode}"
    result = run(sys.executable, "-B", SCHEDULES, seed, under, **PRELOAD, **OPTIMISING_STACK)
    assert re.search(r": 1 passed .*tuned_launches=[1-9]", result.stdout)


def test_halides_own_loop_that_ends_at_a_negative_shift():
    result = run(sys.executable, "-B", SCHEDULES, 138, **PRELOAD, **OPTIMISING_STACK)
    assert ": 1 passed " in result.stdout


def test_a_form_for_too_large_a_group_gives_the_values_of_the_fold_that_it_replaces():
    settings = ["--under=HL_ZE_TUNE=off", "--under=HL_ZE_TUNE=force-offered:0"]
    stack = OPTIMISING_STACK | posing("discrete+group=64")
    printed = run(sys.executable, "-B", SCHEDULES, 25, *settings, **PRELOAD, **stack).stdout
    assert re.search(r"off: 1 passed .*folded_launches=2 tuned_launches=0", printed)
    assert re.search(r"offered:0: 1 passed .*folded_launches=0 tuned_launches=2", printed)
