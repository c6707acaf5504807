"""Times the same pipelines on each runtime, in turns, on one device."""

import json
import math
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from markdown import print_table
from workers import Batch, Runtime, Worker

TITLES = {
    "tiny": "One tiny kernel, queued",
    "tiny_round_trip": "Small upload, kernel, download",
    "chain_synced": "16 kernels and a sync, 256x256",
    "kernels_4": "4 kernels, queued, 256x256",
    "chain_256": "16 kernels, queued, 256x256",
    "kernels_40": "40 kernels, queued, 256x256",
    "chain_810": "16 kernels, queued, 810x810",
    "chain_1080p": "16 kernels, queued, 1080p",
    "blur_4k": "4K up, blur, down",
    "blur_4k_pinned": "The same, with `device_and_host_malloc`",
    "blur_4k_allocator": "The same, with the allocator",
    "blur_4k_resident": "The same, with no transfers",
    "pyramid": "Pyramid, 1080p up and down",
    "camera": "Camera, 1080p up and down",
    "equalise": "Histogram equalisation, 1080p up and down",
    "strip": "Upload a strip of 2,160 rows",
    "chroma": "Upload an NV12 chroma plane",
    "threads_4": "Four threads",
    "threads_40": "Forty threads",
    "live_1000": "Tiny kernel, 1,000 live buffers",
    "live_10000": "Tiny kernel, 10,000 live buffers",
    "buffers_4800": "Upload 4,800 buffers, free, release",
    "buffers_48000": "Upload 48,000 buffers, free, release",
    "textures_4800": "Upload 4,800 textures, free, release",
    "textures_48000": "Upload 48,000 textures, free, release",
}
RUNTIMES = ["stock", "linked", "preloaded"]
# These are compared with each other too, so they take their turns in the same rounds.
FRAMES_4K = ["blur_4k", "blur_4k_pinned", "blur_4k_allocator", "blur_4k_resident"]
GROWTH = {
    "pixels": ("chain_256", "chain_810"),
    "kernels": ("kernels_4", "kernels_40"),
    "threads": ("threads_4", "threads_40"),
    "live buffers": ("live_1000", "live_10000"),
    "buffers uploaded and released": ("buffers_4800", "buffers_48000"),
    "textures uploaded and released": ("textures_4800", "textures_48000"),
}
# That driver takes half a millisecond for each texture, whichever runtime asks.
TOO_SLOW_ON_INTEL_CPU = ["textures_4800", "textures_48000"]
# Enough to use each output once.
FIRST_CALLS = {"live_1000": 1000, "live_10000": 10000}
BATCH_MICROSECONDS = 20_000
MOST_CALLS = 512
FEWEST_ROUNDS = 3


@dataclass
class Series:
    """One workload on one runtime. It has a batch for each round."""

    worker: Worker
    workload: str
    calls: int = 1
    batches: list[Batch] = field(default_factory=list)

    def warm_up(self) -> None:
        self.worker.run(self.workload, FIRST_CALLS.get(self.workload, 1))
        self.worker.check(self.workload)
        while self.calls < MOST_CALLS:
            batch = self.worker.run(self.workload, self.calls)
            if batch.microseconds * self.calls > BATCH_MICROSECONDS:
                break
            self.calls *= 2

    def median(self, figure: str = "microseconds") -> float:
        return statistics.median(float(getattr(batch, figure)) for batch in self.batches)


# By workload, then by runtime.
Results = dict[str, dict[str, Series]]


def measure(workers: list[Worker], workloads: list[str], seconds: float, rounds: int) -> Results:
    results = {w: {worker.runtime.name: Series(worker, w) for worker in workers} for w in workloads}
    turns = [series for by_runtime in results.values() for series in by_runtime.values()]
    for series in turns:
        series.warm_up()
    # A fixed order would always give one runtime the caches and the idle threads that another left.
    order = random.Random(0)
    end = time.monotonic() + seconds * len(workloads)
    while len(turns[0].batches) < rounds or time.monotonic() < end:
        order.shuffle(turns)
        for series in turns:
            series.batches.append(series.worker.run(series.workload, series.calls))
    for series in turns:
        series.worker.check(series.workload)
        series.worker.ask(f"drop {series.workload}")
    return results


def ratio_cell(above: Series, below: Series) -> str:
    """The median of the rounds' ratios, and a box plot's notch: about 95% confidence in it."""
    pairs = zip(above.batches, below.batches, strict=True)
    ratios = [upper.microseconds / lower.microseconds for upper, lower in pairs]
    low, middle, high = statistics.quantiles(ratios)
    notch = 1.58 * (high - low) / math.sqrt(len(ratios))
    return f"{middle:,.{2 if middle < 10 else 0}f} ±{notch / middle:.0%}"


def time_cell(series: Series) -> str:
    microseconds = series.median()
    return f"{microseconds:,.{1 if microseconds < 100 else 0}f}"


def calls_cell(series: Series) -> str:
    figures = ["allocations", "kernels_created", "copies"]
    return " / ".join(f"{series.median(figure):,.0f}" for figure in figures)


def report(results: Results, names: list[str]) -> None:
    ours = [name for name in names if name in ("linked", "preloaded") and "stock" in names]
    print_table(
        ["Microseconds per call", *names, *(f"stock / {name}" for name in ours)],
        [
            [TITLES[workload], *(time_cell(by[name]) for name in names)]
            + [ratio_cell(by["stock"], by[name]) for name in ours]
            for workload, by in results.items()
        ],
    )
    if resident := results.get("blur_4k_resident"):
        print_table(
            ["Time over that with no transfers", *names],
            [
                [TITLES[w], *(ratio_cell(results[w][name], resident[name]) for name in names)]
                for w in FRAMES_4K[:-1]
                if w in results
            ],
        )
    growth = [
        [what, *(f"{results[large][n].median() / results[small][n].median():.1f}" for n in names)]
        for what, (small, large) in GROWTH.items()
        if small in results and large in results
    ]
    if growth:
        print_table(["Growth in time at ten times the", *names], growth)
    counted = [name for name in names if name != "CUDA"]
    print_table(
        ["Allocations / kernels created / copies, per call", *counted],
        [[TITLES[w], *(calls_cell(by[name]) for name in counted)] for w, by in results.items()],
    )


def use_intel_cpu(prefix: Path) -> None:
    # With an older C++ library than its own, that driver silently fails to load.
    os.environ["LD_LIBRARY_PATH"] = str(prefix / "lib")
    os.environ["OCL_ICD_VENDORS"] = str(prefix / "etc/OpenCL/vendors")
    os.environ["HL_OCL_DEVICE_TYPE"] = "cpu"


def choose_device(build: Path) -> str:
    """Points the stock runtime at the device that halide-ze chooses, and returns its name."""
    listing = subprocess.run([build / "bin/halide-ze", "devices", "--json"], stdout=subprocess.PIPE)
    if listing.returncode:
        sys.exit(listing.returncode)
    device = next(device for device in json.loads(listing.stdout)["devices"] if device["chosen"])
    name: str = device["name"]
    bridged = re.search(r" \((.*), through the OpenCL bridge\)$", name)
    if not os.environ.get("HL_OCL_PLATFORM_NAME"):
        os.environ["HL_OCL_PLATFORM_NAME"] = bridged[1] if bridged else "Graphics"
    os.environ["HL_OCL_DEVICE_TYPE"] = device["type"]
    print(f"Device: {name}, {device['submission']} lists; {os.cpu_count()} host cores")
    print(f"Stock OpenCL platform: {os.environ['HL_OCL_PLATFORM_NAME']}")
    return name


def start(runtime: Runtime, arguments: Sequence[str | Path] = ()) -> Worker:
    environment = dict(os.environ)
    if runtime.preload:
        # LD_PRELOAD cannot hold a path with a space in it.
        folders = [str(runtime.preload.parent), environment.get("LD_LIBRARY_PATH")]
        environment["LD_LIBRARY_PATH"] = ":".join(filter(None, folders))
        environment["LD_PRELOAD"] = runtime.preload.name
    return Worker(runtime, [runtime.program, *arguments], environment)


def main(
    build: Path,
    runtimes: list[Runtime],
    cuda: Runtime,
    workloads: list[str],
    seconds: float,
    rounds: int,
) -> None:
    os.environ.setdefault("HL_ZE_LOG", "error")
    # These rows are the runtime's own costs. A compile in the background would fall on some of them.
    os.environ.setdefault("HL_ZE_TUNE", "off")
    if "NVIDIA" in choose_device(build) and shutil.which("nvidia-smi"):
        runtimes = [*runtimes, cuda]
    workers = [start(runtime) for runtime in runtimes]
    results: Results = {}
    for workload in workloads:
        if workload not in results:
            group = (
                [w for w in FRAMES_4K if w in workloads] if workload in FRAMES_4K else [workload]
            )
            print(*group, file=sys.stderr)
            results |= measure(workers, group, seconds, rounds)
    for worker in workers:
        worker.end()
    report(results, [runtime.name for runtime in runtimes])
