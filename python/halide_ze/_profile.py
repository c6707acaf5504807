"""The profile of a block of code. The library writes a trace, and the command sums it up."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ._activation import activate
from ._errors import Error
from ._library import COMMAND, call
from ._stats import Stats

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

_Row = TypeVar("_Row", bound="DataclassInstance")


@dataclass(frozen=True)
class Kernel:
    """The launches of one kernel. `microseconds` is their total on the device."""

    stage: str
    """Such as "blur_y" or "hist (update 0)"."""
    pipeline: str
    name: str
    calls: int
    microseconds: float
    grid: list[int]
    group: list[int]
    local_memory_bytes: int
    simd_width: int | None
    spill_bytes: int | None
    form: str | None
    """The tuned form, such as "lanes16-y2", if the kernel ran in one."""


@dataclass(frozen=True)
class Copy:
    """The copies of one direction and route."""

    direction: str
    route: str
    calls: int
    microseconds: float
    bytes: int
    bytes_per_second: float | None


@dataclass(frozen=True)
class HostActivity:
    """Time that the host spent in the library, such as waiting or compiling."""

    name: str
    calls: int
    microseconds: float


@dataclass(frozen=True)
class Advice:
    kind: str
    text: str


def _rows(row: type[_Row], records: list[dict[str, Any]]) -> list[_Row]:
    return [row(**{key.name: record[key.name] for key in fields(row)}) for record in records]


def _summarise(trace: Path, *options: str) -> str:
    command = [str(COMMAND), "profile", *options, str(trace)]
    result = subprocess.run(command, capture_output=True, encoding="utf-8")
    if result.returncode != 0:
        raise Error(result.stderr.strip())
    return result.stdout


@dataclass(frozen=True)
class _Result:
    seconds: float
    table: str
    report: dict[str, Any]
    trace: bytes


class Profile:
    """What the GPU did, on all threads, during a `with` block. It prints as a table."""

    _trace: Path
    _process: int
    _started: float
    _result: _Result | None = None

    def __enter__(self) -> "Profile":
        activate()
        # A TemporaryDirectory would also be removed by a child that is forked in the block.
        trace = Path(tempfile.mkdtemp(prefix="halide-ze-"), "trace.json")
        try:
            call("halide_ze_trace_start", os.fsencode(trace))
        except Error:
            shutil.rmtree(trace.parent)
            raise
        self._trace = trace
        self._process = os.getpid()
        self._result = None
        self._started = time.perf_counter()
        return self

    def __exit__(self, *_exception: object) -> None:
        if os.getpid() != self._process:
            return
        try:
            call("halide_ze_trace_stop")
            self._result = _Result(
                seconds=time.perf_counter() - self._started,
                table=_summarise(self._trace),
                report=json.loads(_summarise(self._trace, "--json")),
                trace=self._trace.read_bytes(),
            )
        finally:
            shutil.rmtree(self._trace.parent)

    def _finished(self) -> _Result:
        if self._result is None:
            raise Error("a profile can be read once its `with` block has ended")
        return self._result

    @property
    def seconds(self) -> float:
        """From the start of the block until the work that it queued had ended."""
        return self._finished().seconds

    @property
    def kernels(self) -> list[Kernel]:
        return _rows(Kernel, self._finished().report["kernels"])

    @property
    def copies(self) -> list[Copy]:
        copies = self._finished().report["copies"]
        return _rows(Copy, [part for copy in copies for part in copy["parts"]])

    @property
    def host(self) -> list[HostActivity]:
        return _rows(HostActivity, self._finished().report["host"])

    @property
    def advice(self) -> list[Advice]:
        return _rows(Advice, self._finished().report["advice"])

    @property
    def stats(self) -> Stats:
        """How the counters changed during the block."""
        return Stats(**self._finished().report["counters"])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the trace, for Perfetto, chrome://tracing or `halide-ze profile`."""
        Path(path).expanduser().write_bytes(self._finished().trace)

    def __repr__(self) -> str:
        return self._result.table.rstrip() if self._result else "<profile that has not ended>"


def profile() -> Profile:
    """`with halide_ze.profile() as p:` records the block. It calls `activate()`."""
    return Profile()
