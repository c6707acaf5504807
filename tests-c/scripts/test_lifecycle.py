"""What a program may still do while it exits, linked and under the preload."""

import json

import pytest
from harness import PRELOAD, PROGRAMS, posing, run, stats

BOTH_FRONTS = pytest.mark.parametrize(
    "program, changes", [("process_static", {}), ("process_stock", PRELOAD)]
)


def run_to_its_end(*command, **changes):
    """A hang gives the status 124."""
    return run("timeout", 120, PROGRAMS / command[0], *command[1:], **changes)


@BOTH_FRONTS
@pytest.mark.parametrize("pose", ["integrated", "discrete", "discrete+endsearly"])
def test_a_globals_destructor_gets_its_pixels(program, changes, pose):
    result = run(program, "late_download", HL_ZE_BRIDGE_STRICT=1, **posing(pose), **changes)
    assert result.stdout == "the last frame is right\n"
    assert stats(result)["launches"] == 80 and "violation" not in result.stderr


@BOTH_FRONTS
def test_threads_that_still_run_do_not_spoil_the_exit(program, changes):
    for _ in range(3):
        result = run_to_its_end(program, "running_threads", **changes)
        assert stats(result)["launches"] >= 160 and "Error" not in result.stderr


# Halide's own runtime waits for its own lock at exit, so this cannot work under the preload.
def test_a_signal_handler_may_exit():
    result = run_to_its_end("process_static", "signal", HL_ZE_LOG="info")
    assert "running on" in result.stderr


def test_a_trace_holds_every_launch_of_calls_that_repeat(tmp_path):
    file = tmp_path / "trace.json"
    strict = {"HL_ZE_BRIDGE_STRICT": 1, **posing("discrete")}
    result = run("conformance", "replay_makes", "replay_keeps_the", HL_ZE_TRACE=file, **strict)
    events = json.loads(file.read_text())["traceEvents"]
    kernels = [event for event in events if event.get("cat") == "kernel"]
    assert len(kernels) == stats(result)["launches"] > 200 and "violation" not in result.stderr
