"""Measures the most device memory that each runtime holds, from a process's first call on."""

import timed
from markdown import print_table
from workers import Runtime

TITLES = {name: timed.TITLES[name] for name in ("chain_256", "pyramid", "camera")}
CALLS = 5
MIB = 1 << 20


def peak_bytes(runtime: Runtime, workload: str) -> float:
    worker = timed.start(runtime)
    worker.run(workload, CALLS)
    worker.check(workload)
    peak = worker.ask(f"peak {workload}")["bytes"]
    worker.end()
    return peak


def main(runtimes: list[Runtime], workloads: list[str]) -> None:
    rows = [
        [TITLES[workload], *(f"{peak_bytes(one, workload) / MIB:.1f}" for one in runtimes)]
        for workload in workloads
    ]
    print_table(["Peak MiB of device memory", *(runtime.name for runtime in runtimes)], rows)
