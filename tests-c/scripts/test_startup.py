"""Finding a device, the settings, and the kernel cache."""

import json
import os
import subprocess

import pytest
from harness import (
    COMMAND,
    NO_DRIVER,
    PRELOAD,
    PROGRAMS,
    check_workload,
    environment,
    posing,
    run,
    stats,
)

# The workload builds four pipelines, one of them twice for a misaligned crop.
MODULES = 5


def devices(status=0, **changes):
    return json.loads(run(COMMAND, "devices", "--json", status=status, **changes).stdout)


def failure(**changes):
    result = run("static_last", status=None, **changes)
    assert result.returncode != 0
    [message] = [line for line in result.stdout.splitlines() if "halide_ze: halide_" in line]
    return message


def test_the_fallback_says_why_once():
    result = run("static_last", **NO_DRIVER)
    check_workload(result)
    [warning] = [line for line in result.stderr.splitlines() if "warning" in line]
    assert "falling back" in warning and "libze-intel-gpu1" in warning


def test_no_loader_no_driver_and_no_compiler_each_name_their_cure(tmp_path):
    (tmp_path / "libze_loader.so.1").write_text("not a library")
    (tmp_path / "libocloc.so").write_text("not a library")
    assert "libze1" in failure(LD_LIBRARY_PATH=tmp_path)
    assert (
        "no Level Zero loader"
        in run("static_last", LD_LIBRARY_PATH=tmp_path, HL_ZE_FALLBACK=1).stderr
    )
    assert "no Level Zero driver" in failure(**NO_DRIVER | {"HL_ZE_FALLBACK": " Off "})
    assert "pocl-opencl-icd" in failure(OCL_ICD_VENDORS=tmp_path, **NO_DRIVER)
    assert "HL_ZE_BRIDGE" in failure(HL_ZE_BRIDGE=tmp_path / "absent.so", **NO_DRIVER)
    (tmp_path / "libze_loader.so.1").unlink()
    assert "intel-ocloc" in failure(LD_LIBRARY_PATH=tmp_path, **posing("integrated+nosource"))


def test_discrete_comes_before_integrated_and_an_npu_never():
    three = posing("npu,integrated,discrete")
    listing = devices(**three)
    assert [device["integrated"] for device in listing["devices"]] == [False, True]
    assert listing["chosen"] == 0
    assert devices(HL_GPU_DEVICE=" 1 ", **three)["chosen"] == 1
    assert "no Level Zero driver found a GPU" in failure(**posing("npu"))


@pytest.mark.parametrize("program, changes", [("static_last", {}), ("stock", PRELOAD)])
@pytest.mark.parametrize("index, name", [(None, "discrete"), ("", "discrete"), (1, "integrated")])
def test_a_program_runs_on_the_chosen_device(program, changes, index, name):
    result = run(
        program, HL_GPU_DEVICE=index, HL_ZE_LOG="Info", **posing("integrated,discrete"), **changes
    )
    check_workload(result)
    assert f"running on {name}" in result.stderr


@pytest.mark.parametrize("pose", ["discrete", "discrete+old", "integrated"])
@pytest.mark.parametrize(
    "setting, way", [(None, "batched"), ("auto", "batched"), ("immediate", "immediate")]
)
def test_only_the_setting_changes_the_way_to_submit(pose, setting, way):
    assert devices(HL_ZE_SUBMIT=setting, **posing(pose))["devices"][0]["submission"] == way


def test_halides_settings():
    for program, changes in [("static_last", {}), ("stock", PRELOAD)]:
        check_workload(
            run(program, HL_OCL_PLATFORM_NAME=" portable", HL_OCL_DEVICE_TYPE="CPU", **changes)
        )
    check_workload(
        run("static_last", HL_OCL_PLATFORM_NAME="Intel(R) OpenCL Graphics", **posing("discrete"))
    )
    assert "match none of" in failure(HL_OCL_DEVICE_TYPE="gpu")
    assert "no device 7" in failure(HL_GPU_DEVICE=7)
    assert '"first" is not a device index' in failure(HL_GPU_DEVICE="first")
    assert "do not compile" in failure(HL_OCL_BUILD_OPTIONS="-D get_group_id=(")


def test_settings_as_people_type_them():
    tidy = run(
        "static_last",
        HL_ZE_SUBMIT=" Batched\n",
        HL_ZE_POOL_MB="",
        HL_ZE_STATS="TRUE",
        HL_ZE_LOG=" ",
    )
    assert check_workload(tidy)["batches_submitted"] > 0 and "warning" not in tidy.stderr
    wrong = {
        "HL_ZE_SUBMIT": "fast",
        "HL_ZE_POOL_MB": "lots",
        "HL_ZE_LOG": "loud",
        "HL_ZE_TRACE": "/absent/t",
    }
    result = run("static_last", **wrong)
    check_workload(result)
    assert all(f"warning: {name}=" in result.stderr for name in wrong)


def compiled(program="static_last", **changes):
    counters = check_workload(run(program, **{"HL_ZE_CACHE_MB": None} | changes))
    assert counters["modules_compiled"] + counters["modules_from_cache"] == MODULES
    return counters["modules_compiled"] + counters["helper_modules_compiled"]


def test_a_second_process_compiles_nothing(tmp_path):
    home = {"XDG_CACHE_HOME": tmp_path}
    assert compiled(**home) == MODULES + 1
    assert (tmp_path / "halide-ze").stat().st_mode & 0o777 == 0o700
    assert compiled(**home) == compiled("stock", **home, **PRELOAD) == 0
    assert compiled(HL_OCL_BUILD_OPTIONS="-D OTHER", **home) == MODULES


def test_a_bad_cache_costs_only_a_compile(tmp_path):
    compiled(HL_ZE_CACHE_DIR=tmp_path)
    cut, flipped, swapped, writable, pipe, intact = sorted(tmp_path.glob("*.zebin"))
    cut.write_bytes(cut.read_bytes()[:1000])
    flipped.write_bytes(flipped.read_bytes()[:-1] + b"\xa5")
    swapped.write_bytes(intact.read_bytes())
    writable.chmod(0o666)
    pipe.unlink()
    os.mkfifo(pipe)
    assert compiled(HL_ZE_CACHE_DIR=tmp_path) == 5
    assert compiled(HL_ZE_CACHE_DIR=tmp_path) == 0
    for changes in [{"HL_ZE_CACHE_DIR": intact}, {"HL_ZE_CACHE_DIR": "/proc/version/cache"}]:
        assert compiled(**changes) == MODULES + 1
    assert compiled(HOME=None, XDG_CACHE_HOME=None) == MODULES + 1


def test_the_cache_is_bounded_and_shared_between_processes(tmp_path):
    stale = tmp_path / ("0" * 64 + ".zebin")
    stale.write_bytes(bytes(8 << 20))
    shared = environment(HL_ZE_CACHE_DIR=tmp_path, HL_ZE_CACHE_MB=8)
    processes = [subprocess.Popen([PROGRAMS / "static_last"], env=shared) for _ in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert not stale.exists() and len(list(tmp_path.glob("*.zebin"))) == MODULES + 1
    assert compiled(HL_ZE_CACHE_DIR=tmp_path) == 0


def test_precompile_fills_the_cache(tmp_path):
    cache = {"HL_ZE_CACHE_DIR": tmp_path / "new cache", "HL_ZE_CACHE_MB": None}
    result = run(COMMAND, "precompile", "--json", PROGRAMS / "stock_stripped", **cache)
    assert json.loads(result.stdout)["pipelines"] == 4 and stats(result)["launches"] == 0
    assert compiled(**cache) == 0
    assert "cannot be written" in run(COMMAND, "precompile", PROGRAMS / "stock", status=1).stderr
    assert "no Halide OpenCL pipeline" in run(COMMAND, "precompile", "/bin/true", status=1).stderr
