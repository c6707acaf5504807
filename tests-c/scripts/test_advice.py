"""Each piece of advice is given to a program that needs it, and not once the program has taken it."""

import json
import re
import sys

import pytest
from harness import COMMAND, PRELOAD, ROOT, run, stats

WORDS = {
    "column_walk": ["bright in ", "100% of its accesses", "bright.gpu_tile()"],
    "many_launches": ["bright in ", "1024 times", "bright.gpu_tile() or gpu_blocks()"],
    "few_threads": ["waves in ", "one thread, with 131072 accesses", "waves.gpu_tile()"],
    "serial_stage": ["edges in ", "computes root on one thread", "255 wait", "root.gpu_threads()"],
    "cpu_stage": ["middle, which dark reads", "each of 4 calls, 256.0 KiB", "middle.gpu_tile()"],
    "repeated_upload": ["256.0 KiB", "4 times in 4 frames, with no change"],
}


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    folder = tmp_path_factory.mktemp("traces")
    script = ROOT / "tests-c/advice/run.py"
    assert stats(run(sys.executable, "-B", script, "--side=256", "--traces", folder, **PRELOAD))
    return folder


def advice(trace):
    """Without the one piece that depends on times."""
    profile = json.loads(run(COMMAND, "profile", "--json", trace).stdout)
    assert profile["kernels"]
    return {each["kind"]: each["text"] for each in profile["advice"] if each["kind"] != "allocator"}


@pytest.mark.parametrize("kind", WORDS)
def test_advice_names_the_stage_and_the_call(kind, traces):
    given = advice(traces / f"{kind}.before.json")
    assert list(given) == [kind]
    # Halide numbers the second Func of a name.
    text = re.sub(r"\$\d+", "", given[kind])
    assert [words for words in WORDS[kind] if words not in text] == []


@pytest.mark.parametrize("name", [*WORDS, "refilled", "transposed", "renewed"])
def test_a_good_program_gets_none(name, traces):
    assert advice(traces / f"{name}.after.json") == {}


def test_python_is_told_of_python_functions(traces):
    trace = json.loads((traces / "refilled.after.json").read_text())
    for event in trace["traceEvents"]:
        event["dur"] = 1
    even = traces / "even.json"
    even.write_text(json.dumps(trace))
    table = run(COMMAND, "profile", even).stdout
    assert "halide_ze.empty()" in table and "halide_ze_host_malloc" not in table
