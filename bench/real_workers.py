"""The processes that hold one realistic pipeline. pipeline_worker.cpp says what they are asked."""

import math
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import timed
from catalogue import PIPELINES
from workers import Runtime, Worker

Size = tuple[int, int]


@dataclass(frozen=True)
class Job:
    """A pipeline at a size."""

    build: Path
    name: str
    size: Size

    @property
    def title(self) -> str:
        return PIPELINES[self.name].title

    @property
    def pixels(self) -> int:
        return math.prod(self.size)

    def shapes(self) -> list[str]:
        shapes = PIPELINES[self.name].shapes(*self.size)
        return ["x".join(map(str, shape)) for shape in shapes]

    def command(self, link: str, schedule: str = "gpu") -> list[str | Path]:
        folder = self.build / "bench"
        program, module = folder / f"pipeline_worker_{link}", folder / f"pipeline_{self.name}.so"
        return [program, module, schedule, *self.shapes()]

    def start(self, runtime: str, settings: Mapping[str, str]) -> Worker:
        jit = Path(__file__).with_name("jit_worker.py")
        commands: dict[str, list[str | Path]] = {
            "stock": self.command("stock"),
            "linked": self.command("linked"),
            "preloaded": self.command("stock"),
            "Python": [sys.executable, "-B", jit, self.name, *self.shapes()],
            "CPU schedule": self.command("stock", "cpu"),
        }
        program, *arguments = commands[runtime]
        library = self.build / "lib/libhalide_ze.so"
        preload = library if runtime in ("preloaded", "Python") else None
        is_ours = runtime not in ("stock", "CPU schedule")
        return timed.start(Runtime(runtime, Path(program), is_ours, preload, settings), arguments)


def ask(worker: Worker, request: str) -> dict[str, float]:
    answer = worker.ask(request)
    if bool(answer.get("launches")) != worker.runtime.is_halide_ze:
        sys.exit(f"{worker.runtime.name} ran on the wrong runtime; is LD_PRELOAD set?")
    return answer


def output(worker: Worker) -> bytes:
    with tempfile.NamedTemporaryFile() as file:
        ask(worker, f"save {file.name}")
        return file.read()
