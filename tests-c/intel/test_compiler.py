"""Finding Intel's compiler, or the bridge in its place, under the simulated release 22.43."""

import json
import os
from pathlib import Path

import pytest
from harness import BUILD, COMMAND, TEST_BRIDGE, check_workload, run, stats

LIBRARIES = Path(os.environ["LD_LIBRARY_PATH"])
PHOTO = BUILD / "examples/photo"
INTEL = {"ZE_ENABLE_ALT_DRIVERS": None}
SKYLAKE = INTEL | {"ProductFamilyOverride": "skl", "ForceDeviceId": "1912"}
TIGER_LAKE = INTEL | {"ProductFamilyOverride": "tgllp", "ForceDeviceId": "9a49"}


@pytest.fixture
def no_libocloc(tmp_path):
    (tmp_path / "libocloc.so").write_text("not a library")
    return {"LD_LIBRARY_PATH": f"{tmp_path}:{LIBRARIES}"}


def bridge_posing(pose):
    return {"HL_ZE_FALLBACK": 1, "HL_ZE_BRIDGE": TEST_BRIDGE, "HL_ZE_BRIDGE_POSE": pose}


def test_a_failed_compile_writes_nothing_to_standard_output():
    # The simulated DG2 has a PCI id that libocloc rejects, so this fails twice.
    dg2 = INTEL | {"ProductFamilyOverride": "dg2", "HardwareInfoOverride": "1x4x16"}
    result = run(PHOTO, status=1, HL_OCL_BUILD_OPTIONS="-D get_group_id=(", **dg2)
    assert "do not compile" in result.stderr and "error: " in result.stderr
    assert result.stdout == ""


def test_a_legacy_gpu_uses_the_legacy_library(tmp_path, no_libocloc):
    (tmp_path / "libocloc_legacy1.so").symlink_to(LIBRARIES / "libocloc.so")
    result = run(PHOTO, status=1, cwd=tmp_path, **SKYLAKE, **no_libocloc)
    assert stats(result)["modules_compiled"] == 1 and "ms per frame" in result.stdout


def test_the_cure_names_the_generations_package(no_libocloc):
    assert "intel-ocloc-legacy1" in run(PHOTO, status=1, **SKYLAKE, **no_libocloc).stderr
    current = run(PHOTO, status=1, **TIGER_LAKE, **no_libocloc).stderr
    assert "intel-ocloc" in current and "legacy" not in current


def test_with_no_compiler_the_bridge_drives_the_same_gpu(no_libocloc):
    both = bridge_posing("discrete,integrated+pci=9a49")
    result = run("static_last", HL_ZE_LOG="info", **TIGER_LAKE, **no_libocloc, **both)
    check_workload(result)
    [warning] = [line for line in result.stderr.splitlines() if "warning" in line]
    assert "falling back" in warning and "no compiler" in warning and "intel-ocloc" in warning
    assert "running on integrated+pci=9a49" in result.stderr


@pytest.mark.parametrize(
    "changes",
    [
        bridge_posing("discrete"),
        bridge_posing("integrated+pci=9a49") | {"HL_ZE_DRIVER": "level-zero"},
    ],
)
def test_but_never_another_gpu_nor_against_the_setting(no_libocloc, changes):
    stderr = run(PHOTO, status=1, **TIGER_LAKE, **no_libocloc, **changes).stderr
    assert "no compiler" in stderr and "falling back" not in stderr


def test_the_setting_picks_the_bridge_on_the_same_gpu():
    def chosen(driver):
        changes = TIGER_LAKE | bridge_posing("discrete,integrated+pci=9a49")
        listing = json.loads(
            run(COMMAND, "devices", "--json", HL_ZE_DRIVER=driver, **changes).stdout
        )
        return listing["devices"][listing["chosen"]]["name"]

    assert chosen("auto") == "Intel(R) Graphics [0x9a49]"
    assert chosen(" Bridge").startswith("integrated+pci=9a49")


@pytest.mark.parametrize("pose, warns", [("integrated+pci=9a49", False), ("discrete", True)])
def test_the_setting_warns_if_that_is_another_gpu(pose, warns):
    result = run("static_last", HL_ZE_DRIVER="bridge", **TIGER_LAKE, **bridge_posing(pose))
    check_workload(result)
    assert ("another device than Intel(R) Graphics [0x9a49]" in result.stderr) == warns
