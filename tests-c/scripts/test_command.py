"""The halide-ze command, the trace, the examples and the benchmark."""

import collections
import json
import signal
import subprocess
import sys

import pytest
from harness import (
    BUILD,
    COMMAND,
    NO_DRIVER,
    PROGRAMS,
    ROOT,
    check_workload,
    environment,
    posing,
    run,
    stats,
)


def checks(status, **changes):
    report = json.loads(run(COMMAND, "doctor", "--json", status=status, **changes).stdout)
    return {check["check"]: check["status"] for check in report["checks"]}


def test_help():
    text = run(COMMAND, "--help").stdout
    assert all(name in text for name in ["devices", "doctor", "run", "precompile", "--json"])


def test_devices():
    text = run(COMMAND, "devices", **posing("discrete")).stdout
    assert "[chosen]" in text and "1024 items and 64 KiB" in text
    assert "0: " in run(COMMAND, "devices", HL_GPU_DEVICE=5, status=1).stdout


def test_doctor(tmp_path):
    assert set(checks(0).values()) == {"ok"}
    assert checks(0, **NO_DRIVER)["driver"] == "warning"
    (tmp_path / "libocloc.so").write_text("")
    assert (
        checks(1, LD_LIBRARY_PATH=tmp_path, **posing("discrete+nosource"))["compiler"] == "failed"
    )
    (tmp_path / "libze_loader.so.1").write_text("")
    found = checks(1, LD_LIBRARY_PATH=tmp_path)
    assert (found["loader"], found["kernel"]) == ("failed", "skipped")


@pytest.mark.parametrize(
    "program, status",
    [
        ("static_after_objects", "linked"),
        ("shared_stock_runtime", "linked"),
        ("stock_stripped", "needs_preload"),
    ]
    + [("jit", "needs_preload"), ("libhidden.so", "needs_preload"), ("plugin_host", "no_pipeline")],
)
def test_doctor_reads_a_binary(program, status, tmp_path):
    odd = tmp_path / 'a "quoted\\ name'
    odd.symlink_to(PROGRAMS / program)
    report = json.loads(run(COMMAND, "doctor", odd, "--json").stdout)
    assert (report["status"], report["binary"]) == (status, str(odd))


def test_doctor_refuses_what_is_no_binary():
    for path, cause in [
        (__file__, "not a 64-bit ELF"),
        ("/dev/zero", "not a file"),
        ("/absent", "No such file"),
    ]:
        assert cause in run(COMMAND, "doctor", path, status=1).stderr


def test_run_keeps_arguments_and_status():
    reached = run(COMMAND, "run", "--", PROGRAMS / "stock")
    check_workload(reached)
    assert "nothing reached" not in reached.stderr
    missed = run(
        COMMAND, "run", "--", "sh", "-c", 'echo "$1"; exit 7', "sh", "--json $HOME", status=7
    )
    assert missed.stdout == "--json $HOME\n" and "nothing reached" in missed.stderr
    run(COMMAND, "run", "--", "sh", "-c", "kill -SEGV $$", status=-signal.SIGSEGV)
    assert "No such file" in run(COMMAND, "run", "--", "absent-program", status=127).stderr


def test_run_forwards_signals():
    script = 'trap "exit 9" TERM; echo ready; while :; do sleep 0.05; done'
    with subprocess.Popen(
        [COMMAND, "run", "sh", "-c", script], stdout=subprocess.PIPE, env=environment()
    ) as process:
        assert process.stdout.readline() == b"ready\n"
        process.terminate()
        assert process.wait() == 9


def test_profile():
    program = PROGRAMS / "stock"
    errors = run(
        COMMAND, "run", "--profile", "--json", "sh", "-c", '"$0"; "$0"', program, HL_ZE_STATS=0
    ).stderr
    profile = json.loads(errors)
    assert [kernel["calls"] for kernel in profile["kernels"]] == [2] * 20
    assert all(kernel["microseconds"] > 0 for kernel in profile["kernels"])
    moved = {copy["name"]: copy["bytes"] for copy in profile["copies"]}
    assert (
        moved["download"]
        == profile["counters"]["bytes_to_host"]
        == 2 * (64 * 32 * 2 + 50 * 40 + 64 * 4)
    )
    assert "allocations reused" in run(COMMAND, "run", "--profile", program).stderr


@pytest.mark.parametrize("way", ["immediate", "batched"])
def test_trace(way, tmp_path):
    file, strict = tmp_path / 'my "trace".json', {"HL_ZE_BRIDGE_STRICT": 1, **posing("discrete")}
    cases = ["conformance", "threads_make", "streams_transfer"]
    result = run(*cases, HL_ZE_TRACE=file, HL_ZE_SUBMIT=way, **strict)
    events = json.loads(file.read_text())["traceEvents"]
    spans = collections.defaultdict(list)
    for event in events:
        spans[event.get("cat")].append(event)
    assert "violation" not in result.stderr
    assert len(spans["kernel"]) == stats(result)["launches"] == 126
    assert len(spans["copy"]) == stats(result)["copy_commands"]
    assert all(
        e["ph"] == "X" and e["name"].startswith("_kernel_output") and e["dur"] > 0
        for e in spans["kernel"]
    )
    assert (
        all(event["args"]["bytes"] > 0 for event in spans["copy"])
        and spans["compile"]
        and spans["wait"]
    )
    tracks = {
        event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"
    }
    assert len({event["tid"] for event in spans["kernel"]}) >= 4
    assert all(
        tracks[event["tid"]].startswith("stream ") for event in spans["kernel"] + spans["copy"]
    )


def test_tracing_forces_no_wait(tmp_path):
    result = run("conformance", "pipelines_stay", HL_ZE_TRACE=tmp_path / "%p.json")
    [file] = tmp_path.iterdir()
    assert (
        file.stem.isdigit()
        and file.read_text().count('"cat":"kernel"') == stats(result)["launches"]
    )


def test_photo_example(tmp_path):
    photo = BUILD / "examples/photo"
    result = run(photo, cwd=tmp_path)
    assert "the same pixels" in result.stdout and stats(result)["launches"] > 0
    assert "1920x1080" in run(photo, "enhanced.png", "twice.png", cwd=tmp_path).stdout
    assert (tmp_path / "twice.png").read_bytes().startswith(b"\x89PNG")
    assert "Not a PNG" in run(photo, __file__, status=1).stderr


def test_streaming_example():
    result = run(BUILD / "examples/streaming", HL_ZE_BRIDGE_STRICT=1, **posing("discrete"))
    assert "0 wrong frames" in result.stdout and stats(result)["copy_engine_commands"] == 480


def test_benchmark_counts_driver_calls():
    result = run(sys.executable, ROOT / "bench/run.py", BUILD, "chain_256", "strip", "--rounds", 2)
    assert "| 16 kernels at 256x256 | 15 / 16 / 0 | 0 / 0 / 0 | 0 / 0 / 0 |" in result.stdout
    assert "| Strip of 2,160 rows | 0 / 0 / 2,160 | 0 / 0 / 1 | 0 / 0 / 1 |" in result.stdout
