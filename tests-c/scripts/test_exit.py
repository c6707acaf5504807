"""What a global's destructor and a running thread can do at exit, linked and under the preload."""

import pytest
from harness import EXECUTING_STACKS, PRELOAD, PROGRAMS, SIMULATED_STACKS, posing, run, stats

FRONTS = pytest.mark.parametrize("runtime", ["static", "stock"])
ENDS_EARLY = {"posing": posing("discrete+endsearly")}
ENDS_EARLY |= {name: stack for name, stack in EXECUTING_STACKS.items() if name != "pocl"}
NO_COMPILER = "the process is exiting, and the driver or its compiler has ended"


def at_exit(what, runtime, place="program", **changes):
    """Runs lifecycle/late.cpp. A hang gives the status 124."""
    command = {
        "program": [PROGRAMS / f"late_{runtime}"],
        "library": [PROGRAMS / f"late_{runtime}_in_library"],
        "plug-in": [PROGRAMS / "plugin_host", PROGRAMS / f"liblate_{runtime}_library.so"],
    }[place]
    preload = PRELOAD if runtime == "stock" else {}
    return run("timeout", 120, *command, AT_EXIT=what, **preload, **changes)


@FRONTS
@pytest.mark.parametrize("what", ["frame", "odd_frame", "cropped_frame", "worker"])
def test_frames_run_where_the_driver_lasts(runtime, what):
    result = at_exit(what, runtime, HL_ZE_BRIDGE_STRICT=1, **posing("discrete"))
    assert result.stdout == "right\n" and "violation" not in result.stderr
    assert stats(result)["launches"] == 2


@FRONTS
@pytest.mark.parametrize("place", ["library", "plug-in"])
def test_a_librarys_global_runs_a_frame_too(runtime, place):
    result = at_exit("frame", runtime, place)
    assert result.stdout == "right\n" and stats(result)["launches"] >= 1


@FRONTS
@pytest.mark.parametrize("what", ["new_pipeline", "wide_frame"])
def test_work_that_needs_a_compiler_fails(runtime, what, tmp_path):
    result = at_exit(what, runtime, POCL_CACHE_DIR=tmp_path)
    assert result.stdout == "failed\n" and NO_COMPILER in result.stderr


@FRONTS
@pytest.mark.parametrize("stack", ENDS_EARLY)
def test_a_driver_that_ends_early_leaves_what_was_newer(runtime, stack):
    result = at_exit("download", runtime, HL_ZE_LOG="debug", **ENDS_EARLY[stack])
    assert result.stdout == "right\n"
    # The large buffer is not saved, since the host has the same bytes.
    assert result.stderr.count("upload of") == result.stderr.count("download of") == 2
    for what in ["frame", "worker"]:
        result = at_exit(what, runtime, **ENDS_EARLY[stack])
        assert result.stdout == "failed\n" and NO_COMPILER in result.stderr


@FRONTS
def test_nothing_is_saved_where_the_driver_lasts(runtime):
    result = at_exit("frame", runtime, HL_ZE_LOG="debug")
    assert result.stdout == "right\n" and result.stderr.count("download of") == 1


@FRONTS
@pytest.mark.parametrize("place", ["program", "library"])
def test_running_threads_get_no_wrong_frame(runtime, place):
    result = at_exit("nothing", runtime, place, RUNNING_THREADS="same_frame")
    assert stats(result)["launches"] >= 10 and "Error" not in result.stderr


@FRONTS
@pytest.mark.parametrize("stack", ENDS_EARLY)
def test_running_threads_outlive_a_driver_that_ends_early(runtime, stack):
    """Nor do they keep a global from its pixels, or from freeing its buffers."""
    result = at_exit("download", runtime, RUNNING_THREADS="same_frame", **ENDS_EARLY[stack])
    assert result.stdout == "right\n" and stats(result)["launches"] >= 10
    assert "Error" not in result.stderr


@FRONTS
@pytest.mark.parametrize("work", ["new_pipeline", "wide_frame"])
def test_running_threads_that_need_a_compiler_do_not_spoil_the_exit(runtime, work):
    result = at_exit("frame", runtime, RUNNING_THREADS=work)
    assert result.stdout == "right\n" and stats(result)["launches"] >= 2
    assert "Error" not in result.stderr


@pytest.mark.parametrize("stack", SIMULATED_STACKS)
def test_intels_driver_needs_no_compiler_for_its_own_copies(stack, tmp_path):
    """Nothing executes, so the pixels may be anything."""
    changes = SIMULATED_STACKS[stack] | {"HL_ZE_CACHE_DIR": tmp_path, "HL_ZE_CACHE_MB": None}
    result = at_exit("new_pipeline", "static", **changes)
    assert result.stdout == "failed\n" and NO_COMPILER in result.stderr
    at_exit("frame", "static", RUNS_BOTH_PIPELINES=1, **changes)
    for what in ["new_pipeline", "odd_frame", "cropped_frame", "texture"]:
        result = at_exit(what, "static", **changes)
        assert result.stdout in ("right\n", "wrong\n") and stats(result)["modules_compiled"] == 0
    result = at_exit("nothing", "stock", RUNNING_THREADS="same_frame", TEST_SIMULATED=1, **changes)
    assert stats(result)["launches"] >= 10
