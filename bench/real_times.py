"""Times the realistic pipelines: the stock runtime, halide-ze once it has tuned, and a CPU schedule."""

import random
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass

import chart
import numpy as np
from catalogue import PIPELINES
from markdown import print_table
from real_workers import Job, ask, output

OURS = ["linked", "preloaded", "Python"]
NATIVE = "CPU schedule"
BATCH_MILLISECONDS = 20
# A size that recurs is tuned in a later call than the first, which must not decide a batch's length.
CALLS_TO_SETTLE = 6
FEWEST_ROUNDS = 3
# The frames at each end of the video loop whose median is shown.
USUAL_FRAMES = 20


@dataclass(frozen=True)
class Row:
    job: Job
    milliseconds: dict[str, float]
    # The first call of the first of our runtimes, which compiles and tunes.
    first_call_seconds: float


def is_same_picture(job: Job, first: bytes, second: bytes) -> bool:
    """Two compilers round floats differently, which may move a few pixels, or many by a little."""
    kind = PIPELINES[job.name].output_type
    a, b = (np.frombuffer(each, kind).astype(float) for each in (first, second))
    return bool(np.isclose(a, b, rtol=1e-4, atol=1e-4 if kind == "float32" else 1).mean() > 0.999)


def check_outputs(job: Job, outputs: dict[str, bytes]) -> None:
    for name, result in outputs.items():
        if name in OURS and result != outputs["stock"]:
            sys.exit(f"{job.name} at {job.size}: {name} does not give the stock runtime's bytes")
    if not is_same_picture(job, outputs["stock"], outputs[NATIVE]):
        sys.exit(f"{job.name} at {job.size}: the two schedules give different pictures")


def measure(job: Job, ours: list[str], seconds: float, cache: str) -> Row:
    settings = {"HL_ZE_TUNE": "now", "HL_ZE_CACHE_DIR": cache}
    workers = {name: job.start(name, settings) for name in ["stock", *ours, NATIVE]}
    # One after another, so that each finds the choices that the first has stored.
    first = {name: ask(worker, "run 1")["milliseconds"] for name, worker in workers.items()}
    calls = {}
    for name, worker in workers.items():
        output(worker)
        quickest = min(ask(worker, "run 1")["milliseconds"] for _ in range(CALLS_TO_SETTLE))
        calls[name] = 1 + int(BATCH_MILLISECONDS / quickest)

    times: dict[str, list[float]] = {name: [] for name in workers}
    order, end = random.Random(0), time.monotonic() + seconds
    while len(times["stock"]) < FEWEST_ROUNDS or time.monotonic() < end:
        for name in order.sample(list(workers), len(workers)):
            batch = ask(workers[name], f"run {calls[name]}")
            times[name].append(batch["milliseconds"] / calls[name])
    check_outputs(job, {name: output(worker) for name, worker in workers.items()})
    for worker in workers.values():
        worker.end()
    medians = {name: statistics.median(each) for name, each in times.items()}
    return Row(job, medians, first[ours[0]] / 1000)


def figure(value: float) -> str:
    return f"{value:.{3 if value < 0.995 else 2 if value < 10 else 1 if value < 100 else 0}f}"


def report(rows: list[Row], ours: str) -> None:
    names = list(rows[0].milliseconds)
    gains = [row.milliseconds["stock"] / row.milliseconds[ours] for row in rows]
    lags = [row.milliseconds[ours] / row.milliseconds[NATIVE] for row in rows]
    lines = [
        [row.job.title, *map(figure, [*row.milliseconds.values(), gain, lag])]
        + [f"{row.first_call_seconds:.1f}"]
        for row, gain, lag in zip(rows, gains, lags, strict=True)
    ]
    means = [figure(statistics.geometric_mean(each)) for each in (gains, lags)]
    title = "Milliseconds at {}x{}".format(*rows[0].job.size)
    print_table(
        [title, *names, f"stock / {ours}", f"{ours} / CPU", "Seconds to tune"],
        [*lines, ["Geometric mean", *[""] * len(names), *means, ""]],
    )


def draw(rows: list[Row], ours: str, device: str) -> str:
    def gain(row: Row) -> float:
        return row.milliseconds["stock"] / row.milliseconds[ours]

    def bar(row: Row, name: str) -> chart.Bar:
        remark = f", {gain(row):.1f} times as fast" if name == ours else ""
        return chart.Bar(row.milliseconds[name], f"{figure(row.milliseconds[name])} ms{remark}")

    groups = {
        row.job.title: [bar(row, name) for name in ("stock", ours, NATIVE)]
        for row in sorted(rows, key=gain, reverse=True)
    }
    title = "Time for a frame of {}x{}, on {}".format(*rows[0].job.size, device)
    return chart.bars(title, ["Stock runtime", "halide-ze", "Schedule for the CPU"], groups)


def video_loop(job: Job, seconds: float) -> None:
    """Frames go up and down under default settings, from an empty cache, while the tuner works."""
    with tempfile.TemporaryDirectory() as cache:
        worker = job.start("linked", {"HL_ZE_TUNE": "auto", "HL_ZE_CACHE_DIR": cache})
        ask(worker, "frame 1")
        untuned = output(worker)
        frames: list[float] = []
        tuned_after, start = "never", time.monotonic()
        while len(frames) < USUAL_FRAMES or time.monotonic() < start + seconds:
            answer = ask(worker, "frame 1")
            frames.append(answer["milliseconds"])
            if answer.get("tuned_launches") and tuned_after == "never":
                tuned_after = f"{time.monotonic() - start:.1f} s"
        if output(worker) != untuned:
            sys.exit(f"{job.name}: the bytes changed during the video loop")
        worker.end()
    first, last = (
        statistics.median(each) for each in (frames[:USUAL_FRAMES], frames[-USUAL_FRAMES:])
    )
    slow = sum(frame > 3 * first for frame in frames)
    print_table(
        ["A video loop while it tunes", "Frames", "First, ms", "Worst, ms", "Last, ms"]
        + ["Over three times the first", "First tuned after"],
        [
            [
                job.title,
                f"{len(frames):,}",
                *map(figure, [first, max(frames), last]),
                str(slow),
                tuned_after,
            ]
        ],
    )
