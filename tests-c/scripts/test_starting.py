"""What a start compiles, loads and reads, for a pipeline that is new, known, renamed or edited."""

import json
import os
import sys

import pytest
from harness import LIBRARY, PRELOAD, ROOT, SIMULATED_STACKS, posing, run, stats

STAGES = ROOT / "bench/stages.py"
KERNELS = 6
# Only Intel's GPUs compile in parts. With this build number the driver is taken to read OpenCL C.
INTEL = "discrete+build=36015"
# The programs inherit these cores, so that the number of parts is known.
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
PARTS = len(os.sched_getaffinity(0))


@pytest.fixture
def start(tmp_path):
    """One process that defines and checks these variants of a chain of stages, in turn."""

    def run_variants(*variants, pose=INTEL):
        settings = {"HL_ZE_CACHE_DIR": tmp_path, "HL_ZE_CACHE_MB": None, "HL_ZE_LOG": "debug"}
        command = [sys.executable, "-B", STAGES, "check", KERNELS, *variants]
        result = run(*command, **settings, **PRELOAD, **posing(pose))
        assert stats(result)["launches"] == KERNELS * len(variants)
        answers = [json.loads(line) for line in result.stdout.splitlines()]
        assert [answer["wrong"] for answer in answers] == [0] * len(variants)
        return [answer["compiled"] for answer in answers], result.stderr.count("its text is read")

    return run_variants


def test_only_new_kernels_are_compiled_and_only_new_text_is_read(start, tmp_path):
    [first, again, edited], texts_read = start("plain", "plain", "edited")
    assert (first, again, edited, texts_read) == (PARTS, 0, 1, 3)
    assert start("plain") == ([0], 0)

    for note in tmp_path.glob("*.note"):
        note.write_bytes(note.read_bytes()[:-1])
    assert start("plain") == ([0], 1)


def test_many_split_kernels_share_their_modules(start):
    [compiled], _ = start("large_groups", pose="discrete+group=64")
    assert compiled == PARTS + 1 + PARTS
    assert start("large_groups", pose="discrete+group=64") == ([0], 0)


def long_kernel(number):
    """The comment makes it long enough for a part of its own, and keeps the entry small."""
    body = f"/*{' ' * 40_000}*/ _f[0] = {number};"
    return f"__kernel void _k{number}(__global int *restrict _f) {{ {body} }}\n"


INITIALIZE = """
import ctypes, sys
text, state = open(sys.argv[2], "rb").read() + b"\\0", ctypes.c_void_p()
library = ctypes.CDLL(sys.argv[1])
sys.exit(library.halide_opencl_initialize_kernels(None, ctypes.byref(state), text, len(text)))
"""


def initialize(library, folder):
    """Builds two kernels on the simulated Tiger Lake, with the cache in `folder`."""
    kernels = long_kernel(1) + long_kernel(2)
    (folder / "text.cl").write_text("/*OpenCL C x86-64-linux-opencl*/\n" + kernels)
    settings = SIMULATED_STACKS["tgllp"] | {"HL_ZE_CACHE_DIR": folder, "HL_ZE_CACHE_MB": None}
    return stats(run(sys.executable, "-c", INITIALIZE, library, folder / "text.cl", **settings))


if SIMULATED_STACKS:

    def test_a_released_cache_loads_with_nothing_compiled(tmp_path):
        """Under `initialize`, commits 371d887 and 1731674 both wrote this very entry."""
        [entry] = (ROOT / "tests-c/intel/released-cache").iterdir()
        (tmp_path / entry.name).write_bytes(entry.read_bytes())
        (tmp_path / entry.name).chmod(0o600)
        for _ in range(2):
            counters = initialize(LIBRARY, tmp_path)
            assert (counters["modules_compiled"], counters["modules_from_cache"]) == (0, 1)

    def test_intels_compiler_takes_a_large_pipeline_in_parts(tmp_path):
        assert initialize(LIBRARY, tmp_path)["modules_compiled"] == PARTS
        assert initialize(LIBRARY, tmp_path)["modules_from_cache"] == PARTS
