"""Compares what Halide's JIT computes on OpenCL with what it computes on the CPU.

    halide-ze run -- python tests-c/differential/run.py [--sample N] [PATTERN]

A case is a shape, an operation, a type and a width. Many share a kernel and a module. Each module
runs in a process of its own, and one that fails as a whole is halved until the cause is found.
"""

import argparse
import collections
import itertools
import random
import re
import sys
from typing import NamedTuple

import halide as hl
import jit
import limits
import numpy as np
from operations import OPERATIONS, SIZE, TYPES, source
from shapes import SHAPES
from tally import FAILED, PASSED, Tally


class Case(NamedTuple):
    shape: str
    operation: str
    type: str
    width: int

    def __str__(self):
        return f"{self.shape}/{self.operation}/{self.type}/{self.width}"


def needs_half(case):
    return "float16" in (case.type, case.operation.removeprefix("to_"))


def needs_double(case):
    return "float64" in (case.type, case.operation.removeprefix("to_"))


def pieces(items, length):
    return [items[start : start + length] for start in range(0, len(items), length)]


def modules():
    """Every case, in the groups that share a module."""
    for name in TYPES:
        operations = [each for each in OPERATIONS if name in OPERATIONS[each].types]
        for some in pieces(operations, SHAPES["dense"].outputs):
            yield [Case("dense", each, name, w) for w in SHAPES["dense"].widths for each in some]
    for name, shape in SHAPES.items():
        if name != "dense":
            yield [Case(name, "copy", each, w) for w in shape.widths for each in shape.types]


def grouped(cases, key):
    groups = collections.defaultdict(list)
    for case in cases:
        groups[key(case)].append(case)
    return list(groups.values())


def value(case, at):
    return OPERATIONS[case.operation].build(*(source(case.type, n)[at] for n in range(3)))


def pipeline(cases):
    """The pipeline, and the case of each of its outputs. A width of 0 is the CPU's."""
    funcs = []
    shape = SHAPES[cases[0].shape]
    widths = grouped(cases, lambda case: case.width)
    kernels = [kernel for width in widths for kernel in pieces(width, shape.outputs)]
    for kernel in kernels:

        def values(at, kernel=kernel):
            return [value(case, at) for case in kernel]

        f = shape.build(values, kernel[0].width)
        f.output_buffers()[0].dim(0).set_bounds(0, SIZE)
        funcs.append(f)
    return hl.Pipeline(funcs), list(itertools.chain(*kernels))


def target(cases):
    features = [jit.HOST]
    if cases[0].width:
        features += ["opencl", "cl_atomics64"]
        features += ["cl_half"] * any(map(needs_half, cases))
        features += ["cl_doubles"] * any(map(needs_double, cases))
    return hl.Target("-".join(features))


def on_cpu(cases):
    return list(dict.fromkeys(case._replace(width=0) for case in cases))


def compute(cases):
    built, order = pipeline(cases)
    outputs = built.realize([SIZE], target(cases))
    outputs = outputs if len(order) > 1 else [outputs]
    values = {case: jit.download(output) for case, output in zip(order, outputs, strict=True)}
    assert jit.counter("launches"), "no kernel was launched"
    return values


def difference(case, got, expected):
    tolerance = OPERATIONS[case.operation].tolerance
    if not tolerance:
        return jit.difference(got, expected)
    allowed = min(tolerance * float(np.finfo(got.dtype).eps), 0.01)
    return jit.difference(got, expected, ~np.isclose(got, expected, rtol=allowed, atol=allowed))


def compare(cases):
    """What is wrong with each case, or None."""
    got = compute(cases)
    expected = compute(on_cpu(cases))
    return {case: difference(case, got[case], expected[case._replace(width=0)]) for case in cases}


def launch(cases):
    return dict.fromkeys(compute(cases))


def lower(cases):
    """Fails where Halide itself cannot compile the cases."""
    pipeline(cases)[0].compile_to_module([], "lowered", target(cases))
    return dict.fromkeys(cases)


def isolated(action, cases):
    """The action's result from a process of its own, or the text of its failure."""
    outcome = jit.isolated(action, cases)
    return outcome.failure or outcome.value


def bisect(action, cases, result=None):
    result = result or isolated(action, cases)
    if isinstance(result, dict):
        return result
    if len(cases) == 1:
        return {cases[0]: result}
    parts = grouped(cases, lambda case: case.width)
    if len(parts) == 1:
        parts = [cases[: len(cases) // 2], cases[len(cases) // 2 :]]
    return {case: fault for part in parts for case, fault in bisect(action, part).items()}


def verdicts(action, cases):
    """Each case with its verdict and the details."""
    yield from (
        (case, "refused by Halide", "as known") for case in cases if limits.is_refused(case)
    )
    cases = [case for case in cases if not limits.is_refused(case)]
    if not cases:
        return
    pipeline(cases)  # a mistake in the test itself must not pass for Halide's refusal
    faults = isolated(action, cases)
    if isinstance(faults, str):
        refusals = {case: why for case, why in bisect(lower, cases).items() if why}
        yield from ((case, "refused by Halide", why) for case, why in refusals.items())
        cases = [case for case in cases if case not in refusals]
        faults = bisect(action, cases, None if refusals else faults) if cases else {}
    for case, fault in faults.items():
        if not fault:
            yield case, PASSED, ""
        elif why := limits.reason(case):
            yield case, "beyond repair", why
        else:
            yield case, FAILED, fault


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pattern", nargs="?", default="", help="of shape/operation/type/width")
    parser.add_argument("--sample", type=int, help="this many modules, at one width each")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--without", nargs="+", default=[], choices=["half", "double"])
    parser.add_argument("--launch-only", action="store_true", help="for a simulated driver")
    arguments = parser.parse_args()

    def is_wanted(case):
        lacks_half = "half" in arguments.without and needs_half(case)
        lacks_double = "double" in arguments.without and needs_double(case)
        return re.search(arguments.pattern, str(case)) and not lacks_half and not lacks_double

    chosen = [wanted for module in modules() if (wanted := list(filter(is_wanted, module)))]
    if arguments.sample:
        seeded = random.Random(arguments.seed)
        chosen = seeded.sample(chosen, min(arguments.sample, len(chosen)))
        chosen = [seeded.choice(grouped(module, lambda case: case.width)) for module in chosen]

    jit.prepare()
    action = launch if arguments.launch_only else compare
    tally = Tally()
    for module in chosen:
        for case, verdict, details in verdicts(action, module):
            tally.add(verdict, case, details)
    print(tally)
    return int(tally.has_failed())


if __name__ == "__main__":
    sys.exit(main())
