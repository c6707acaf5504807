"""Valgrind finds nothing of ours."""

import re
from pathlib import Path

import pytest
from harness import PRELOAD, PROGRAMS, check_workload, run, stats


def under_valgrind(tmp_path, *command, **changes):
    """Fails on any finding that valgrind.supp does not explain, and returns the run."""
    # A first run fills the caches, which keeps PoCL's compiler out of the slow one. Valgrind hides
    # some of the CPU's features, so both runs compile for a CPU that has none of them.
    changes |= {"HL_ZE_CACHE_DIR": tmp_path, "HL_ZE_CACHE_MB": None}
    changes |= {"POCL_LLVM_CPU_NAME": "x86-64", "POCL_KERNELLIB_NAME": "sse2"}
    run(*command, **changes)
    log, program = tmp_path / "log", tmp_path / "program"
    # Valgrind 3.19 gives up on the DWARF 5 in Halide's debug runtime.
    run("strip", "--strip-debug", PROGRAMS / command[0], "-o", program)
    options = ["--leak-check=full", "--show-leak-kinds=definite", "--num-callers=40"]
    options += [f"--suppressions={Path(__file__).with_name('valgrind.supp')}", f"--log-file={log}"]
    result = run("valgrind", *options, program, *command[1:], **changes)
    reports = re.split(r"==\d+== \n", log.read_text())
    assert "ERROR SUMMARY" in reports[-1]
    assert [report for report in reports if " at 0x" in report] == []
    return result


@pytest.mark.parametrize("program, changes", [("static_last", {}), ("stock", PRELOAD)])
def test_valgrind_on_the_workload(program, changes, tmp_path):
    check_workload(under_valgrind(tmp_path, program, **changes))


def test_valgrind_on_the_suite(tmp_path):
    cases = ["crops", "copies_of", "copies_within", "runtimes", "errors_in_buffers"]
    cases += [
        "threads_make",
        "streams_order",
        "lifetimes_release",
        "replay_ends",
        "allocator_moves",
    ]
    assert stats(under_valgrind(tmp_path, "conformance", *cases))["launches"] >= 20
