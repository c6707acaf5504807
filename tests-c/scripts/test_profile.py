"""The trace, and the profile that is made of it."""

import collections
import json
import re
import sys

import pytest
from harness import COMMAND, PRELOAD, PROGRAMS, SIMULATED_STACKS, posing, run, stats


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


def profile_of(*traces):
    return json.loads(run(COMMAND, "profile", "--json", *traces).stdout)


def test_stages_stand_under_their_pipelines_names():
    table = run(COMMAND, "run", "--profile", PROGRAMS / "stock").stderr
    assert re.search(r"^lookup\n  (f0|output) .*\n  (f0|output) ", table, re.MULTILINE)
    assert all(f"\n{name}\n" in table for name in ["brighten", "chain", "scale"])
    assert "_kernel_" not in table and re.search(r"^download +staged .*B/s$", table, re.MULTILINE)
    stripped = run(COMMAND, "run", "--profile", PROGRAMS / "stock_stripped").stderr
    assert stripped.count("\nthe pipeline of output\n") == 4


# Traces five frames twice: with the input marked dirty in each, and then with no copy at all.
FRAMES = """
import ctypes, halide as hl
library = ctypes.CDLL(None)
x, y, xi, yi = (hl.Var(name) for name in ["x", "y", "xi", "yi"])
image, counts = hl.Buffer(hl.UInt(8), [512, 256]), hl.Buffer(hl.Int(32), [8])
image.fill(7)
blur_y, hist, r = hl.Func("blur_y"), hl.Func("hist"), hl.RDom([(0, 16)])
blur_y[x, y] = image[x, y] / 2 + image[x, y + 1] / 2
hist[x] = 0
hist[x] += hl.cast(hl.Int(32), blur_y[x, r.x])
blur_y.compute_root().gpu_tile(x, y, xi, yi, 2, 1)
hist.gpu_tile(x, xi, 8).update().gpu_tile(x, xi, 8)
target = hl.Target("host-opencl")
hist.realize(counts, target)
for name in [b"uploading.json", b"resident.json"]:
    assert library.halide_ze_trace_start(name) == 0
    assert library.halide_ze_trace_start(b"second.json") != 0
    for frame in range(5):
        image.set_host_dirty(name == b"uploading.json")
        hist.realize(counts, target)
    assert library.halide_ze_trace_stop() == 0
assert library.halide_ze_trace_stop() != 0
counts.copy_to_host()
assert counts[3] == 6 * 16
"""


def test_the_profile_is_in_the_users_words(tmp_path):
    result = run(
        sys.executable, "-c", FRAMES, cwd=tmp_path, **PRELOAD, **posing("discrete+spill=96")
    )
    assert "already running" in result.stderr and "no trace is running" in result.stderr
    assert not (tmp_path / "second.json").exists()
    uploading, resident = (profile_of(tmp_path / f"{n}.json") for n in ["uploading", "resident"])
    for profile in [uploading, resident]:
        stages = {kernel["stage"]: kernel for kernel in profile["kernels"]}
        assert set(stages) == {"blur_y", "hist", "hist (update 0)"}
        assert {(k["pipeline"], k["calls"]) for k in stages.values()} == {
            ("the pipeline of hist", 5)
        }
        assert profile["counters"]["launches"] == 15
        blur = stages["blur_y"]
        assert blur["name"].startswith("_kernel_blur_y_s0_")
        assert (blur["grid"], blur["group"], blur["spill_bytes"]) == ([4, 16, 1], [2, 1, 1], 96)
        assert blur["local_memory_bytes"] == 0
        [idle] = [advice["text"] for advice in profile["advice"] if advice["kind"] == "idle_lanes"]
        assert idle.startswith("blur_y") and f"of {blur['simd_width']} SIMD lanes" in idle
    [upload] = uploading["copies"]
    assert (upload["direction"], upload["route"]) == ("upload", "staged")
    assert upload["bytes"] == 5 * 512 * 256 and upload["bytes_per_second"] > 0
    assert [advice["kind"] for advice in resident["advice"]].count("spill") == 3
    assert "128.0 KiB of host memory is uploaded 5 times in 5 frames" in str(uploading["advice"])
    assert "uploaded" not in str(resident["advice"]) and not resident["copies"]
    # Each trace is whole, and names the tracks that it uses.
    events = json.loads((tmp_path / "resident.json").read_text())["traceEvents"]
    named = {event["tid"] for event in events if event["name"] == "thread_name"}
    assert {event["tid"] for event in events if "cat" in event} <= named


def frames(kernel_us=900, copy_us=100, pinned=False, integrated=True, group=16, inputs=2):
    """Four frames of one kernel, which upload `inputs` buffers of 1 MiB in turn."""
    launch = {"pipeline": "1", "grid": [8, 1, 1], "group": [group, 1, 1], "simd_width": 16}
    yield {"name": "device", "args": {"integrated": integrated}}
    for frame in range(4):
        copy = {"bytes": 1 << 20, "host": hex(frame % inputs), "pinned": pinned}
        yield {"cat": "transfer", "name": "upload", "args": copy}
        yield {"cat": "copy", "name": "upload", "dur": copy_us, "args": copy}
        yield {"cat": "kernel", "name": "_kernel_f_s0_x", "dur": kernel_us, "args": launch}


@pytest.mark.parametrize(
    "changes, advice",
    [
        ({"copy_us": 50}, {}),
        ({"pinned": True}, {}),
        ({"copy_us": 300}, {"allocator": "25% of the device's time, and move 4.0 MiB"}),
        ({"copy_us": 300, "integrated": False}, {"allocator": "pinned memory"}),
        ({"copy_us": 0, "kernel_us": 0}, {}),
        ({"copy_us": 50, "group": 9}, {}),
        ({"copy_us": 50, "group": 4}, {"idle_lanes": "12 of 16"}),
        ({"copy_us": 50, "inputs": 1}, {"repeated_upload": "4 times in 4 frames"}),
    ],
)
def test_advice_needs_the_numbers_for_it(changes, advice, tmp_path):
    trace = tmp_path / "cut short.json"
    trace.write_text(
        '{"traceEvents":[\n' + ",\n".join(map(json.dumps, frames(**changes))) + ',\n{"ca'
    )
    given = {entry["kind"]: entry["text"] for entry in profile_of(trace)["advice"]}
    assert given.keys() == advice.keys() and all(advice[kind] in given[kind] for kind in advice)
    table = run(COMMAND, "profile", trace).stdout
    assert "did not exit normally" in table and all(text in table for text in given.values())


def test_a_trace_reads_the_same_in_any_layout(tmp_path):
    trace = tmp_path / "trace.json"
    run("stock", HL_ZE_TRACE=trace, **PRELOAD)
    contents, expected = json.loads(trace.read_text()), profile_of(trace)
    assert len(expected["kernels"]) == expected["counters"]["launches"] == 20
    for layout in [{"indent": 2}, {"separators": (",", ":")}, {"sort_keys": True}]:
        trace.write_text(json.dumps(contents, **layout))
        assert profile_of(trace) == expected


def test_profile_refuses_what_is_no_trace():
    for path, cause in [
        (__file__, "not a trace"),
        ("/dev/zero", "not a trace"),
        ("/no", "No such"),
    ]:
        assert cause in run(COMMAND, "profile", path, status=1).stderr


@pytest.mark.parametrize("simulated", SIMULATED_STACKS.values(), ids=SIMULATED_STACKS)
def test_kernels_stay_in_the_profile_without_timestamps(simulated, tmp_path):
    trace = tmp_path / "trace.json"
    result = run("stock", status=None, HL_ZE_TRACE=trace, **PRELOAD, **simulated)
    assert result.stderr.count("gives no timestamps") == 1
    profile = profile_of(trace)
    assert sum(kernel["calls"] for kernel in profile["kernels"]) == stats(result)["launches"] == 20
    assert profile["untimed_commands"] == 20 + stats(result)["copy_commands"]
    assert {kernel["simd_width"] for kernel in profile["kernels"]} <= {8, 16, 32}
