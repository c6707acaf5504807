"""Times a process's first call, with its caches empty and full, beside the stock runtime."""

import argparse
import ctypes
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from counted import Simulation
from markdown import print_table
from real_workers import ask
from stages import SIDE
from workers import Runtime, Worker

STAGES = Path(__file__).with_name("stages.py")
STACKS = ["bmg", "lnl", "mtl", "dg2", "pocl"]
INTERFACES = ["linked", "preloaded", "Python"]
WARM_STARTS = 5


@dataclass(frozen=True)
class Start:
    """Of the first call. The CPU time is that of all threads."""

    milliseconds: float
    cpu_milliseconds: float
    modules_compiled: int


def cpu_milliseconds(pid: int) -> float:
    clock = ctypes.c_int()
    ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock))
    return 1000 * time.clock_gettime(clock.value)


@dataclass(frozen=True)
class Setting:
    build: Path
    tools: Path
    stack: str
    stages: int
    interface: str

    def module(self, variant: str) -> Path:
        folder = self.build / f"bench/stages/{self.stages}-{variant}"
        module = folder / "module.so"
        if not module.exists() or module.stat().st_mtime < STAGES.stat().st_mtime:
            folder.mkdir(parents=True, exist_ok=True)
            emit = [sys.executable, "-B", str(STAGES), "emit", str(self.stages), variant]
            subprocess.run([*emit, folder], check=True)
            subprocess.run(["cc", "-shared", *folder.glob("*.o"), "-o", module], check=True)
        return module

    def program(self, is_ours: bool, variant: str) -> list[str | Path]:
        if self.interface == "Python":
            return [sys.executable, "-B", STAGES, "serve", str(self.stages), variant]
        link = "linked" if is_ours and self.interface == "linked" else "stock"
        worker, shape = self.build / f"bench/pipeline_worker_{link}", f"{SIDE}x{SIDE}"
        return [worker, self.module(variant), "gpu", shape, shape]

    def start(self, is_ours: bool, caches: str, variant: str = "plain") -> Start:
        library = self.build / "lib/libhalide_ze.so"
        preload = library if is_ours and self.interface != "linked" else None
        if self.stack == "pocl":
            launcher = ["env", f"LD_PRELOAD={preload or ''}"]
            environment = os.environ | {
                "OCL_ICD_VENDORS": "/etc/OpenCL/vendors/pocl.icd",
                "ZE_ENABLE_ALT_DRIVERS": str(library.with_name("libhalide_ze_bridge.so")),
                "POCL_CACHE_DIR": f"{caches}/pocl",
                "HL_ZE_CACHE_DIR": f"{caches}/halide-ze",
            }
        else:
            simulation = Simulation(self.tools / "intel-current", Path(caches))
            launcher, environment = simulation.loader(preload), simulation.environment(self.stack)
        program = self.program(is_ours, variant)
        runtime = Runtime(self.interface if is_ours else "stock", Path(program[0]), is_ours)
        worker = Worker(runtime, [*launcher, *program], environment)
        worker.ask("run 0")
        before = cpu_milliseconds(worker.process.pid)
        answer = ask(worker, "run 1")
        spent = cpu_milliseconds(worker.process.pid) - before
        worker.end()
        return Start(answer["milliseconds"], spent, int(answer.get("modules_compiled", 0)))

    def warm_start(self, is_ours: bool, caches: str) -> Start:
        starts = [self.start(is_ours, caches) for _ in range(WARM_STARTS)]
        return Start(
            statistics.median(start.milliseconds for start in starts),
            statistics.median(start.cpu_milliseconds for start in starts),
            max(start.modules_compiled for start in starts),
        )

    def rows(self) -> list[list[str]]:
        with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as stocks:
            stock, cold = self.start(False, stocks), self.start(True, ours)
            pairs = {
                "cold": (stock, cold),
                "warm": (self.warm_start(False, stocks), self.warm_start(True, ours)),
                "one stage edited": (stock, self.start(True, ours, "edited")),
            }
        if self.stack != "pocl":
            with tempfile.TemporaryDirectory() as ours:
                pairs["cold, every kernel split"] = (stock, self.start(True, ours, "large_groups"))
        return [
            [
                f"{self.stack}, {self.stages} kernels, {self.interface}: {name}",
                f"{theirs.milliseconds:.1f} / {start.milliseconds:.1f}",
                f"{theirs.milliseconds / start.milliseconds:.2f}",
                f"{theirs.cpu_milliseconds:.1f} / {start.cpu_milliseconds:.1f}",
                str(start.modules_compiled),
            ]
            for name, (theirs, start) in pairs.items()
        ]


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="scripts/bench.sh --start",
        description=__doc__,
        epilog="An edited or split pipeline is compared with the stock runtime's cold start.",
    )
    # scripts/bench.sh passes these three.
    parser.add_argument("build", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--tools", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--start", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--stack", nargs="+", choices=STACKS, default=["bmg"])
    parser.add_argument("--kernels", nargs="+", type=int, default=[2, 20])
    parser.add_argument("--interface", nargs="+", choices=INTERFACES, default=INTERFACES[:2])
    arguments = parser.parse_args()
    settings = [
        Setting(arguments.build.resolve(), arguments.tools, stack, stages, interface)
        for stack in arguments.stack
        for stages in arguments.kernels
        for interface in arguments.interface
    ]
    header = ["First call", "Stock / ours, ms", "Ratio", "CPU time, ms", "Modules compiled"]
    print_table(header, [row for setting in settings for row in setting.rows()])


if __name__ == "__main__":
    main()
