"""Compares halide-ze with Halide's stock runtimes, and prints the docs' tables as Markdown."""

import argparse
from pathlib import Path

import counted
import peak
import timed
from workers import runtimes


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="scripts/bench.sh",
        allow_abbrev=False,
        description=__doc__,
        epilog=f"Timed workloads: {', '.join(timed.TITLES)}. "
        f"Counted workloads: {', '.join(counted.TITLES)}.",
    )
    # scripts/bench.sh passes these two.
    parser.add_argument("build", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--tools", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("workloads", nargs="*", help="default: all")
    parser.add_argument(
        "--runtime", action="append", choices=counted.RUNTIMES, help="only these; may be repeated"
    )
    stack = parser.add_mutually_exclusive_group()
    stack.add_argument("--intel", action="store_true", help="count on Intel's simulated GPUs")
    stack.add_argument("--intel-cpu", action="store_true", help="time on Intel's OpenCL for CPUs")
    stack.add_argument("--memory", action="store_true", help="measure the peak of device memory")
    parser.add_argument(
        "--family", action="append", choices=counted.FAMILIES, help="only these; may be repeated"
    )
    parser.add_argument("--seconds", type=float, default=5, help="of rounds for each timed row")
    parser.add_argument(
        "--rounds", type=int, default=timed.FEWEST_ROUNDS, help="the fewest for each timed row"
    )
    return parser


def main() -> None:
    parser = make_parser()
    arguments = parser.parse_intermixed_args()
    titles = counted.TITLES if arguments.intel else timed.TITLES
    if arguments.memory:
        titles = peak.TITLES
    if unknown := set(arguments.workloads) - set(titles):
        parser.error(f"no workload {', '.join(sorted(unknown))}; choose from {', '.join(titles)}")
    if arguments.rounds < 2:
        parser.error("--rounds must be at least 2")
    if (arguments.intel or arguments.intel_cpu) and not arguments.tools:
        parser.error("Intel's drivers are set up by scripts/bench.sh")
    if not arguments.intel and (arguments.family or "floor" in (arguments.runtime or [])):
        parser.error("--family and the floor need --intel")

    build: Path = arguments.build.resolve()
    known = runtimes(build)
    names = arguments.runtime or (counted.RUNTIMES if arguments.intel else timed.RUNTIMES)
    chosen = [runtime for runtime in known.values() if runtime.name in names]
    workloads = [name for name in titles if name in (arguments.workloads or titles)]
    if arguments.memory:
        timed.choose_device(build)
        peak.main([runtime for runtime in chosen if runtime.name != "CUDA"], workloads)
        return
    if arguments.intel:
        simulation = counted.Simulation(arguments.tools / "intel-current", build / "bench/profiles")
        families = [f for f in counted.FAMILIES if f in (arguments.family or counted.FAMILIES)]
        counted.main(simulation, chosen, families, workloads)
        return
    if arguments.intel_cpu:
        timed.use_intel_cpu(arguments.tools / "conda")
        if not arguments.workloads:
            workloads = [name for name in workloads if name not in timed.TOO_SLOW_ON_INTEL_CPU]
    timed.main(build, chosen, known["CUDA"], workloads, arguments.seconds, arguments.rounds)


if __name__ == "__main__":
    main()
