"""Counts the host's work for each call on Intel's own drivers, which simulate a GPU."""

import os
import re
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from markdown import print_table
from workers import Runtime, Worker

TITLES = {
    "chain_synced": "16 kernels and a sync",
    "chain_rotating": "The same, into three outputs in turn",
    "chain_panning": "The same, with a scalar that changes",
    "pyramid_resident": "Pyramid (15 kernels), no transfers",
    "camera_resident": "Camera (6 kernels), no transfers",
    "pyramid_moving": "Pyramid, 1080p up and down",
    "camera_moving": "Camera, 1080p up and down",
    "camera_allocator": "The same, with the allocator",
    "tiny_round_trip": "Small upload, kernel, download",
    "tiny": "One queued launch",
}
FAMILIES = ["bmg", "lnl", "mtl"]
RUNTIMES = ["stock", "linked", "preloaded", "floor"]
# No kept list fits this workload, so it is also counted with settings that do not look for one.
NEVER_REPEATS = "chain_panning"
AFRESH = {"HL_ZE_REPLAY": "0", "HL_ZE_SUBMIT": "batched"}
WARM_UP_CALLS = 24
COUNTED_CALLS = {"tiny": 300}
USUAL_COUNTED_CALLS = 30


@dataclass(frozen=True)
class Cost:
    """Of one call."""

    instructions: float
    submissions: float
    waits: float
    bytes_copied: float


# By workload, and that by family and runtime.
Costs = dict[str, Cost]
Results = dict[tuple[str, str], Costs]


@dataclass(frozen=True)
class Simulation:
    # Where Intel's packages were unpacked, with the C library that they need.
    packages: Path
    # For compiled kernels and for callgrind's profiles.
    folder: Path

    @property
    def libraries(self) -> Path:
        return self.packages / "usr/lib/x86_64-linux-gnu"

    def loader(self, preload: Path | None = None) -> list[str]:
        """The start of a command that runs with these libraries."""
        loader = [self.libraries / "ld-linux-x86-64.so.2", "--library-path", self.libraries]
        return list(map(str, loader + (["--preload", preload] if preload else [])))

    def ocloc(self) -> list[str]:
        return [*self.loader(), str(next(self.packages.glob("usr/bin/ocloc*")))]

    def environment(self, family: str) -> dict[str, str]:
        caches = self.folder / "caches"
        caches.mkdir(parents=True, exist_ok=True)
        return os.environ | {
            "ZE_ENABLE_ALT_DRIVERS": str(self.libraries / "libze_intel_gpu.so.1"),
            "OCL_ICD_VENDORS": str(self.libraries / "intel-opencl/libigdrcl.so"),
            "HL_ZE_FALLBACK": "0",
            "HL_ZE_CACHE_DIR": str(caches / "halide-ze"),
            "NEO_CACHE_PERSISTENT": "1",
            "NEO_CACHE_DIR": str(caches),
            "NEOReadDebugKeys": "1",
            # This receiver drops the commands. Never use 2 or 4, which open a socket.
            "SetCommandStreamReceiver": "5",
            "UseAubStream": "0",
            "ProductFamilyOverride": family,
            "HardwareInfoOverride": "1x6x16" if family == "tgllp" else "1x4x8",
            "UseExternalAllocatorForSshAndDsh": "0",
            "EnableTimestampWaitForQueues": "0",
            "PrintTagAllocationAddress": "1",
        }

    def start(self, runtime: Runtime, family: str, launcher: list[str]) -> Worker:
        command = [*launcher, *self.loader(runtime.preload), str(runtime.program)]
        # The tuner looks at launches by the clock, which callgrind stretches many times over.
        return Worker(runtime, command, self.environment(family) | {"HL_ZE_TUNE": "off"})

    def count(self, runtime: Runtime, family: str, workloads: list[str]) -> Costs:
        # The compiler is slow under valgrind, so a plain run fills the caches first.
        worker = self.start(runtime, family, [])
        for workload in workloads:
            worker.run(workload, 1)
        worker.end()

        profile = self.folder / f"{family}.{runtime.name}"
        callgrind = ["valgrind", "-q", "--tool=callgrind", "--instr-atstart=no"]
        worker = self.start(runtime, family, [*callgrind, f"--callgrind-out-file={profile}"])
        costs = {}
        for number, workload in enumerate(workloads, start=1):
            calls = COUNTED_CALLS.get(workload, USUAL_COUNTED_CALLS)
            worker.run(workload, WARM_UP_CALLS)
            before = submissions(worker)
            batch = worker.run(workload, calls, "count")
            kept = Path(f"{profile}.{number}").rename(f"{profile}.{workload}")
            costs[workload] = Cost(
                instructions=instructions(kept) / calls,
                submissions=(submissions(worker) - before) / calls,
                waits=batch.waits,
                bytes_copied=batch.bytes_copied,
            )
            worker.ask(f"drop {workload}")
        worker.end()
        profile.unlink()
        print(f"counted {runtime.name} on {family}", file=sys.stderr)
        return costs


def submissions(worker: Worker) -> int:
    """The driver numbers each engine's submissions, and prints where it keeps the last number."""
    tags = re.findall(r"Created tag allocation (0x\w+)", "".join(worker.driver_output))
    if not tags:
        sys.exit("the driver did not print its tag allocations")
    with open(f"/proc/{worker.process.pid}/mem", "rb") as memory:
        numbers = [os.pread(memory.fileno(), 4, int(tag, 16)) for tag in set(tags)]
    return sum(int.from_bytes(number, "little") for number in numbers)


def instructions(profile: Path) -> int:
    [total] = re.findall(r"^totals: (\d+)$", profile.read_text(), re.MULTILINE)
    return int(total)


def thousands(cost: Cost) -> str:
    return f"{cost.instructions / 1000:,.1f}"


def report(results: Results, families: list[str], names: list[str], workloads: list[str]) -> None:
    def table(title: str, shown: list[str], figure: Callable[[Cost, Costs], str]) -> None:
        def cell(workload: str, family: str) -> str:
            by_runtime = {name: results[family, name][workload] for name in names}
            return " / ".join(figure(by_runtime[name], by_runtime) for name in shown)

        print_table(
            [f"{title}: {' / '.join(shown)}", *(f"`{family}`" for family in families)],
            [[TITLES[w], *(cell(w, family) for family in families)] for w in workloads],
        )

    ours = [name for name in names if name in ("linked", "preloaded")]
    if ours and "stock" in names:
        table(
            "Stock's instructions over ours",
            ours,
            lambda cost, by_runtime: f"{by_runtime['stock'].instructions / cost.instructions:.1f}",
        )
    table("Thousands of instructions", names, lambda cost, _: thousands(cost))
    table("Submissions", names, lambda cost, _: f"{round(cost.submissions, 1):g}")
    table("Waits", names, lambda cost, _: f"{round(cost.waits, 1):g}")
    table("KiB copied", names, lambda cost, _: f"{round(cost.bytes_copied / 1024, 1):,g}")


def report_misses(results: Results, families: list[str]) -> None:
    titles = {"linked": "Looking for a kept list", "afresh": "Recording afresh"}
    print_table(
        ["A scalar that changes, in thousands of instructions", *(f"`{f}`" for f in families)],
        [
            [title, *(thousands(results[family, name][NEVER_REPEATS]) for family in families)]
            for name, title in titles.items()
        ],
    )


def main(
    simulation: Simulation, runtimes: list[Runtime], families: list[str], workloads: list[str]
) -> None:
    # Counts do not depend on the machine's load, so the processes can run side by side.
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        jobs = {
            (family, runtime.name): pool.submit(simulation.count, runtime, family, workloads)
            for family in families
            for runtime in runtimes
        }
        for runtime in runtimes:
            if runtime.name == "linked" and NEVER_REPEATS in workloads:
                afresh = replace(runtime, name="afresh", settings=AFRESH)
                for family in families:
                    jobs[family, afresh.name] = pool.submit(
                        simulation.count, afresh, family, [NEVER_REPEATS]
                    )
    results = {key: job.result() for key, job in jobs.items()}
    report(results, families, [runtime.name for runtime in runtimes], workloads)
    if (families[0], "afresh") in results:
        report_misses(results, families)
    print(f"\ncallgrind_annotate reads the profiles in {simulation.folder}", file=sys.stderr)
