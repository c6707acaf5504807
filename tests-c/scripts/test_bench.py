"""The timed benchmark runs each runtime, and counts its driver calls. No time is judged."""

import sys

from harness import BUILD, ROOT, run


def bench(*arguments, status=0):
    return run(sys.executable, "-B", ROOT / "bench/run.py", BUILD, *arguments, status=status)


def test_driver_calls_are_counted_on_every_runtime():
    tables = bench("tiny_round_trip", "chain_256", "strip", "--seconds", "0").stdout
    assert "| stock / linked | stock / preloaded |" in tables
    assert "| Small upload, kernel, download | 0 / 1 / 2 | 0 / 0 / 2 | 0 / 0 / 2 |" in tables
    assert "| 16 kernels, queued, 256x256 | 15 / 16 / 0 | 0 / 0 / 0 | 0 / 0 / 0 |" in tables
    assert "| Upload a strip of 2,160 rows | 0 / 0 / 2,160 | 0 / 0 / 1 | 0 / 0 / 1 |" in tables


def test_an_unknown_workload_is_refused_with_the_known_ones():
    message = bench("tine", status=2).stderr
    assert "no workload tine; choose from tiny, " in message
