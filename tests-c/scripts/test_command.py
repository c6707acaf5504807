"""halide-ze devices and doctor, and the examples."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from harness import (
    BUILD,
    COMMAND,
    NO_DRIVER,
    PROGRAMS,
    ROOT,
    SIMULATED_STACKS,
    check_workload,
    posing,
    run,
    stats,
)


def checks(status, **changes):
    report = json.loads(run(COMMAND, "doctor", "--json", status=status, **changes).stdout)
    return {check["check"]: check["status"] for check in report["checks"]}


def test_help():
    text = run(COMMAND, "--help").stdout
    names = ["devices", "doctor", "selftest", "run", "profile", "precompile", "--json"]
    assert all(name in text for name in names)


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
    "setting", [{"HL_GPU_DEVICE": 7}, {"HL_GPU_DEVICE": "first"}, {"HL_OCL_DEVICE_TYPE": "acc"}]
)
def test_doctor_does_not_blame_the_driver_for_a_setting(setting):
    found = checks(1, **setting)
    assert (found["driver"], found["device"], found["kernel"]) == ("ok", "failed", "skipped")
    found = checks(1, **setting, **NO_DRIVER)
    assert (found["driver"], found["device"]) == ("warning", "failed") and "settings" not in found


def test_doctor_checks_level_zero_when_the_bridge_is_asked_for(tmp_path):
    (tmp_path / "libze_loader.so.1").write_text("")
    found = checks(0, LD_LIBRARY_PATH=tmp_path, HL_ZE_DRIVER="bridge")
    assert (found["loader"], found["driver"], found["kernel"]) == ("warning", "skipped", "ok")


def test_an_error_needs_no_log():
    result = run(COMMAND, "devices", status=1, HL_GPU_DEVICE=7, HL_ZE_LOG="off")
    assert result.stderr.count("there is no device 7") == 1


def test_doctor_gives_what_a_report_needs():
    report = json.loads(
        run(COMMAND, "doctor", "--json", HL_ZE_CACHE_MB="1G", HL_GPU_DEVICE=0).stdout
    )
    versions, settings = report["versions"], report["settings"]
    assert f"halide-ze {versions['library']}" == run(COMMAND, "--version").stdout.strip()
    assert re.fullmatch(r"1\.\d+\.\d+", versions["loader"]) and versions["driver"].startswith("1.")
    assert versions["compiler"].startswith("libpocl.so.") and report["compile_route"] == "driver"
    assert versions["kernel"] == os.uname().release
    assert (settings["HL_ZE_CACHE_MB"], settings["HL_GPU_DEVICE"]) == (1024, "0")
    lost = run(COMMAND, "doctor", "--json", status=1, **NO_DRIVER | {"HL_ZE_FALLBACK": 0})
    report = json.loads(lost.stdout)
    assert report["versions"]["driver"] is report["compile_route"] is report["device"] is None


@pytest.mark.parametrize("simulated", SIMULATED_STACKS.values(), ids=SIMULATED_STACKS)
def test_doctor_knows_intels_versions(simulated):
    report = json.loads(run(COMMAND, "doctor", "--json", status=1, **simulated).stdout)
    assert (report["versions"]["driver"], report["compile_route"]) == ("1.3.24595", "libocloc")
    assert report["versions"]["compiler"].startswith("libocloc.so ")


def test_the_bridge_can_be_picked():
    def is_bridged(choice):
        report = json.loads(run(COMMAND, "devices", "--json", HL_ZE_DRIVER=choice).stdout)
        return report["devices"][0]["fallback"]

    assert is_bridged("bridge") and not is_bridged("level-zero")
    assert "HL_ZE_DRIVER=bridge" in run(COMMAND, "devices").stdout


def test_doctor_lists_what_would_be_changed(tmp_path):
    source = tmp_path / "pipeline.c"
    source.write_text(
        'const char text[] = "/*OpenCL C */\\n__kernel void _kernel_f_s0_x(__global float *_f)\\n'
        '{\\n float _0 = _f[0];\\n float _1 = fmod(_0, _0);\\n _f[0] = _1;\\n}\\n";'
    )
    run("cc", "-c", source, cwd=tmp_path)

    def findings(path, **changes):
        report = json.loads(run(COMMAND, "doctor", "--json", path, **changes).stdout)
        return {(finding["pipeline"], finding["kind"]) for finding in report["findings"]}

    assert findings(tmp_path / "pipeline.o") == {("pipeline 1", "repair")}
    assert (
        findings(tmp_path / "pipeline.o", HL_ZE_REPAIR=0) == findings(PROGRAMS / "stock") == set()
    )
    assert ("chain", "split") in findings(PROGRAMS / "stock", **posing("integrated+group=256"))
    text = run(COMMAND, "doctor", PROGRAMS / "stock", **posing("integrated+group=256")).stdout
    assert re.search(r"^  lookup: .*would be split\n    in f0, output$", text, re.MULTILINE)
    nothing = NO_DRIVER | {"HL_ZE_FALLBACK": 0}
    assert "depends on the device" in run(COMMAND, "doctor", PROGRAMS / "stock", **nothing).stdout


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


def test_doctor_sees_a_runtime_with_a_prefix(tmp_path):
    """Halide 21 has no runtime_prefixes, so objcopy renames the symbols as that does."""
    archives = [BUILD / f"tests-c/lib{name}.a" for name in ["chain", "brighten", "scale", "lookup"]]
    workload = next(BUILD.glob("tests-c/CMakeFiles/workload.dir/link/*.o"))
    run("ld", "-r", workload, *archives, BUILD / "libruntime_opencl.a", "-o", tmp_path / "all.o")
    names = set(re.findall(r" halide_(\w+)$", run("nm", tmp_path / "all.o").stdout, re.MULTILINE))
    (tmp_path / "names").write_text("".join(f"halide_{name} mine_{name}\n" for name in names))
    run("objcopy", "--redefine-syms=names", "all.o", cwd=tmp_path)
    ours = ["-Wl,-u,halide_ze_version", BUILD / "lib/libhalide_ze.a"]
    run("cc", ROOT / "tests-c/link/main.c", "all.o", *ours, "-lstdc++", "-lm", cwd=tmp_path)
    program = tmp_path / "a.out"

    # The stock runtime cannot take the workload's misaligned crop.
    assert "CL_MISALIGNED_SUB_BUFFER_OFFSET" in run(program, status=None).stdout
    assert json.loads(run(COMMAND, "doctor", "--json", program).stdout)["status"] == "needs_preload"
    check_workload(run(COMMAND, "run", program))
    run("strip", program)
    assert "unless it was built with runtime_prefixes" in run(COMMAND, "doctor", program).stdout


def test_doctor_refuses_what_is_no_binary():
    for path, cause in [
        (__file__, "not a 64-bit ELF"),
        ("/dev/zero", "not a file"),
        ("/absent", "No such file"),
    ]:
        assert cause in run(COMMAND, "doctor", path, status=1).stderr


def test_doctor_names_the_pipelines():
    def names(program):
        return json.loads(run(COMMAND, "doctor", PROGRAMS / program, "--json").stdout)["names"]

    assert sorted(names("stock")) == ["brighten", "chain", "lookup", "scale"]
    assert names("stock_stripped") == [None] * 4


@pytest.mark.parametrize("flags", ["rc", "rcT"])
def test_doctor_reads_an_archive(flags, tmp_path):
    objects = [shutil.copy(BUILD / f"tests-c/{name}.o", tmp_path) for name in ["chain", "scale"]]
    run("ar", flags, "both.a", *(Path(file).name for file in objects), cwd=tmp_path)
    report = json.loads(run(COMMAND, "doctor", tmp_path / "both.a", "--json").stdout)
    assert (report["status"], report["pipelines"]) == ("needs_linking", 2)


@pytest.mark.parametrize("flag", ["-static", "-static-pie"])
def test_doctor_says_that_a_static_program_cannot_be_preloaded(flag, tmp_path):
    (tmp_path / "main.c").write_text("int main(void) { return 0; }")
    run("cc", flag, "main.c", cwd=tmp_path)
    assert "cannot be preloaded" in run(COMMAND, "doctor", tmp_path / "a.out").stdout


def test_doctor_does_not_read_a_huge_file_that_is_no_binary(tmp_path):
    with open(tmp_path / "video.raw", "wb") as file:
        file.truncate(3 << 30)
    limited = 'ulimit -v 500000; exec "$0" doctor "$1"'
    result = run("sh", "-c", limited, COMMAND, tmp_path / "video.raw", status=1)
    assert "not a 64-bit ELF" in result.stderr


def test_a_report_that_cannot_be_written_is_an_error():
    result = run("sh", "-c", '"$0" devices >/dev/full', COMMAND, status=1)
    assert "cannot be written: No space" in result.stderr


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
