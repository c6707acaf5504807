"""Pipelines whose OpenCL C is wrong, or does not fit, give the CPU's values."""

import os
import re
import sys
from pathlib import Path

import pytest
from harness import BUILD, EXECUTING_STACKS, OLD_HALIDES, PRELOAD, ROOT, posing, run, stats

TOOLS = Path(os.environ["TOOLS_DIR"])
FAULTS = ROOT / "tests-c/differential/faults.py"
DIFFERENTIAL = ROOT / "tests-c/differential/run.py"
VERSIONS = ["21", *OLD_HALIDES]
BINDINGS = {
    "21": None,
    "19": TOOLS / "halide19",
    "14": TOOLS / "halide14-python/usr/lib/python3/dist-packages",
}

EVERY_VERSION = {
    "three-lane access",
    "float remainder",
    "unsigned division by zero",
    "bit count",
    "constant of the wrong type",
    "lane of a reused constant",
    "arithmetic on conditions",
    "order of conditions",
    "bool as one bit",
    "64-bit atomic",
    "atomic in shared memory",
    "atomic in private memory",
    "updated texture",
    "reserved name",
    "helper for a missing type",
}
NEWER = {"lanes 10 to 15", "vector built by lanes"}
KINDS = {
    "21": EVERY_VERSION | NEWER | {"constant reused as another type"},
    "19": EVERY_VERSION | NEWER,
    "14": EVERY_VERSION | {"rounding of ties"},
}


def python(*arguments, version="21", **changes):
    return run(sys.executable, "-B", *arguments, PYTHONPATH=BINDINGS[version], **changes)


def jit(*arguments, **changes):
    return python(FAULTS, *arguments, HL_ZE_LOG="info", **PRELOAD, **changes)


def repairs(result):
    return set(re.findall(r"repaired: (.+?)(?: \(.*)?$", result.stderr, re.MULTILINE))


@pytest.mark.parametrize("version", VERSIONS)
def test_each_kind_is_repaired_linked_and_preloaded(version, tmp_path):
    # PoCL has no fp16, so the helpers that `cl_half` adds must go.
    python(
        FAULTS, "repairs", "--features=cl_atomics64-cl_half", "--emit", tmp_path, version=version
    )
    headers = os.environ["HALIDE_INCLUDE_DIRS"].split(":")[0]
    build = [
        "cc",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-isystem",
        headers,
        ROOT / "tests-c/link/faults.c",
    ]
    build += [tmp_path / "gpu.o", tmp_path / "cpu.o"]
    ours = [BUILD / "lib/libhalide_ze.a", "-Wl,--undefined=halide_ze_version"]
    for name, libraries, changes in [("linked", ours, {}), ("stock", [], PRELOAD)]:
        run(*build, *libraries, "-ldl", "-lpthread", "-lm", "-o", tmp_path / name)
        result = run(tmp_path / name, HL_ZE_LOG="info", **changes)
        assert "differs" not in result.stdout
        assert 14 < result.stdout.count("agrees") < stats(result)["launches"]
        assert repairs(result) == KINDS[version]


def test_the_jit_is_repaired():
    names = ["rgb", "float_remainder", "sixteen_lanes", "popcount", "maximum_of_longs"]
    result = jit(*names, "negative_extent", "--features=cl_atomics64-cl_half")
    assert result.stdout.count(": 0 wrong\n") == len(names) + 1
    assert stats(result)["repairs"] >= len(names) + 1


def test_a_fault_shows_with_repairs_off():
    result = jit("float_remainder", HL_ZE_REPAIR=0)
    assert re.fullmatch(r"float_remainder: [1-9]\d* wrong\n", result.stdout)
    assert stats(result)["launches"] == 1 and not repairs(result)


def test_a_group_above_the_limit_runs():
    result = jit("tile_with_an_apron", POCL_MAX_WORK_GROUP_SIZE=256)
    assert result.stdout == "tile_with_an_apron: 0 wrong\n"
    assert stats(result)["folded_launches"] == 1


@pytest.mark.parametrize("version", ["21", "19"])
def test_a_kernel_that_the_device_cannot_build_need_not_be_launched(version):
    device = posing("integrated+nofp64")
    result = jit("double_never_launched", "--features=cl_doubles", version=version, **device)
    assert result.stdout == "double_never_launched: 0 wrong\n"
    assert stats(result)["launches"] == 1
    # Halide 21 has no helpers for doubles.
    assert repairs(result) == ({"helper for a missing type"} if version == "19" else set())


def test_strict_float_divides_as_the_cpu_does():
    result = jit("quotient", "--features=strict_float")
    assert result.stdout == "quotient: 0 wrong\n"
    assert repairs(result) == {"strict float"}


def test_a_module_that_was_right_is_not_repaired():
    result = jit("plain")
    assert result.stdout == "plain: 0 wrong\n"
    assert (stats(result)["launches"], stats(result)["repairs"]) == (1, 0)


@pytest.mark.parametrize(
    "version, stack",
    [(version, "pocl") for version in VERSIONS]
    + [("21", stack) for stack in EXECUTING_STACKS if stack != "pocl"],
)
def test_a_seeded_part_of_the_differential_test(version, stack):
    """Each of its processes checks that the library launched its kernels."""
    arguments = ["--sample=4", f"--seed={version}{len(stack)}"]
    arguments += ["--without=half"] if stack == "pocl" else []
    result = python(DIFFERENTIAL, *arguments, version=version, **PRELOAD, **EXECUTING_STACKS[stack])
    assert re.search(r"[1-9]\d* passed", result.stdout)


@pytest.mark.parametrize(
    ("mode", "cases"),
    [
        ("force-offered:0", "gathered_pair/.*/1$"),
        ("force-cpu:1", "--sample=2"),
        ("force-gpu:1", "--sample=2"),
    ],
)
def test_the_optimisers_forms_give_the_same_values(mode, cases):
    settings = {"HL_ZE_TUNE": mode, "HL_ZE_LOG": "info"}
    result = python(DIFFERENTIAL, cases, "--without=half", version="21", **PRELOAD, **settings)
    assert re.search(r"[1-9]\d* passed", result.stdout) and " is forced" in result.stderr
