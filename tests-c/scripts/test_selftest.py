"""halide-ze selftest passes where the bytes are right, and says what is wrong where not."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from harness import COMMAND, NO_DRIVER, SIMULATED_STACKS, environment, posing, run

STRICT = {"HL_ZE_BRIDGE_STRICT": 1}


def selftest(*arguments, status=0, **changes):
    changes = {"HL_ZE_CACHE_MB": None, "HL_ZE_TUNE": None} | changes
    result = run(COMMAND, "selftest", "--json", *arguments, status=status, **changes)
    report = json.loads(result.stdout)
    assert report["ok"] == (status == 0)
    assert status or "violation" not in result.stderr
    return {check["check"]: check for check in report["checks"]}


def test_every_check_passes_on_a_discrete_gpu():
    checks = selftest(**posing("discrete"), **STRICT)
    assert len(checks) > 140 and {check["status"] for check in checks.values()} == {"ok"}
    assert all(checks[name]["bytes_per_second"] > 0 for name in checks if "load/" in name)
    assert checks["latency/launch-and-wait"]["microseconds"] > 0
    assert "copy engine" not in checks["download/1MiB-64"]["detail"]
    assert "copy engine" in checks["download/1MiB+64"]["detail"]
    assert "kernel" in checks["upload/rows-of-64B-1"]["detail"]
    assert "kernel" not in checks["upload/rows-of-64B+1"]["detail"]


def test_it_prints_a_line_for_each_check():
    result = run(COMMAND, "selftest", " Frames/zero", "upload/4KiB", **posing("integrated"))
    _, upload, frames, end, _, summary = result.stdout.splitlines()
    assert upload.startswith("ok       upload/4KiB") and "B/s" in upload
    assert "with 0 B copied" in frames and "exit" in end
    assert summary == "3 passed, 0 failed, 0 skipped"


def test_it_names_the_setting_that_avoids_a_bad_route():
    names = ["kernels/first", "upload/1MiB", "download/1MiB"]
    checks = selftest(*names, status=1, **posing("discrete+lossy"))
    failed = {name: check for name, check in checks.items() if check["status"] != "ok"}
    assert set(failed) == {"upload/1MiB+64", "download/1MiB+64"}
    for check in failed.values():
        assert "copy engine" in check["detail"] and "of 1048640 bytes are wrong" in check["detail"]
        assert (check["status"], check["avoided_by"]) == ("wrong", "HL_ZE_SAFE=1")
    selftest(*names, HL_ZE_SAFE=1, **posing("discrete+lossy"))


def test_the_users_way_to_submit_is_kept():
    checks = selftest("submit/immediate/latency", "submit/batched/latency", HL_ZE_SUBMIT="Batched")
    assert [check["status"] for check in checks.values()] == ["skipped", "ok", "ok"]


@pytest.mark.parametrize("number, word", [(signal.SIGKILL, "CRASHED"), (signal.SIGSTOP, "HUNG")])
def test_the_other_checks_outlive_a_crash_or_a_hang(number, word):
    names = ["kernels/first", "kernels/dependent", "frames/pinned", "threads/own-buffers"]
    command = [COMMAND, "selftest", "--timeout", "8", *names]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment()) as process:
        process.stdout.readline()
        worker = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
        os.kill(int(worker), number)
        lines = process.stdout.read().splitlines()
    assert sorted(line.split()[0] for line in lines[:5]) == [word, "ok", "ok", "ok", "ok"]
    assert process.returncode == 1 and "4 passed, 1 failed, 0 skipped" in lines
    assert any("HL_ZE_SAFE=1" in line and "passed a second time" in line for line in lines)


@pytest.mark.parametrize("simulated", SIMULATED_STACKS.values(), ids=SIMULATED_STACKS)
def test_it_fails_on_a_driver_that_executes_nothing(simulated, tmp_path):
    names = ["kernels/first", "latency/pipeline", "upload/4KiB", "download/4KiB", "frames/zero"]
    checks = selftest(*names, status=1, OCL_ICD_VENDORS=tmp_path, **simulated)
    assert [check["status"] for check in checks.values()] == ["wrong"] * 5 + ["ok"]
    assert "No setting" in checks["kernels/first"]["advice"]


def test_it_says_why_it_cannot_start():
    nothing = NO_DRIVER | {"HL_ZE_FALLBACK": 0}
    assert "libze-intel-gpu1" in run(COMMAND, "selftest", status=1, **nothing).stderr
    assert "--large" in run(COMMAND, "selftest", "large", status=1).stderr


def test_it_runs_through_a_dynamic_linker():
    linker = ["/lib64/ld-linux-x86-64.so.2", "--library-path", "/absent"]
    assert "2 passed, 0 failed" in run(*linker, COMMAND, "selftest", "kernels/first").stdout


@pytest.mark.parametrize("pose, place", [("integrated", "in place"), ("discrete", "device memory")])
def test_one_kernel_is_timed_on_both_kinds_of_memory(pose, place):
    lines = run(COMMAND, "selftest", "memory/", **posing(pose)).stdout.splitlines()
    device, allocator = (line for line in lines if "memory/" in line)
    assert "memory/device" in device and device.endswith("device memory")
    assert "memory/allocator" in allocator and allocator.endswith(place)
    assert all(re.search(r"\d [um]s ", line) for line in [device, allocator])
