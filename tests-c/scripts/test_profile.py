"""The trace, and the profile that is made of it."""

import collections
import json

import pytest
from harness import COMMAND, PROGRAMS, posing, run, stats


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
