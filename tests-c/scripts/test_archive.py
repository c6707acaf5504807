"""The packed tests run from another folder, with nothing of the build or its environment."""

import os
import subprocess

import pytest
from harness import BUILD, ROOT, run


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a stranger's folder")
    run(ROOT / "scripts/pack.sh", BUILD, folder / "tests.tar.gz")
    run("tar", "-xf", "tests.tar.gz", cwd=folder)
    return folder / "halide-ze-tests"


def run_bare(*command, cwd, **changes):
    kept = {name: os.environ[name] for name in ["OCL_ICD_VENDORS", "POCL_CACHE_DIR"]}
    bare = {"PATH": "/usr/bin:/bin"} | kept | changes
    return subprocess.run(command, env=bare, cwd=cwd, capture_output=True, text=True, timeout=800)


def test_chosen_cases_run_and_leave_a_report(unpacked, tmp_path):
    result = run_bare(unpacked / "run-tests.sh", "--bridge", "crops_at", cwd=tmp_path)
    assert result.returncode == 0, result.stdout
    assert result.stdout.count("crops_at_every_byte_offset\n") == 3
    assert (tmp_path / "report.txt").read_text() == result.stdout


def test_a_failed_step_fails_the_run(unpacked, tmp_path):
    result = run_bare(unpacked / "run-tests.sh", "--bridge", "no_such_case", cwd=tmp_path)
    assert result.returncode == 1 and "FAILED: no_such_case, batched" in result.stdout


def test_the_programs_load_the_archives_own_libraries(unpacked, tmp_path):
    changes = {"LD_LIBRARY_PATH": unpacked / "lib", "LD_DEBUG": "files", "HL_ZE_CACHE_MB": "0"}
    benchmark = ["python3", "-B", unpacked / "bench/run.py", unpacked, "--seconds=0", "--rounds=2"]
    for command in [[unpacked / "bin/conformance_on_cl", "crops_at"], [*benchmark, "tiny"]]:
        result = run_bare(*command, cwd=tmp_path, **changes)
        assert result.returncode == 0, result.stdout
        assert f"calling init: {unpacked}/lib/libhalide_ze_bridge.so" in result.stderr
        assert f"calling init: {BUILD}/lib" not in result.stderr
