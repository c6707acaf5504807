"""Compares random pipelines under random GPU schedules with the same pipelines on the CPU.

    halide-ze run -- python tests-c/schedules/run.py [--first SEED] [--count N] [SEED...]

A seed fails if a value differs and the library is silent, if a call fails, or if the library doubts
values that are right. It does not fail if the same loops are wrong on the CPU too, if the library
refuses a launch that gives wrong values with its repairs off, or if it warns only of a slower form.

Seeds run in batches. Halide compiles a batch once, and then one child for each setting launches it,
so that the driver's compiler starts only once. Halide numbers its names by all that its process has
seen, so a seed's kernels have other names in another batch.
"""

import argparse
import collections
import functools
import os
import shlex
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "differential"))

import halide as hl
import jit
import numpy as np
import schedules
from algorithms import Algorithm
from tally import FAILED, PASSED, Tally

OPENCL = hl.Target(f"{jit.HOST}-opencl")
SEEDS_IN_A_BATCH = 20
# These show whether a setting has had an effect.
COUNTERS = ("launches", "split_launches", "folded_launches", "tuned_launches")


@dataclass(frozen=True)
class Compiled:
    seed: int
    algorithm: Algorithm
    # Each call's output on the CPU, unless the seed is only launched.
    expected: list[np.ndarray] | None


@dataclass(frozen=True)
class Launched:
    outputs: list[np.ndarray]
    counts: collections.Counter


@dataclass(frozen=True)
class Finding:
    seed: int
    setting: str
    verdict: str
    details: str
    counts: collections.Counter


def variables(setting):
    return dict(word.split("=", 1) for word in shlex.split(setting))


def checked_setting(setting):
    try:
        variables(setting)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{setting!r} is not a list of NAME=VALUE") from None
    return setting


def counts_so_far():
    return collections.Counter({name: jit.counter(name) for name in COUNTERS})


def launch(compiled, setting):
    os.environ.update(variables(setting))
    before = counts_so_far()
    outputs = compiled.algorithm.run(OPENCL)
    counts = counts_so_far() - before
    assert counts["launches"], "no kernel was launched"
    return Launched(outputs, counts)


def on_cpu(seed, schedule):
    algorithm = Algorithm(seed)
    schedule(algorithm, seed)
    return algorithm.run(hl.Target(jit.HOST))


def difference(outputs, expected):
    return expected and next(filter(None, map(jit.difference, outputs, expected)), None)


def is_wrong_as_written(compiled):
    """The values may depend on what memory held before, and the check fills that with a pattern."""
    expected = compiled.expected or on_cpu(compiled.seed, schedules.plainly)
    outcomes = (jit.isolated(launch, compiled, f"HL_ZE_REPAIR=0 HL_ZE_CHECK={n}") for n in (0, 1))
    return any(each.failure or difference(each.value.outputs, expected) for each in outcomes)


def verdict(compiled, outcome):
    """The verdict on a seed's launch, and the details."""
    refusals = [each for each in outcome.messages if "would give wrong values" in each]
    if refusals:
        return "wrong, and refused" if is_wrong_as_written(compiled) else FAILED, refusals[0]
    if outcome.failure:
        return FAILED, " ".join([*outcome.messages[-1:], outcome.failure])
    wrong = difference(outcome.value.outputs, compiled.expected)
    doubts = [each for each in outcome.messages if "which is slower" not in each]
    if doubts:
        return "wrong, with a warning" if wrong else FAILED, doubts[0]
    if not wrong:
        return PASSED, ""
    serial = jit.isolated(on_cpu, compiled.seed, schedules.in_serial_loops)
    is_halides_fault = not serial.failure and difference(serial.value, compiled.expected)
    return "wrong on the CPU too" if is_halides_fault else FAILED, wrong


def judge(seeds, settings, launch_only):
    """The findings on a batch. This process opens no device, since its children must."""
    findings, batch = [], []
    for seed in seeds:
        # A mistake in the test itself must not pass for Halide's refusal, so this is not caught.
        algorithm = Algorithm(seed)
        schedules.for_gpu(algorithm, seed)
        try:
            algorithm.output.func.compile_jit(OPENCL)
        except hl.HalideError as error:
            why, nothing = " ".join(str(error).split())[:300], collections.Counter()
            findings += [
                Finding(seed, each, "refused by Halide", why, nothing) for each in settings
            ]
        else:
            expected = None if launch_only else on_cpu(seed, schedules.plainly)
            batch.append(Compiled(seed, algorithm, expected))
    # From here on, each launch has a time limit of its own.
    signal.alarm(0)
    for setting in settings:
        launches = [functools.partial(launch, compiled, setting) for compiled in batch]
        for compiled, outcome in zip(batch, jit.isolated_in_turn(launches), strict=True):
            counts = outcome.value.counts if outcome.value else collections.Counter()
            word, details = verdict(compiled, outcome)
            findings.append(Finding(compiled.seed, setting, word, details, counts))
    return findings


def findings_on(seeds, settings, launch_only):
    """Judges a batch in a process of its own, and each seed alone if that one fails."""
    outcome = jit.isolated(judge, seeds, settings, launch_only)
    if not outcome.failure:
        return outcome.value
    if len(seeds) > 1:
        return [each for seed in seeds for each in findings_on([seed], settings, launch_only)]
    nothing = collections.Counter()
    return [Finding(seeds[0], each, FAILED, outcome.failure, nothing) for each in settings]


def show(seed):
    algorithm = Algorithm(seed)
    for stage in algorithm.stages:
        updates = stage.func.update_values() if stage.update else ()
        print(f"{stage.func.name()} =", *stage.func.values(), *updates, sep="\n    ")
    print(*schedules.for_gpu(algorithm, seed), *algorithm.calls, sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("seeds", nargs="*", type=int, help="these, in place of a range")
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument(
        "--under",
        action="append",
        type=checked_setting,
        metavar="'NAME=VALUE ...'",
        help="run each seed with these variables; repeat it for more settings, with '' for none",
    )
    parser.add_argument("--launch-only", action="store_true", help="for a simulated driver")
    parser.add_argument("--show", action="store_true", help="print the pipelines, and run none")
    arguments = parser.parse_args()
    seeds = arguments.seeds or range(arguments.first, arguments.first + arguments.count)
    if arguments.show:
        for seed in seeds:
            show(seed)
        return 0

    jit.prepare()
    tallies = {setting: Tally() for setting in arguments.under or [""]}
    counts = {setting: collections.Counter() for setting in tallies}
    for start in range(0, len(seeds), SEEDS_IN_A_BATCH):
        batch = seeds[start : start + SEEDS_IN_A_BATCH]
        for found in findings_on(batch, list(tallies), arguments.launch_only):
            case = f"seed {found.seed} {found.setting}".strip()
            tallies[found.setting].add(found.verdict, case, found.details)
            counts[found.setting] += found.counts
        print(f"{start + len(batch)} of {len(seeds)} seeds have run", file=sys.stderr, flush=True)
    for setting, tally in tallies.items():
        counted = " ".join(f"{name}={counts[setting][name]}" for name in COUNTERS)
        print(f"{setting or 'as it is'}: {tally} ({counted})")
    return int(any(tally.has_failed() for tally in tallies.values()))


if __name__ == "__main__":
    sys.exit(main())
