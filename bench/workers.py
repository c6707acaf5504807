"""The processes that hold the runtimes. worker.cpp describes what they are asked."""

import json
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Runtime:
    name: str
    program: Path
    is_halide_ze: bool = False
    preload: Path | None = None
    settings: Mapping[str, str] = field(default_factory=dict)


def runtimes(build: Path) -> dict[str, Runtime]:
    stock = build / "bench/worker_stock"
    listed = [
        Runtime("stock", stock),
        Runtime("linked", build / "bench/worker_linked", is_halide_ze=True),
        Runtime("preloaded", stock, is_halide_ze=True, preload=build / "lib/libhalide_ze.so"),
        Runtime("CUDA", build / "bench/worker_cuda"),
        Runtime("floor", build / "bench/worker_floor"),
    ]
    return {runtime.name: runtime for runtime in listed}


@dataclass(frozen=True)
class Batch:
    """The means of some calls."""

    microseconds: float
    allocations: float
    kernels_created: float
    copies: float
    bytes_copied: float
    waits: float


class Worker:
    def __init__(
        self, runtime: Runtime, command: Sequence[str | Path], environment: Mapping[str, str]
    ) -> None:
        self.runtime = runtime
        self.driver_output: list[str] = []
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={**environment, **runtime.settings},
        )

    def ask(self, request: str) -> dict[str, float]:
        assert self.process.stdin and self.process.stdout
        print(request, file=self.process.stdin, flush=True)
        for line in self.process.stdout:
            if line.startswith("answer "):
                answer: dict[str, float] = json.loads(line.removeprefix("answer "))
                return answer
            if line.strip():
                self.driver_output.append(line)
        sys.exit(f"{self.runtime.name} ended with status {self.process.wait()} during '{request}'")

    def run(self, workload: str, calls: int, request: str = "run") -> Batch:
        totals = self.ask(f"{request} {workload} {calls}")
        if bool(totals.pop("through_halide_ze")) != self.runtime.is_halide_ze:
            sys.exit(f"{self.runtime.name} ran on the wrong runtime; is LD_PRELOAD set?")
        return Batch(**{name: total / calls for name, total in totals.items()})

    def check(self, workload: str) -> None:
        if not self.ask(f"check {workload}")["right"]:
            sys.exit(f"{self.runtime.name} gave wrong pixels for {workload}")

    def end(self) -> None:
        self.process.communicate()
        if self.process.returncode != 0:
            sys.exit(f"{self.runtime.name} ended with status {self.process.returncode}")
