"""What the script tests share. CTest sets the environment that this reads."""

import os
import re
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["BUILD_DIR"])
PROGRAMS = BUILD / "tests-c/programs"
LIBRARY = BUILD / "lib/libhalide_ze.so"
BRIDGE = BUILD / "lib/libhalide_ze_bridge.so"
TEST_BRIDGE = BUILD / "cargo-testing/release/libhalide_ze_bridge.so"
COMMAND = BUILD / "bin/halide-ze"
OLD_HALIDES = os.environ["OLD_HALIDES"].split()
PRELOAD = {"LD_PRELOAD": LIBRARY}
# With no driver named, the library has only the fallback, or a real GPU.
NO_DRIVER = {"ZE_ENABLE_ALT_DRIVERS": "/nonexistent.so", "HL_ZE_FALLBACK": None}
# What puts the bridge on each OpenCL that computes pixels. PoCL is the default.
EXECUTING_STACKS = {"pocl": {}}
if "intel-cpu" in os.environ.get("STACKS", "").split():
    CONDA = Path(os.environ["TOOLS_DIR"]) / "conda"
    EXECUTING_STACKS["intel-cpu"] = {
        "LD_LIBRARY_PATH": CONDA / "lib",
        "OCL_ICD_VENDORS": CONDA / "etc/OpenCL/vendors",
    }
# Intel's own driver, which accepts and encodes every call but executes nothing.
SIMULATED_STACKS = {}
if "intel-22" in os.environ.get("STACKS", "").split():
    SIMULATED_STACKS["tgllp"] = {
        "ZE_ENABLE_ALT_DRIVERS": None,
        "LD_LIBRARY_PATH": Path(os.environ["TOOLS_DIR"]) / "intel-22/usr/lib/x86_64-linux-gnu",
        "NEOReadDebugKeys": 1,
        # Receiver 1 writes commands to a file. Never use 2 or 4, which open a socket.
        "SetCommandStreamReceiver": 1,
        "AUBDumpCaptureFileName": os.devnull,
        "ProductFamilyOverride": "tgllp",
    }


def environment(**changes):
    """The bridge behind the real loader, with statistics and no cache. None unsets a variable."""
    base = {
        "ZE_ENABLE_ALT_DRIVERS": BRIDGE,
        "HL_ZE_FALLBACK": 0,
        "HL_ZE_STATS": 1,
        "HL_ZE_CACHE_MB": 0,
        # The tuner starts by the clock, which would make counts depend on the machine's load.
        "HL_ZE_TUNE": os.environ.get("HL_ZE_TUNE", "off"),
    }
    merged = os.environ | base | changes
    return {name: str(value) for name, value in merged.items() if value is not None}


def run(*command, status=0, cwd=None, **changes):
    """A bare name is one of the test programs, if there is one of that name."""
    program = PROGRAMS / command[0] if (PROGRAMS / command[0]).exists() else command[0]
    result = subprocess.run(
        [program, *map(str, command[1:])],
        env=environment(**changes),
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=800,
    )
    assert status is None or result.returncode == status, result.stdout + result.stderr
    return result


def lay_out_python_package(folder):
    """As in the wheel, with this build's files. It is much quicker than building one."""
    package = shutil.copytree(ROOT / "python/halide_ze", folder / "halide_ze")
    for place, file in [("lib", LIBRARY), ("lib", BRIDGE), ("bin", COMMAND)]:
        (package / place).mkdir(exist_ok=True)
        (package / place / file.name).symlink_to(file)


def posing(pose):
    return {"ZE_ENABLE_ALT_DRIVERS": TEST_BRIDGE, "HL_ZE_BRIDGE_POSE": pose}


def stats_of_each(result):
    """The counters of each copy of the library that ran."""
    lines = re.findall(r"^halide_ze: (launches=.*)$", result.stderr, re.MULTILINE)
    return [{key: int(value) for key, value in re.findall(r"(\w+)=(\d+)", line)} for line in lines]


def stats(result):
    """The counters of the one line that proves that the library ran."""
    [counters] = stats_of_each(result)
    return counters


def exports(library):
    return set(run("nm", "-D", "--defined-only", "--format=just-symbols", library).stdout.split())


def check_workload(result, times=1):
    """link/workload.cpp gave the right pixels, on this library, with few copies."""
    assert result.stdout.count("0 wrong\n") == times
    counters = stats(result)
    assert counters["launches"] == 20 * times
    assert counters["copy_commands"] <= 10 * times
    return counters
