"""Intel's newest driver and its last for Gen9, with parts of their installation missing or replaced."""

import os
import shutil
from pathlib import Path

import pytest
from harness import PROGRAMS, TEST_BRIDGE, run, stats

LINKER, _, LIBRARIES = os.environ["LAUNCHER"].split("|")
CURRENT, LEGACY = Path(LIBRARIES), Path(os.environ["LEGACY_LIBRARIES"])
LEGACY_DRIVER = LEGACY / "libze_intel_gpu_legacy1.so.1"
SKYLAKE = {
    "ZE_ENABLE_ALT_DRIVERS": LEGACY_DRIVER,
    "SetCommandStreamReceiver": 1,
    "AUBDumpCaptureFileName": os.devnull,
    "HardwareInfoOverride": "1x3x8",
}


@pytest.fixture
def frame(tmp_path):
    """Runs a program of one kernel. The files in `tmp_path` take the place of installed ones."""

    def run_frame(product, **changes):
        settings = {
            "ZE_ENABLE_ALT_DRIVERS": CURRENT / "libze_intel_gpu.so.1",
            "ProductFamilyOverride": product,
            "HL_ZE_CACHE_DIR": tmp_path / "cache",
            "HL_ZE_CACHE_MB": None,
        } | (SKYLAKE if product == "skl" else {})
        launcher = [LINKER, "--library-path", f"{tmp_path}:{CURRENT}:{LEGACY}"]
        return run(*launcher, PROGRAMS / "one_frame", status=None, **settings | changes)

    return run_frame


def remove(folder, library):
    (folder / library).write_text("not a library")


def replace(folder, library):
    """Another build, as far as the file shows."""
    with open(shutil.copy(CURRENT / library, folder), "ab") as file:
        file.write(b"hotfix")
    return folder / library


def compiles(result):
    assert (result.returncode, stats(result)["launches"]) == (0, 1), result.stdout + result.stderr
    return stats(result)["modules_compiled"]


@pytest.mark.parametrize(
    "product, library, packages",
    [
        ("mtl", "libigc.so.2", "libigc2 libigdfcl2"),
        ("mtl", "libigdfcl.so.2", "libigc2 libigdfcl2"),
        ("skl", "libigc.so.1", "intel-ocloc-legacy libigc1 libigdfcl1"),
        ("skl", "libigdfcl.so.1", "intel-ocloc-legacy libigc1 libigdfcl1"),
    ],
)
def test_a_missing_part_of_the_compiler_names_its_package(
    frame, tmp_path, product, library, packages
):
    remove(tmp_path, library)
    result = frame(product)
    assert result.returncode == 1 and "no compiler" in result.stdout and packages in result.stdout


def test_a_cache_serves_without_a_compiler_only_before_xe2(frame, tmp_path):
    assert compiles(frame("mtl")) == compiles(frame("lnl")) == 1
    remove(tmp_path, "libigc.so.2")
    assert compiles(frame("mtl")) == 0
    refused = frame("lnl")
    assert (
        refused.returncode == 1 and "no compiler" in refused.stdout and "libigc2" in refused.stdout
    )


def test_a_new_compiler_or_a_hotfix_compiles_again(frame, tmp_path):
    (tmp_path / "libigdfcl.so.2").symlink_to(CURRENT / "libigdfcl.so.2")
    assert [compiles(frame("mtl")) for _ in range(2)] == [1, 0]
    (tmp_path / "libigdfcl.so.2").unlink()
    replace(tmp_path, "libigdfcl.so.2")
    assert [compiles(frame("mtl")) for _ in range(2)] == [1, 0]

    hotfix = {"ZE_ENABLE_ALT_DRIVERS": replace(tmp_path, "libze_intel_gpu.so.1")}
    remove(tmp_path, "libigc.so.2")
    assert compiles(frame("mtl", **hotfix)) == 0
    (tmp_path / "libigc.so.2").unlink()
    assert compiles(frame("mtl", **hotfix)) == 1


def test_the_legacy_driver_is_listed_beside_a_new_one(frame):
    # One simulation cannot be two products, so the bridge stands for the driver that has zeInitDrivers.
    both = {
        "ZE_ENABLE_ALT_DRIVERS": f"{TEST_BRIDGE},{LEGACY_DRIVER}",
        "HL_ZE_BRIDGE_POSE": "discrete",
    }
    result = frame("skl", HL_GPU_DEVICE=1, HL_ZE_LOG="info", **both)
    assert compiles(result) == 1 and "running on Intel(R)" in result.stderr
    assert "go from 0 to 1" in frame("skl", HL_GPU_DEVICE=2, **both).stdout
