"""The timed benchmark runs each runtime, and counts its driver calls. No time is judged."""

import sys
from xml.etree import ElementTree

from harness import BUILD, ROOT, run


def bench(*arguments, status=0):
    return run(sys.executable, "-B", ROOT / "bench/run.py", BUILD, *arguments, status=status)


def test_driver_calls_are_counted_on_every_runtime():
    tables = bench("tiny_round_trip", "chain_256", "strip", "--seconds", "0").stdout
    assert "| stock / linked | stock / preloaded |" in tables
    assert "| Small upload, kernel, download | 0 / 1 / 2 | 0 / 0 / 2 | 0 / 0 / 2 |" in tables
    assert "| 16 kernels, queued, 256x256 | 15 / 16 / 0 | 0 / 0 / 0 | 0 / 0 / 0 |" in tables
    assert "| Upload a strip of 2,160 rows | 0 / 0 / 2,160 | 0 / 0 / 1 | 0 / 0 / 1 |" in tables


def test_the_peak_of_device_memory_is_near_the_stock_runtimes():
    row = bench("--memory", "pyramid").stdout.strip().splitlines()[-1]
    stock, linked, preloaded = (float(cell) for cell in row.strip("|").split("|")[1:])
    assert stock <= linked <= 1.1 * stock and stock <= preloaded <= 1.1 * stock


def test_an_unknown_workload_is_refused_with_the_known_ones():
    message = bench("tine", status=2).stderr
    assert "no workload tine; choose from tiny, " in message


def real(*arguments, status=0):
    return run(sys.executable, "-B", ROOT / "bench/real.py", BUILD, *arguments, status=status)


def test_a_realistic_pipeline_gives_the_same_bytes_on_every_runtime(tmp_path):
    """The benchmark fails by itself if bytes differ, or if a worker is on the wrong runtime."""
    chart = tmp_path / "gains.svg"
    tables = real("video", "--size=256x256", "--seconds=0", "--video=0.1", "--chart", chart).stdout
    assert "| Milliseconds at 256x256 | stock | linked | preloaded | Python | CPU sch" in tables
    assert "| A video loop while it tunes |" in tables and tables.count("| NV12 to RGBA |") == 2
    assert "NV12 to RGBA" in [each.text for each in ElementTree.parse(chart).iter()]


def test_an_unknown_pipeline_or_size_is_refused():
    assert "no pipeline vidoe; choose from camera, " in real("vidoe", status=2).stderr
    assert "a multiple of 8" in real("--size=257x256", status=2).stderr
