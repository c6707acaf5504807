"""Measures realistic pipelines, whose time is in their kernels, and prints tables as Markdown."""

import argparse
import os
import re
import statistics
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import kernel_work
import real_times
import timed
from catalogue import PIPELINES
from counted import Simulation
from markdown import print_table
from real_workers import Job, Size

SIZES = [(640, 360), (1920, 1080)]


def size(text: str) -> Size:
    found = re.fullmatch(r"(\d+)x(\d+)", text.strip().lower())
    if not found or any(int(side) % 8 or not 256 <= int(side) <= 8192 for side in found.groups()):
        raise argparse.ArgumentTypeError("use WIDTHxHEIGHT, each a multiple of 8 from 256 to 8192")
    return int(found[1]), int(found[2])


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="scripts/bench.sh --pipelines", allow_abbrev=False, description=__doc__
    )
    # scripts/bench.sh passes these three.
    parser.add_argument("build", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--tools", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--pipelines", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("names", nargs="*", help=f"default: {', '.join(PIPELINES)}")
    stack = parser.add_mutually_exclusive_group()
    stack.add_argument("--intel", action="store_true", help="count in Intel's machine code")
    stack.add_argument("--intel-cpu", action="store_true", help="time on Intel's OpenCL for CPUs")
    repeated = "only these; may be repeated"
    parser.add_argument("--size", action="append", type=size, help=repeated)
    parser.add_argument("--runtime", action="append", choices=real_times.OURS, help=repeated)
    parser.add_argument("--family", action="append", choices=kernel_work.FAMILIES, help=repeated)
    parser.add_argument(
        "--forms",
        type=int,
        default=kernel_work.FORMS,
        help="with --intel, how many of the tuner's candidates to count",
    )
    parser.add_argument("--stages", action="store_true", help="with --intel, count each stage too")
    parser.add_argument("--seconds", type=float, default=1, help="of rounds for each row")
    parser.add_argument("--video", type=float, default=15, help="seconds of the video loop, or 0")
    parser.add_argument("--chart", type=Path, metavar="SVG", help="draw the largest size's times")
    return parser


def count(jobs: list[Job], arguments: argparse.Namespace) -> None:
    simulation = Simulation(arguments.tools / "intel-current", jobs[0].build / "bench/profiles")
    library = jobs[0].build / "lib/libhalide_ze.so"
    subjects = [kernel_work.Subject(job.command("stock"), "run 1\n") for job in jobs]
    for family in arguments.family or kernel_work.FAMILIES:
        with ProcessPoolExecutor() as pool:
            futures = [
                pool.submit(each.compare, simulation, library, family, arguments.forms)
                for each in subjects
            ]
        results = [future.result() for future in futures]
        rows = []
        for job, (before, after) in zip(jobs, results, strict=True):
            rows.append([job.title, *kernel_work.cells(before, after, job.pixels)])
            rows += kernel_work.stage_rows(before, after, job.pixels) if arguments.stages else []
        ratios = [kernel_work.ratios(before, after) for before, after in results]
        means = [f"{statistics.geometric_mean(each):.2f}" for each in zip(*ratios, strict=True)]
        rows.append(["Geometric mean of before over after", *means, ""])
        print_table([f"`{family}`: before / after", *kernel_work.HEADER], rows)


def time(jobs_by_size: list[list[Job]], arguments: argparse.Namespace) -> None:
    if arguments.intel_cpu:
        timed.use_intel_cpu(arguments.tools / "conda")
    os.environ.setdefault("HL_ZE_LOG", "error")
    device = timed.choose_device(jobs_by_size[0][0].build)
    ours = [name for name in real_times.OURS if name in (arguments.runtime or real_times.OURS)]
    for jobs in jobs_by_size:
        rows = []
        for job in jobs:
            print(job.name, "{}x{}".format(*job.size), file=sys.stderr)
            with tempfile.TemporaryDirectory() as cache:
                rows.append(real_times.measure(job, ours, arguments.seconds, cache))
        real_times.report(rows, ours[0])
    if arguments.chart:
        is_cpu = os.environ["HL_OCL_DEVICE_TYPE"] == "cpu"
        name = f"a CPU, with {os.environ['HL_OCL_PLATFORM_NAME']}" if is_cpu else device
        arguments.chart.write_text(real_times.draw(rows, ours[0], name))
    if arguments.video:
        real_times.video_loop(jobs[0], arguments.video)


def main() -> None:
    parser = make_parser()
    arguments = parser.parse_intermixed_args()
    known = list(PIPELINES)
    if unknown := set(arguments.names) - set(known):
        parser.error(f"no pipeline {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
    if (arguments.intel or arguments.intel_cpu) and not arguments.tools:
        parser.error("Intel's drivers are set up by scripts/bench.sh")
    build, names = arguments.build.resolve(), arguments.names or known
    jobs = [[Job(build, name, each) for name in names] for each in sorted(arguments.size or SIZES)]
    if arguments.intel:
        count(jobs[-1], arguments)
    else:
        time(jobs, arguments)


if __name__ == "__main__":
    main()
