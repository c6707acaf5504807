"""The bridge serves a correct client, and each of its strict checks fires on one that is not."""

import pytest
from harness import SIMULATED_STACKS, TEST_BRIDGE, posing, run, stats

BROKEN_RULES = {
    "unordered": "no ordering between a command and one on its own stream",
    "other_stream": "no ordering between a command and one on another stream",
    "freed": "memory was freed while in use",
    "host_memory": "host memory was given back",
    "outside": "outside its allocation",
    "dead_handle": "dead handle",
    "event_reset": "was reset while in use",
    "shared_kernel": "two threads use one kernel",
    "shared_list": "two threads use one command list",
    "executed_in_flight": "a command list was executed again while in use",
    "reset_in_flight": "a command list was reset while in use",
    "destroyed_in_flight": "CommandList was destroyed while in use",
    "fence_in_flight": "a fence was submitted again while in use",
    "unordered_lists": "no ordering between a command and one on its own stream",
    "dead_argument": "dead handle: the allocation at",
    "dead_copy_source": "dead handle: the allocation at",
    "address_reused": "dead handle: the allocation at",
    "dead_kernel": "not a live Kernel",
    "dead_module": "not a live Module",
    "dead_image": "not a live Image",
    "dead_event": "not a live Event",
    "event_not_reset": "an event was signalled again with no reset",
}
# Each with a device that has the fault.
DRIVER_FAULTS = {
    "wide_blit": ("discrete", "drops most of a row of 32770 bytes"),
    "blit_pitch": ("discrete", "pitch overflows a blit's 18 bits"),
    "far_blit": ("discrete+mib=8192", "a copy engine cuts a region's offset to 32 bits"),
    "far_copy": ("discrete+mib=8192", "a compute engine cuts a copy's offset to 32 bits"),
    "host_gaps": ("integrated+old", "cannot map pitched host memory"),
    "host_memory_replayed": ("discrete", "names ordinary memory ran twice"),
    "stale_texture": ("integrated+pci=9a49", "stale texture cache"),
}


def strictly(program, case, pose):
    return run(program, case, HL_ZE_BRIDGE_STRICT=1, **posing(pose))


@pytest.mark.parametrize("rule", BROKEN_RULES)
def test_a_broken_rule_is_reported(rule):
    reports = strictly("rule_breaker", rule, "discrete").stderr.splitlines()
    assert reports
    assert all("violation: " in report and BROKEN_RULES[rule] in report for report in reports)


@pytest.mark.parametrize("fault", DRIVER_FAULTS)
def test_a_fault_of_intels_driver_is_refused(fault):
    pose, message = DRIVER_FAULTS[fault]
    [report] = strictly("rule_breaker", fault, pose).stderr.splitlines()
    assert "violation: " in report and message in report


@pytest.mark.parametrize(
    "case, pose, output",
    [
        ("ordered_by_an_event", "discrete", "no rule is broken\n"),
        ("replay_with_barriers", "integrated+old", "10 30 50\n"),
        ("replay_in_order", "discrete", "10 30 50\n"),
        ("kernel_properties", "discrete", "3 arguments, groups of 1024, 0 spilled\n"),
        ("kernel_properties", "kernelgroup=64+spill=96", "3 arguments, groups of 64, 96 spilled\n"),
        ("texture_read_in_the_next_list", "integrated+pci=9a49", "1\n"),
        ("through_the_copy_engine", "discrete", "4096 bytes\n"),
        ("through_the_copy_engine", "discrete+lossy", "2048 bytes\n"),
        # The client holds two of the 256 already.
        ("full_device", "mib=1", "254 fit\n254 fit\n"),
        ("memory_that_stays_out", "discrete", "recovered\n"),
    ],
)
def test_a_correct_client_is_served(case, pose, output):
    result = strictly("rule_keeper", case, pose)
    assert (result.stdout, result.stderr) == (output, "")


def test_a_small_copy_waits_for_an_event_that_is_signalled_later():
    # The strict bridge cannot follow a wait that is appended before its signal.
    assert run("rule_keeper", "small_copy_behind_an_event", **posing("discrete")).stdout == "9\n"


def over_intels_driver(stack):
    changes = SIMULATED_STACKS[stack]
    layer = {"ZE_ENABLE_ALT_DRIVERS": TEST_BRIDGE, "HL_ZE_BRIDGE_STRICT": 1, "TEST_SIMULATED": 1}
    return changes | layer | {"HL_ZE_BRIDGE_WRAPS": "libze_intel_gpu.so.1"}


@pytest.mark.parametrize("stack", SIMULATED_STACKS)
@pytest.mark.parametrize("rule", ["unordered", "freed", "outside", "executed_in_flight"])
def test_a_broken_rule_is_reported_over_intels_driver(stack, rule):
    [report] = run("rule_breaker", rule, **over_intels_driver(stack)).stderr.splitlines()
    assert "violation: " in report and BROKEN_RULES[rule] in report


@pytest.mark.parametrize("stack", SIMULATED_STACKS)
def test_the_library_breaks_no_rule_over_intels_driver(stack):
    cases = ["replay_ends", "replay_keeps_the", "crops"]
    result = run("conformance", *cases, **over_intels_driver(stack))
    assert "violation" not in result.stderr and stats(result)["replay_hits"] > 0
