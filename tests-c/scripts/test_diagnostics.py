"""The settings for finding a fault, and diagnostics that never harm the application."""

import json
import os
import re
import subprocess
import sys

import pytest
from harness import (
    COMMAND,
    PRELOAD,
    PROGRAMS,
    SIMULATED_STACKS,
    check_workload,
    environment,
    posing,
    run,
    stats,
)

# A program in which `workload()` runs its 20 kernels.
PRELUDE = f"""
import ctypes, os, resource, signal, subprocess, sys
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
workload = ctypes.CDLL({str(PROGRAMS / "libvisible.so")!r}).workload
"""


def script(text, **changes):
    return run(sys.executable, "-c", PRELUDE + text, **PRELOAD, **changes)


def kernels_in(trace):
    events = json.loads(trace.read_text())["traceEvents"]
    return sum(event.get("cat") == "kernel" for event in events)


def settings(**changes):
    result = run(COMMAND, "settings", "--json", **changes)
    return json.loads(result.stdout) | {"warnings": result.stderr}


@pytest.mark.parametrize(
    "typed, mebibytes", [("512MB", 512), (" 1G", 1024), ("1.5 GiB", 1536), ("64", 64)]
)
def test_a_size_may_have_a_unit(typed, mebibytes):
    names = ["HL_ZE_POOL_MB", "HL_ZE_STAGING_MB", "HL_ZE_CACHE_MB"]
    found = settings(**dict.fromkeys(names, typed))
    assert [found[name] for name in names] == [mebibytes] * 3 and not found["warnings"]


def test_choices_as_people_type_them():
    found = settings(HL_ZE_DRIVER="Level Zero", HL_ZE_WAIT=" SPIN", HL_ZE_REPLAY="off")
    assert (found["HL_ZE_DRIVER"], found["HL_ZE_WAIT"]) == ("level-zero", "spin")
    assert found["HL_ZE_REPAIR"] and not found["HL_ZE_REPLAY"]
    found = settings(HL_ZE_WAIT="nap")
    assert found["HL_ZE_WAIT"] == "auto" and "use auto, spin or sleep" in found["warnings"]
    assert "\nHL_ZE_POOL_MB=0\nHL_ZE_REPAIR=0\n" in run(COMMAND, "settings", HL_ZE_SAFE=1).stdout


def test_a_misspelt_name_gets_a_warning():
    result = run("stock", HL_ZE_POOL=4, hl_ze_log="info", HL_ZE_NOTHING="", **PRELOAD)
    check_workload(result)
    warnings = re.findall(
        r'warning: "(\w+)" is not a setting.* (\w+)$', result.stderr, re.MULTILINE
    )
    assert sorted(warnings) == [("HL_ZE_POOL", "HL_ZE_POOL_MB"), ("hl_ze_log", "HL_ZE_LOG")]


def test_paths_start_at_home_or_where_the_first_use_was(tmp_path):
    (tmp_path / "later").mkdir()
    first_use = "ctypes.CDLL(None).halide_ze_get_device_count(None, ctypes.byref(ctypes.c_int()))"
    paths = {"HOME": tmp_path, "HL_ZE_TRACE": "~/trace.json", "HL_ZE_CACHE_DIR": "cache"}
    script(
        f"{first_use}; os.chdir('later'); workload()", cwd=tmp_path, HL_ZE_CACHE_MB=None, **paths
    )
    assert kernels_in(tmp_path / "trace.json") == 20
    assert list((tmp_path / "cache").iterdir()) and not list((tmp_path / "later").iterdir())


@pytest.mark.parametrize(
    "changes", [{"HL_ZE_STATS": 1}, {"HL_ZE_SUBMIT": "?"}, {"HL_ZE_LOG": "trace"}], ids=str
)
def test_a_closed_standard_error_raises_no_signal(changes):
    reader, writer = os.pipe()
    os.close(reader)
    changed = environment(**{"HL_ZE_STATS": 0} | PRELOAD | changes)
    result = subprocess.run(PROGRAMS / "stock", stdout=subprocess.PIPE, stderr=writer, env=changed)
    os.close(writer)
    assert (result.returncode, result.stdout) == (0, b"0 wrong\n")


def test_a_trace_to_a_closed_pipe_raises_no_signal_and_hides_none():
    text = """
reader, writer = os.pipe()
os.environ["HL_ZE_TRACE"] = f"/dev/fd/{writer}"
workload()
os.close(reader)
workload(), workload()
assert not signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGPIPE}) and not signal.sigpending()
# The application's own signal stays pending through a failed write of ours.
signal.raise_signal(signal.SIGPIPE)
kept = os.dup(2)
os.dup2(writer, 2)
ctypes.CDLL(None).halide_ze_get_stats(None)
os.dup2(kept, 2)
assert signal.sigpending() == {signal.SIGPIPE}
"""
    result = script(text)
    check_workload(result, times=3)
    assert result.stderr.count("the trace ends here: Broken pipe") == 1


def test_a_trace_at_the_limit_of_a_files_size_raises_no_signal(tmp_path):
    text = "workload(); resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))"
    assert "File too large" in script(text, HL_ZE_TRACE=tmp_path / "trace.json").stderr


@pytest.mark.parametrize("simulated", SIMULATED_STACKS.values(), ids=SIMULATED_STACKS)
def test_a_cache_at_the_limit_of_a_files_size_raises_no_signal(simulated, tmp_path):
    # PoCL's compiler writes files of its own, and Intel's does not.
    text = "resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)); workload()"
    result = script(text, HL_ZE_CACHE_DIR=tmp_path, HL_ZE_CACHE_MB=8, HL_ZE_LOG="info", **simulated)
    assert stats(result)["launches"] == 20 and "File too large" in result.stderr
    assert not list(tmp_path.iterdir())


def test_a_child_leaves_its_parents_trace_alone(tmp_path):
    text = f"workload(); workload(); subprocess.run({str(PROGRAMS / 'stock')!r}); workload()"
    (tmp_path / "trace.json").write_text("old" * 100000)
    result = script(text, HL_ZE_TRACE=tmp_path / "trace.json")
    [childs] = tmp_path.glob("trace.*.json")
    assert (kernels_in(tmp_path / "trace.json"), kernels_in(childs)) == (60, 20)
    assert f"this one uses {childs}" in result.stderr


def test_a_forked_child_does_not_keep_an_ended_trace_taken(tmp_path):
    text = """
library = ctypes.CDLL(None)
reader, writer = os.pipe()
assert library.halide_ze_trace_start(b"trace.json") == 0
if os.fork() == 0:
    os.close(writer), os.read(reader, 1), os._exit(0)
assert library.halide_ze_trace_stop() == library.halide_ze_trace_start(b"trace.json") == 0
workload()
"""
    script(text, cwd=tmp_path)
    assert kernels_in(tmp_path / "trace.json") == 20


def test_a_trace_takes_no_standard_descriptor(tmp_path):
    text = """
os.close(2)
workload()
assert not os.path.exists("/proc/self/fd/2") or "trace" not in os.readlink("/proc/self/fd/2")
"""
    script(text, HL_ZE_TRACE=tmp_path / "trace.json", HL_ZE_LOG="debug")
    assert kernels_in(tmp_path / "trace.json") == 20


def test_a_trace_stays_out_of_a_file_that_has_taken_its_descriptor(tmp_path):
    text = """
workload()
links = {int(n): os.path.realpath(f"/proc/self/fd/{n}") for n in os.listdir("/proc/self/fd")}
[number] = [number for number, path in links.items() if path.endswith("trace.json")]
os.dup2(os.open("own", os.O_CREAT | os.O_WRONLY), number)
workload(), workload()
os.write(number, b"mine")
"""
    result = script(text, cwd=tmp_path, HL_ZE_TRACE="trace.json")
    assert (tmp_path / "own").read_text() == "mine" and "closed its descriptor" in result.stderr


def test_the_debug_log_shows_each_step():
    result = run("stock", HL_ZE_LOG="debug", **PRELOAD)
    counters = check_workload(result)
    log = result.stderr.partition("halide_ze: launches=")[0]
    lines = re.findall(r"^halide_ze: debug: (.*)$", log, re.MULTILINE)

    def count(pattern):
        return sum(bool(re.match(pattern, line)) for line in lines)

    assert count(r"launch _kernel_\w+ .*\[\d+, \d+, \d+\] groups of") == counters["launches"]
    assert count(r"allocate .*from the pool") == counters["pool_hits"]
    assert count(r"allocate .*from the driver") > 0
    assert count(r"wait ") >= counters["host_waits"] > 0
    for way, counter in [("upload", "bytes_to_device"), ("download", "bytes_to_host")]:
        sizes = re.findall(rf"debug: {way} of (\d+) bytes.*, route staged", log)
        assert sum(map(int, sizes)) == counters[counter]
    assert "trace: " not in result.stderr
    assert run("stock", HL_ZE_LOG="trace", **PRELOAD).stderr.count("halide_ze: trace: ") >= 20


def test_safe_mode_is_plain(tmp_path):
    def observe(**changes):
        names = ["threads/own", "download/rgb", "on-device/small", "frames/background"]
        trace = tmp_path / "trace.json"
        result = run(
            COMMAND, "selftest", *names, HL_ZE_TRACE=trace, **posing("discrete"), **changes
        )
        events = json.loads(trace.read_text())["traceEvents"]
        streams = {event["tid"] for event in events if event.get("cat") in ["kernel", "copy"]}
        routes = " ".join(
            {event["args"]["route"] for event in events if event.get("cat") == "copy"}
        )
        return stats(result), len(streams), set(re.findall("region|engine|kernel", routes))

    usual, streams, shortcuts = observe()
    assert usual["pool_hits"] > 0 and streams > 4 and shortcuts == {"region", "engine", "kernel"}
    safe, streams, shortcuts = observe(HL_ZE_SAFE=1)
    assert (streams, shortcuts) == (1, set())
    assert safe["pool_hits"] == safe["copy_engine_commands"] == 0
    # Where threads share the stream, one's wait may cover another's command.
    on_threads = 4 * 4 * 8
    assert safe["host_waits"] >= safe["launches"] + safe["copy_commands"] - on_threads
