"""Times the same pipelines on Halide's stock runtimes and on halide-ze, interleaved on one device."""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

TITLES = {
    "tiny": "One tiny kernel, queued",
    "tiny_round_trip": "Upload, tiny kernel, download",
    "chain_256": "16 kernels at 256x256",
    "chain_1080p": "16 kernels at 1080p",
    "blur_4k": "4K up, blur, down",
    "blur_4k_pinned": "The same, `device_and_host_malloc`",
    "strip": "Strip of 2,160 rows",
    "chroma": "NV12 chroma plane",
    "threads_4": "Four threads",
    "pyramid": "Pyramid, 1080p",
    "camera": "Camera pipeline, 1080p",
    "equalise": "Histogram equalisation, 1080p",
    "chain_810": "16 kernels at 810x810",
    "kernels_4": "4 kernels at 256x256",
    "kernels_40": "40 kernels at 256x256",
    "live_1000": "Tiny kernel, 1,000 live buffers",
    "live_10000": "Tiny kernel, 10,000 live buffers",
    "threads_40": "Forty threads",
}
GROWTH = {
    "pixels": ("chain_256", "chain_810"),
    "kernels": ("kernels_4", "kernels_40"),
    "live buffers": ("live_1000", "live_10000"),
    "threads": ("threads_4", "threads_40"),
}
BATCH_MICROSECONDS = 100_000


@dataclass
class Batch:
    microseconds: float
    counts: tuple[float, ...]
    resident_kib: int


class Worker:
    """A process that holds one runtime, and runs a batch when it is its turn."""

    def __init__(self, name: str, program: Path, ours: bool, preload: Path | None = None) -> None:
        self.name, self.ours = name, ours
        environment = os.environ | ({"LD_PRELOAD": str(preload)} if preload else {})
        self.process = subprocess.Popen(
            [program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
        )

    def batch(self, workload: str, calls: int) -> Batch:
        assert self.process.stdin and self.process.stdout
        print(workload, calls, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline().split()
        if not answer:
            sys.exit(f"{self.name} ended with status {self.process.wait()} during {workload}")
        time, *counts, through_halide_ze, right, resident = map(float, answer)
        if not right:
            sys.exit(f"{self.name} gave wrong pixels for {workload}")
        if bool(through_halide_ze) != self.ours:
            sys.exit(f"{self.name} ran on the wrong runtime; is LD_PRELOAD set?")
        return Batch(time, tuple(counts), int(resident))

    def warm_up(self, workload: str) -> int:
        """Returns the calls in a batch."""
        self.batch(workload, int(workload[len("live_") :]) if workload.startswith("live_") else 1)
        calls = 1
        while (
            calls < 512
            and self.batch(workload, calls).microseconds * calls * 2 < BATCH_MICROSECONDS
        ):
            calls *= 2
        return calls


def measure(workers: list[Worker], workload: str, rounds: int) -> dict[str, list[Batch]]:
    calls = {worker.name: worker.warm_up(workload) for worker in workers}
    batches: dict[str, list[Batch]] = {worker.name: [] for worker in workers}
    for turn in range(rounds):
        first = turn % len(workers)
        for worker in workers[first:] + workers[:first]:
            batches[worker.name].append(worker.batch(workload, calls[worker.name]))
    return batches


def median(batches: list[Batch]) -> float:
    return statistics.median(batch.microseconds for batch in batches)


def time_cell(batches: list[Batch]) -> str:
    """The median, and half the interquartile range as a share of it."""
    low, middle, high = statistics.quantiles(batch.microseconds for batch in batches)
    return f"{middle:,.{1 if middle < 100 else 0}f} ±{(high - low) / 2 / middle:.0%}"


def counts_cell(batches: list[Batch]) -> str:
    columns = zip(*(batch.counts for batch in batches), strict=True)
    return " / ".join(f"{statistics.median(column):,.0f}" for column in columns)


def print_table(header: list[str], rows: list[list[str]]) -> None:
    print()
    for row in [header, ["---", *["---:"] * (len(header) - 1)], *rows]:
        print("| " + " | ".join(row) + " |")


def report(results: dict[str, dict[str, list[Batch]]], names: list[str]) -> None:
    ours, counted = ["linked", "preloaded"], ["stock", "linked", "preloaded"]
    print_table(
        ["Microseconds per call", *names, *(f"stock / {name}" for name in ours)],
        [
            [TITLES[workload], *(time_cell(by[name]) for name in names)]
            + [f"{median(by['stock']) / median(by[name]):.2f}" for name in ours]
            for workload, by in results.items()
        ],
    )
    print_table(
        ["Allocations / kernels created / copies, per call", *counted],
        [[TITLES[w], *(counts_cell(by[name]) for name in counted)] for w, by in results.items()],
    )
    growth = [
        [what, *(f"{median(results[large][n]) / median(results[small][n]):.1f}" for n in names)]
        for what, (small, large) in GROWTH.items()
        if small in results and large in results
    ]
    if growth:
        print_table(["Growth in time at ten times the", *names], growth)


def instructions_per_launch(build: Path) -> float:
    """The library's own, by callgrind: the difference between a long and a short run."""
    worker = build / "bench/worker_linked"
    # A first run fills the caches. Valgrind hides some CPU features, so PoCL must not go by them.
    os.environ |= {"POCL_LLVM_CPU_NAME": "x86-64", "POCL_KERNELLIB_NAME": "sse2"}
    subprocess.run([worker], input=b"tiny 1\n", capture_output=True, check=True)

    def own_instructions(calls: int) -> int:
        with tempfile.NamedTemporaryFile("r") as profile:
            subprocess.run(
                ["valgrind", "-q", "--tool=callgrind", "--toggle-collect=halide_opencl_run"]
                + ["--compress-strings=no", "--compress-pos=no"]
                + [f"--callgrind-out-file={profile.name}", str(worker)],
                input=f"tiny 1\ntiny {calls}\n",
                text=True,
                capture_output=True,
                check=True,
            )
            total, in_worker, into_libc, after_call = 0, False, False, False
            for line in profile:
                if line.startswith("ob="):
                    in_worker = line.rstrip().endswith(worker.name)
                elif line.startswith("cob="):
                    into_libc = "/libc.so" in line or "/ld-linux" in line
                elif line.startswith("cfn=__libc_start_main"):
                    # This one call into the C library holds the whole program's cost.
                    into_libc = False
                elif line.startswith("calls="):
                    after_call = True
                elif line[0].isdigit():
                    # A call's line holds its callee's whole cost, which is ours for the C library.
                    if in_worker and (into_libc or not after_call):
                        total += int(line.split()[1]) if " " in line else 0
                    after_call = into_libc = False
            return total

    return (own_instructions(2100) - own_instructions(100)) / 2000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder, which scripts/bench.sh passes")
    parser.add_argument("workloads", nargs="*", help=f"default: all of {', '.join(TITLES)}")
    parser.add_argument("--rounds", type=int, default=11, help="batches for each runtime")
    parser.add_argument("--instructions", action="store_true", help="only count a launch's")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.workloads) - set(TITLES):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    if arguments.rounds < 2:
        parser.error("--rounds must be at least 2")
    build: Path = arguments.build.resolve()
    if arguments.instructions:
        print(f"{instructions_per_launch(build):.0f} instructions per launch, driver excluded")
        return

    listing = subprocess.run([build / "bin/halide-ze", "devices", "--json"], stdout=subprocess.PIPE)
    if listing.returncode:
        sys.exit(listing.returncode)
    device = next(device for device in json.loads(listing.stdout)["devices"] if device["chosen"])
    # The stock runtime takes the first OpenCL platform unless it is told which.
    bridged = re.search(r" \((.*), through the OpenCL bridge\)$", device["name"])
    if not os.environ.get("HL_OCL_PLATFORM_NAME"):
        os.environ["HL_OCL_PLATFORM_NAME"] = bridged[1] if bridged else "Graphics"
    os.environ["HL_OCL_DEVICE_TYPE"] = device["type"]
    os.environ.setdefault("HL_ZE_LOG", "error")
    print(f"Device: {device['name']}, {device['submission']} lists; {os.cpu_count()} host cores")
    print(f"Stock OpenCL platform: {os.environ['HL_OCL_PLATFORM_NAME']}")

    workers = [
        Worker("stock", build / "bench/worker_stock", False),
        Worker("linked", build / "bench/worker_linked", True),
        Worker("preloaded", build / "bench/worker_stock", True, build / "lib/libhalide_ze.so"),
    ]
    if "NVIDIA" in device["name"] and shutil.which("nvidia-smi"):
        workers.append(Worker("CUDA", build / "bench/worker_cuda", False))
    resting = []
    for worker in workers:
        worker.warm_up("tiny_round_trip")
        idle = worker.batch("idle", 1)
        resting.append([worker.name, f"{idle.resident_kib / 1024:.1f}", f"{idle.microseconds:.0f}"])

    results = {}
    for workload in arguments.workloads or TITLES:
        print(workload, file=sys.stderr)
        results[workload] = measure(workers, workload, arguments.rounds)
    report(results, [worker.name for worker in workers])
    print_table(
        ["At rest after a tiny pipeline", "Resident MiB", "CPU microseconds per second"], resting
    )
    for worker in workers:
        worker.process.communicate()


if __name__ == "__main__":
    main()
