"""The video example on a simulated GPU copies each byte once, or none if the GPU is integrated."""

import os

from harness import BUILD, run, stats

FRAMES = 5
BYTES = FRAMES * 1920 * 1080 * 3 // 2


def test_bytes_copied():
    copied = BYTES if os.environ["ProductFamilyOverride"] in ("dg2", "bmg") else 0
    pipe = f'head -c {BYTES} /dev/zero | "$@" 1920x1080 > /dev/null'
    video = [*os.environ["LAUNCHER"].split("|"), BUILD / "examples/video"]
    driver = {"ZE_ENABLE_ALT_DRIVERS": os.environ["ZE_ENABLE_ALT_DRIVERS"]}
    counters = stats(run("bash", "-c", pipe, "bash", *video, **driver))
    assert counters["launches"] == 2 * FRAMES
    assert (counters["bytes_to_device"], counters["bytes_to_host"]) == (copied, copied)
