"""Compares random pipelines under random GPU schedules with the same pipelines on the CPU.

    halide-ze run -- python tests-c/schedules/run.py [--first SEED] [--count N] [SEED...]

A seed fails if a value differs and the library is silent, if a call fails, or if the library warns
of a pipeline whose values are right. It does not fail if the same loops are wrong on the CPU too, or if
the library refuses a launch that gives wrong values with its repairs off.
"""

import argparse
import collections
import os
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "differential"))

import halide as hl
import jit
import schedules
from algorithms import Algorithm

OPENCL = hl.Target(f"{jit.HOST}-opencl")


def scheduled(seed):
    algorithm = Algorithm(seed)
    schedules.for_gpu(algorithm, seed)
    return algorithm


def lower(seed):
    """Gives Halide's refusal, if any. A mistake in the test itself must not pass for one."""
    output = scheduled(seed).output.func
    try:
        output.compile_jit(OPENCL)
    except hl.HalideError as error:
        return " ".join(str(error).split())[:300]


def launch(seed):
    results = scheduled(seed).run(OPENCL)
    assert jit.counter("launches"), "no kernel was launched"
    return results


def launch_as_written(seed):
    os.environ["HL_ZE_REPAIR"] = "0"
    return launch(seed)


def on_cpu(seed, schedule):
    algorithm = Algorithm(seed)
    schedule(algorithm, seed)
    return algorithm.run(hl.Target(jit.HOST))


def difference(outcome, expected):
    return next(filter(None, map(jit.difference, outcome.value, expected.value)), None)


def is_wrong_as_written(seed):
    outcome = jit.isolated(launch_as_written, seed)
    return outcome.failure or difference(outcome, jit.isolated(on_cpu, seed, schedules.plainly))


def verdict(seed, launch_only):
    """The seed's verdict and the details.

    Halide numbers its names by all that it has seen, so this process builds no pipeline itself.
    """
    outcome = jit.isolated(launch, seed)
    refusals = [each for each in outcome.messages if "would give wrong values" in each]
    if refusals:
        return "wrong, and refused" if is_wrong_as_written(seed) else "FAILED", refusals[0]
    if outcome.failure:
        refusal = jit.isolated(lower, seed).value
        return ("refused by Halide", refusal) if refusal else ("FAILED", outcome.failure)
    expected = outcome if launch_only else jit.isolated(on_cpu, seed, schedules.plainly)
    assert not expected.failure, expected.failure
    wrong = difference(outcome, expected)
    if outcome.messages:
        return "wrong, with a warning" if wrong else "FAILED", outcome.messages[0]
    if not wrong:
        return "passed", ""
    serial = jit.isolated(on_cpu, seed, schedules.in_serial_loops)
    is_halides_fault = not serial.failure and difference(serial, expected)
    return "wrong on the CPU too" if is_halides_fault else "FAILED", wrong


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
    parser.add_argument("--launch-only", action="store_true", help="for a simulated driver")
    parser.add_argument("--show", action="store_true", help="print the pipelines, and run none")
    arguments = parser.parse_args()
    seeds = arguments.seeds or range(arguments.first, arguments.first + arguments.count)
    if arguments.show:
        for seed in seeds:
            show(seed)
        return 0

    jit.prepare()
    totals = collections.Counter()
    for seed in seeds:
        word, details = verdict(seed, arguments.launch_only)
        totals[word] += 1
        if word != "passed":
            print(f"{word}: seed {seed}: {details}", flush=True)
    print(", ".join(f"{count} {word}" for word, count in sorted(totals.items())))
    return 1 if totals["FAILED"] or not totals["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
