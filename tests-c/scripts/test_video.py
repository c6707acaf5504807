"""The video example sits in a pipe between two ffmpeg commands, and gives the CPU's frames."""

import shlex

import pytest
from harness import BUILD, EXECUTING_STACKS, posing, run, stats

VIDEO = shlex.quote(str(BUILD / "examples/video"))
ON_CPU = shlex.quote(str(BUILD / "examples/video_stock")) + " {size} --cpu"
FRAMES = 7
# ffmpeg must not take the C++ library that a stack may need.
FFMPEG = "env -u LD_LIBRARY_PATH ffmpeg -v error"
RAW = "-f rawvideo -pix_fmt nv12"


def shell(command, **changes):
    return run("bash", "-o", "pipefail", "-c", command, **changes)


def through(filter_, size, **changes):
    """The filter's standard error, and a checksum of each frame that the second ffmpeg gets."""
    picture = f"testsrc2=size=640x360,noise=alls=12:allf=t,scale={size}"
    source = f"{FFMPEG} -nostdin -f lavfi -i {picture} -frames:v {FRAMES} {RAW} -"
    sink = f"{FFMPEG} {RAW} -s {size} -i - -f framemd5 -"
    result = shell(f"{source} | {filter_.format(size=size)} | {sink}", **changes)
    sums = [line.split()[-1] for line in result.stdout.splitlines() if not line.startswith("#")]
    assert len(sums) == FRAMES
    return result, sums


def check_frames(size, **changes):
    result, sums = through(VIDEO + " {size}", size, **changes)
    assert sums == through(ON_CPU, size)[1]
    assert f"{FRAMES} frames, " in result.stderr and "violation" not in result.stderr
    assert stats(result)["launches"] == 2 * FRAMES
    return stats(result)


def test_the_filter_changes_every_frame():
    assert len({*through(ON_CPU, "64x48")[1], *through("cat", "64x48")[1]}) == 2 * FRAMES


@pytest.mark.parametrize("stack", EXECUTING_STACKS)
def test_an_integrated_gpu_copies_no_byte(stack):
    """The chroma plane of 1080p starts off a page boundary."""
    counters = check_frames("1920x1080", **posing("integrated"), **EXECUTING_STACKS[stack])
    assert (counters["bytes_to_device"], counters["bytes_to_host"]) == (0, 0)


def test_a_discrete_gpu_copies_each_byte_once():
    counters = check_frames("320x180", HL_ZE_BRIDGE_STRICT=1, **posing("discrete"))
    assert counters["bytes_to_device"] == counters["bytes_to_host"] == FRAMES * 320 * 270


def test_odd_sides():
    check_frames("321x181", HL_ZE_BRIDGE_STRICT=1, **posing("integrated"))


def test_whole_frames_are_kept_when_the_input_is_cut_short():
    result = shell(f"head -c 1000 /dev/zero | {VIDEO} 16x16 | wc -c", status=1)
    assert result.stdout == "768\n" and "the input ends within a frame" in result.stderr


def test_a_full_disk_is_reported():
    result = shell(f"{VIDEO} 16x16 < /dev/zero > /dev/full", status=1)
    assert "cannot write the output: No space left" in result.stderr


@pytest.mark.parametrize("size", ["", "1920", "0x16", "16x99999", "-4x4", "16x16x3"])
def test_a_bad_size_is_refused(size):
    assert "usage: video WIDTHxHEIGHT" in shell(f"{VIDEO} {size} < /dev/null", status=2).stderr
