"""Counts the work of a program's kernels on Intel's GPUs, as Halide wrote them and as rewritten.

The program runs on Intel's simulated driver, which shows each launch and executes none.
"""

import argparse
import functools
import math
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from counted import Simulation
from intel import compiler, execution
from markdown import print_table

FAMILIES = ["bmg", "dg2", "tgllp"]
FORMS = 4
LAUNCH = re.compile(
    r"launch (?P<name>\w+) on .*?: \[(?P<groups>.*?)\] groups of \[(?P<group>.*?)\].*\n"
    r".*with \[(?P<arguments>.*)\]\n.*from (?P<file>.*\.cl)"
)


@dataclass(frozen=True)
class Counted:
    """One launch."""

    stage: str
    slots: float
    sends: float
    spill_bytes: int


def count_log(log: str, dump: Path, ocloc: list[str], family: str) -> list[Counted]:
    """Each launch in a log of HL_ZE_LOG=trace, whose files HL_ZE_DUMP has put in `dump`.

    A kernel that spills may keep a loop's counter in memory, so its work is not known.
    """

    @functools.cache
    def module(file: str) -> dict[str, compiler.Kernel]:
        return compiler.compile_module(ocloc, dump / file, family)

    @functools.cache
    def count(file: str, name: str, launch: execution.Launch) -> Counted:
        # A kernel that has a module to itself loses its name.
        kernel = module(file).get(name) or module(file)["halide_ze_kernel"]
        unknown = execution.Work(math.nan, math.nan)
        try:
            work = unknown if kernel.spill_bytes else execution.count(kernel, launch)
        except ValueError as error:
            raise ValueError(f"{name} on {family}: {error}") from error
        stage = re.sub(r"^_kernel_|_s0_.*|(?<=_s[1-9])_.*", "", name)
        return Counted(stage, work.slots, work.sends, kernel.spill_bytes)

    counts = []
    for found in LAUNCH.finditer(log):
        groups, group = (tuple(map(int, found[key].split(","))) for key in ("groups", "group"))
        bits = tuple(int(word, 16) for word in re.findall(r"bits: (\w+)", found["arguments"]))
        counts.append(count(found["file"], found["name"], execution.Launch(groups, group, bits)))
    return counts


@dataclass(frozen=True)
class Subject:
    """A program with the stock runtime, which calls its pipeline once."""

    command: Sequence[str | Path]
    standard_input: str = ""

    def count(
        self, simulation: Simulation, library: Path, family: str, settings: Mapping[str, str]
    ) -> list[Counted]:
        with tempfile.TemporaryDirectory() as dump:
            showing = {"HL_ZE_DUMP": dump, "HL_ZE_LOG": "trace", "HL_ZE_CACHE_MB": "0"}
            done = subprocess.run(
                [*simulation.loader(library), *self.command],
                env={**simulation.environment(family), **showing, **settings},
                input=self.standard_input,
                capture_output=True,
                text=True,
            )
            counts = count_log(done.stderr, Path(dump), simulation.ocloc(), family)
        if done.returncode or not counts:
            sys.exit(f"{self.command[0]} failed or launched nothing:\n{done.stderr[-2000:]}")
        for warning in re.findall(r"^halide_ze: warning: .*", done.stderr, re.MULTILINE):
            print(warning, file=sys.stderr)
        return counts

    def compare(
        self, simulation: Simulation, library: Path, family: str, forms: int
    ) -> tuple[list[Counted], list[Counted]]:
        """Each launch as Halide wrote it, and the best of so many forms: no spill, then fewest slots."""
        before = self.count(simulation, library, family, {"HL_ZE_TUNE": "off"})
        modes = [f"force-offered:{rank}" for rank in range(forms)]
        others = [self.count(simulation, library, family, {"HL_ZE_TUNE": mode}) for mode in modes]
        after = [
            min(launches, key=lambda each: (each.spill_bytes, each.slots))
            for launches in zip(before, *others, strict=True)
        ]
        return before, after


HEADER = ["ALU slots a pixel", "Sends for 32 pixels", "Bytes spilled"]


def cells(before: list[Counted], after: list[Counted], pixels: int) -> list[str]:
    sides = (before, after)
    slots = [sum(each.slots for each in side) / pixels for side in sides]
    sends = [sum(each.sends for each in side) * 32 / pixels for side in sides]
    spills = [max(each.spill_bytes for each in side) for side in sides]
    return [
        " / ".join(f"{n:,.{1 if 0 < n < 100 else 0}f}" for n in pair)
        for pair in (slots, sends, spills)
    ]


def ratios(before: list[Counted], after: list[Counted]) -> tuple[float, float]:
    """How many times fewer slots and sends there are."""
    slots = sum(each.slots for each in before) / sum(each.slots for each in after)
    return slots, sum(each.sends for each in before) / sum(each.sends for each in after)


def stage_rows(before: list[Counted], after: list[Counted], pixels: int) -> list[list[str]]:
    rows = []
    for stage in dict.fromkeys(each.stage for each in before):
        old, new = ([each for each in side if each.stage == stage] for side in (before, after))
        rows.append([f"`{stage}`", *cells(old, new, pixels)])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", type=Path, help="the folder intel-current of scripts/setup.sh")
    parser.add_argument("library", type=Path, help="libhalide_ze.so")
    parser.add_argument("pixels", type=int, help="what to divide the counts by")
    parser.add_argument("command", nargs="+", help="a program that calls its pipeline once")
    parser.add_argument("--family", action="append", choices=compiler.REGISTER_BYTES)
    parser.add_argument(
        "--forms", type=int, default=FORMS, help="how many of the tuner's candidates to count"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        simulation = Simulation(arguments.packages, Path(folder))
        for family in arguments.family or FAMILIES:
            subject = Subject([os.path.abspath(arguments.command[0]), *arguments.command[1:]])
            counts = subject.compare(
                simulation, arguments.library.resolve(), family, arguments.forms
            )
            rows = [
                *stage_rows(*counts, arguments.pixels),
                ["All", *cells(*counts, arguments.pixels)],
            ]
            print_table([f"`{family}`: before / after", *HEADER], rows)


if __name__ == "__main__":
    main()
