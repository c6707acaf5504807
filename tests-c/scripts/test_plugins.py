"""Plug-ins that link the static library, beside each other and beside one with Halide's runtime."""

import itertools
import json
import shutil
import sys

import pytest
from harness import (
    BUILD,
    COMMAND,
    NO_DRIVER,
    OLD_HALIDES,
    PROGRAMS,
    ROOT,
    exports,
    posing,
    run,
    stats_of_each,
)

VENDORS = {name: PROGRAMS / f"libvendor_{name}.so" for name in ["module", "shared", "stock"]}
# Loads all the plug-ins, and then runs each twice, in turn.
HOST = """
import ctypes, os, sys
plugins = [ctypes.CDLL(path, getattr(os, sys.argv[1])) for path in sys.argv[2:]]
assert not any(plugin.halide_plugin_frame() for plugin in plugins * 2)
"""


def host(files, scope="RTLD_LOCAL", **changes):
    return run(sys.executable, "-c", HOST, scope, *files, **changes)


@pytest.mark.parametrize("scope", ["RTLD_LOCAL", "RTLD_GLOBAL"])
@pytest.mark.parametrize("order", list(itertools.permutations(VENDORS)), ids="-".join)
def test_each_plugin_keeps_its_own_runtime_and_allocator(order, scope):
    result = host([VENDORS[name] for name in order], scope, **posing("integrated"))
    seen = [
        (s["launches"], s["bytes_to_device"], s["bytes_to_host"]) for s in stats_of_each(result)
    ]
    assert seen == [(2, 0, 0)] * 2


def test_two_plugins_share_the_fallback():
    assert [s["launches"] for s in stats_of_each(host(VENDORS.values(), **NO_DRIVER))] == [2, 2]


@pytest.mark.parametrize("name", ["module", "shared"])
def test_a_plugin_keeps_its_own_exports_and_no_others(name):
    names = exports(VENDORS[name])
    assert {
        "brighten",
        "brighten_argv",
        "_Z8width_ofRKN6Halide7Runtime6BufferIhLin1ELi4EEE",
    } <= names
    prefixes = ("halide_", "_ZN6Halide", "_ZNK6Halide", "_ZN9halide_ze")
    assert {name for name in names if name.startswith(prefixes)} == {"halide_plugin_frame"}


@pytest.mark.parametrize(
    "runtime",
    ["libruntime_opencl.a", "tests-c/libruntime_debug.a"]
    + [f"tests-c/halide{version}/runtime.o" for version in OLD_HALIDES],
)
def test_the_version_script_hides_the_whole_runtime(runtime, tmp_path):
    files = [
        "-Wl,--whole-archive",
        BUILD / runtime,
        BUILD / "lib/libhalide_ze.a",
        "-Wl,--no-whole-archive",
    ]
    run("cc", "-shared", *files, f"-Wl,--version-script={ROOT}/exports/plugin.map", cwd=tmp_path)
    assert exports(tmp_path / "a.out") == set()


def test_each_plugin_writes_a_trace_of_its_own(tmp_path):
    third = shutil.copy(VENDORS["module"], tmp_path)
    result = host(
        [VENDORS["module"], VENDORS["shared"], third], HL_ZE_TRACE=tmp_path / "trace.json"
    )
    traces = list(tmp_path.glob("trace*.json"))
    assert len(traces) == 3 and all(str(trace) in result.stderr for trace in traces)
    profile = json.loads(run(COMMAND, "profile", "--json", *traces).stdout)
    assert profile["complete"] and [kernel["calls"] for kernel in profile["kernels"]] == [6]
