"""Runs the pipelines in kinds/, and checks that each gets the CPU's values or its message.

    halide-ze run -- python tests-c/differential/run_kinds.py [PATTERN]

The cases that need HL_ZE_CHECK=1 run only where it is set. All the others must pass there too.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import fences
import halide as hl
import jit
import numpy as np
from kinds.cases import CASES, Owed, Refilled
from tally import FAILED, PASSED, Tally

LINKED_MAIN = Path(__file__).resolve().parents[1] / "link/kinds.c"
NEWEST_HALIDE = 21


def opencl(case):
    features = [feature for feature in case.features if feature.startswith("cl_")]
    return hl.Target("-".join([jit.HOST, "opencl", *features]))


def realize(built, size, target):
    if isinstance(built, Refilled):
        realize(built.output, size, target)
        built.refill()
        built = built.output
    return jit.download(built.realize(list(size), target))


def on_cpu(case):
    return realize(case.build(False), case.size, hl.Target(jit.HOST))


def in_jit(case):
    values = realize(case.build(True), case.size, opencl(case))
    assert jit.counter("launches"), "no kernel was launched"
    return values


def lower(case):
    built = case.build(True)
    (built.output if isinstance(built, Refilled) else built).compile_jit(opencl(case))


def linked(case, archive):
    """The output's bytes, from a program that holds the library."""
    output = case.build(True)
    with tempfile.TemporaryDirectory() as folder:
        code, program = f"{folder}/pipeline.o", f"{folder}/program"
        output.compile_to_object(code, output.infer_arguments(), "pipeline", opencl(case))
        headers = Path(hl.install_dir()) / "include"
        build = ["cc", "-Wall", "-Wextra", "-Werror", "-isystem", headers, LINKED_MAIN, code]
        build += [archive, "-ldl", "-lpthread", "-lm", "-o", program]
        subprocess.run(build, check=True)
        ran = subprocess.run([program, *map(str, case.size)], stdout=subprocess.PIPE)
    if ran.returncode:
        raise RuntimeError(ran.stdout.decode(errors="replace") or f"status {ran.returncode}")
    return np.frombuffer(ran.stdout, "uint8")


def wrong_values(case, outcome, arguments):
    if outcome.failure or arguments.launch_only:
        return outcome.failure
    expected = jit.isolated(on_cpu, case)
    assert not expected.failure, expected.failure
    got = outcome.value.view(expected.value.dtype).reshape(expected.value.shape)
    return jit.difference(got, expected.value)


def fault(case, outcome, arguments):
    """What the library owes this case and did not give, or None."""
    told = " ".join([*outcome.messages, outcome.failure]).strip()
    unnamed = [word for word in case.words if word not in told]
    if case.owed is Owed.CHECKED_ERROR and not outcome.failure:
        return "no error"
    if case.owed in (Owed.CHECKED_ERROR, Owed.CHECKED_MESSAGE) or (
        case.owed is Owed.VALUES_OR_MESSAGE and told
    ):
        return f"{', '.join(unnamed)} not in: {told or 'no message'}" if unnamed else None
    allowed = 1 if case.owed is Owed.SLOWER_VALUES else 0
    if not outcome.failure and len(outcome.messages) > allowed:
        return f"a needless message: {outcome.messages[allowed]}"
    return wrong_values(case, outcome, arguments)


def missing_fences(case, dump, arguments):
    modules = list(dump.glob("*.compiled.cl"))
    missing = [] if modules else ["no module was dumped"]
    for module in modules:
        missing += fences.missing_from_text(module, case.fences)
        if arguments.intel:
            missing += fences.missing_from_machine_code(module, case.fences, arguments.intel)
    return "; ".join(missing)


def verdict(case, dump, arguments):
    """The verdict on a case, and the details."""
    for stale in dump.glob("*.cl"):
        stale.unlink()
    if arguments.linked:
        outcome = jit.isolated(linked, case, arguments.linked)
    else:
        outcome = jit.isolated(in_jit, case)
    found = fault(case, outcome, arguments)
    found = found or (case.fences and missing_fences(case, dump, arguments))
    # Every case suits the newest Halide. Compiling one calls nothing of the library's.
    if found and jit.VERSION < NEWEST_HALIDE and (refusal := jit.isolated(lower, case).failure):
        return "refused by Halide", refusal
    return (FAILED, found) if found else (PASSED, "")


def chosen(arguments):
    cases = {
        name: case
        for name, case in CASES.items()
        if re.search(arguments.pattern, name) and suits(case, arguments)
    }
    if not arguments.one_variant:
        return cases
    first = {tuple(name.split("/")[:2]): name for name in reversed(cases)}
    return {name: cases[name] for name in cases if name in first.values()}


def suits(case, arguments):
    is_checked = os.environ.get("HL_ZE_CHECK") == "1"
    if case.owed in (Owed.CHECKED_ERROR, Owed.CHECKED_MESSAGE) and not is_checked:
        return False
    lacking = {"jit" if arguments.linked else "linked"}
    lacking |= {{"half": "cl_half", "double": "cl_doubles"}[each] for each in arguments.without}
    return lacking.isdisjoint(case.features)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pattern", nargs="?", default="", help="of module/case/variant")
    parser.add_argument("--one-variant", action="store_true", help="of each case")
    parser.add_argument("--without", nargs="+", default=[], choices=["half", "double"])
    parser.add_argument("--launch-only", action="store_true", help="for a simulated driver")
    parser.add_argument("--linked", metavar="ARCHIVE", help="link with this libhalide_ze.a")
    parser.add_argument(
        "--intel", type=Path, metavar="DIR", help="check machine code with this unpacked driver 22"
    )
    arguments = parser.parse_args()

    tally = Tally(names_passes=True)
    with tempfile.TemporaryDirectory() as dump:
        os.environ["HL_ZE_DUMP"] = dump
        if not arguments.linked:
            jit.prepare()
        for name, case in chosen(arguments).items():
            word, details = verdict(case, Path(dump), arguments)
            tally.add(word, name, details)
    print(tally)
    return int(tally.has_failed())


if __name__ == "__main__":
    sys.exit(main())
