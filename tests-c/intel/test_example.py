"""The README's example on a simulated GPU: every call is valid, and every blit is part of a frame."""

import os
import re
from dataclasses import dataclass

import pytest
from harness import BUILD, run, stats

FRAMES = 21
FRAME_BYTES = 1920 * 1080 * 3
BLIT = r"Blit command. width: (\d+), height: (\d+), srcAddr: (\w+), dstAddr: (\w+)"
# The driver uploads each kernel's code with a blit of its own.
LARGEST_KERNEL = 64 << 10


@dataclass
class Copy:
    src: int
    dst: int
    size: int


def copies(output):
    """The blits, joined where one goes on from the one before on both sides."""
    found = []
    for width, height, src, dst in re.findall(BLIT, output):
        blit = Copy(int(src, 16), int(dst, 16), int(width) * int(height))
        last = found[-1] if found else None
        if last and (last.src + last.size, last.dst + last.size) == (blit.src, blit.dst):
            last.size += blit.size
        else:
            found.append(blit)
    return found


@pytest.mark.parametrize("way, replay", [("batched", 1), ("immediate", 0), ("batched", 0)])
def test_the_example(way, replay, tmp_path):
    launcher = [word for word in os.environ["LAUNCHER"].split("|") if word]
    result = run(
        *launcher,
        BUILD / "examples/photo",
        status=1,
        cwd=tmp_path,
        ZE_ENABLE_ALT_DRIVERS=os.environ.get("ZE_ENABLE_ALT_DRIVERS"),
        ZE_ENABLE_VALIDATION_LAYER=1,
        ZE_ENABLE_PARAMETER_VALIDATION=1,
        HL_ZE_CACHE_MB=256,
        HL_ZE_SUBMIT=way,
        HL_ZE_REPLAY=replay,
        PrintBlitDispatchDetails=1,
    )
    # The simulation executes nothing, so the pixels are wrong. Nothing else may be.
    complaints = [line for line in result.stderr.splitlines() if "launches=" not in line]
    assert complaints == ["photo: the CPU gives other pixels"]
    while_running, _ = result.stdout.split("device: Intel(R) ")
    counters = stats(result)
    assert counters["launches"] == 9 * FRAMES

    frames = [copy for copy in copies(while_running) if copy.size > LARGEST_KERNEL]
    if os.environ["ProductFamilyOverride"] not in ("dg2", "bmg"):
        assert frames == [] and counters["copy_engine_commands"] == 0
        return
    assert {copy.size for copy in frames} == {FRAME_BYTES}
    upload, download = frames[:2]
    # A list that is executed again is not encoded again.
    assert frames == [upload, download] * (len(frames) // 2 if replay else FRAMES)
    starts = sorted([upload.src, upload.dst, download.src, download.dst])
    assert all(low + FRAME_BYTES <= high for low, high in zip(starts, starts[1:], strict=False))
