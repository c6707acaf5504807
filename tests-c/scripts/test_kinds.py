"""Each kind of kernel that is wrong, does not fit or hides a mistake gets its values or its message."""

import os
import sys

from harness import BUILD, EXECUTING_STACKS, PRELOAD, ROOT, SIMULATED_STACKS, posing, run

KINDS = ROOT / "tests-c/differential/run_kinds.py"
# Intel's OpenCL compiles sooner than PoCL.
STACK = EXECUTING_STACKS.get("intel-cpu", {})


def kinds(pattern, *arguments, **changes):
    """The script fails if a case fails, if it runs none, or if the library launches nothing."""
    arguments += ("--one-variant",) if STACK else ("--one-variant", "--without=half")
    return run(sys.executable, "-B", KINDS, pattern, *arguments, **STACK, **changes).stdout


def test_right_pipelines_that_look_like_wrong_ones_get_no_message():
    passed = kinds("rightly|accumulators_in|that_is_a_float|beside_a_wider_type", **PRELOAD)
    assert passed.endswith("\n7 passed\n")


def test_a_blocks_memory_is_repaired_or_the_launch_fails():
    cases = "place_reused_(by|within|before)|slices_for|of_a_neighbour|double_constant/|heap_beyond"
    assert kinds(cases, **PRELOAD).endswith("\n10 passed\n")


def test_what_the_device_lacks_runs_in_global_memory_also_checked():
    cases = "two_tables|with_atomics|uploaded_and_larger"
    assert kinds(cases, HL_ZE_CHECK=1, **PRELOAD).endswith("\n3 passed\n")
    kinds("no_format|bfloat16", "--linked", BUILD / "lib/libhalide_ze.a")


def test_the_check_names_each_mistake():
    assert kinds("mistakes/", HL_ZE_CHECK=1, **PRELOAD).endswith("\n9 passed\n")


def test_the_check_works_where_kernels_cannot_reach_the_hosts_memory():
    cases, pose = "mistakes/|padding_that", posing("discrete+coarse")
    assert kinds(cases, HL_ZE_CHECK=1, **PRELOAD, **pose).endswith("\n10 passed\n")


def test_the_check_passes_halides_own_padding():
    assert kinds("padding_that|at_an_arrays_end", HL_ZE_CHECK=1, **PRELOAD).endswith("\n2 passed\n")


def test_fences_reach_intels_machine_code():
    intel = ["--intel", f"{os.environ['TOOLS_DIR']}/intel-22"] if SIMULATED_STACKS else []
    cases = "barriers/(two_stages|shared_after_registers|heap_after_shared|tile_overwritten)"
    kinds(cases, *intel, **PRELOAD)


def test_kernels_that_the_stock_runtime_gets_wrong_are_repaired():
    expressions = "conditions_lane|by_a_reused|float_cast|bool_sum|own_negated"
    others = "vector_(after|in)|read_after_a_store|same_step|tuple_swap|names/of_(temp|two_kernels)"
    kinds(f"{expressions}|{others}|names/of_a_parameter/gather|names/of_a_stage/digit", **PRELOAD)


def test_linked():
    kinds("three_lanes_of_everything", "--linked", BUILD / "lib/libhalide_ze.a")
