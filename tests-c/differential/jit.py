"""Runs pipelines in Halide's JIT under the library, each in a process that may fail or crash."""

import contextlib
import ctypes
import functools
import multiprocessing
import os
import re
import signal
import sys
import tempfile
from dataclasses import dataclass
from importlib import metadata
from typing import Any

import halide as hl
import numpy as np

# Halide 14 is Debian's, which has no metadata of its own.
VERSION = int(metadata.version("halide").split(".")[0]) if hasattr(hl, "install_dir") else 14
# Halide 14 takes AMD's Zen 4 for Sapphire Rapids, and then emits instructions that it lacks.
HOST = hl.get_host_target().without_feature(hl.TargetFeature.AVX512_SapphireRapids).to_string()
SECONDS_UNTIL_HUNG = 600
MESSAGE = re.compile(r"^halide_ze: ((?:warning|error): .*)", re.M)


@dataclass(frozen=True)
class Outcome:
    value: Any
    # The text of the exception, or how the process died. It is empty if there is a value.
    failure: str
    # The warnings and errors that the library logged.
    messages: list[str]


def halide_type(name):
    if name == "bool":
        return hl.Bool()
    dtype = np.dtype(name)
    return {"f": hl.Float, "i": hl.Int, "u": hl.UInt}[dtype.kind](dtype.itemsize * 8)


def as_array(made):
    """A view whose last axis is x, which Halide 14 puts first."""
    return np.asarray(made).T if VERSION == 14 else np.asarray(made)


def buffer(values, name=""):
    """A host-dirty copy of an array, whose last axis is x."""
    made = hl.Buffer(halide_type(values.dtype.name), list(values.shape[::-1]), name)
    as_array(made)[...] = values
    made.set_host_dirty()
    return made


def download(output):
    output.copy_to_host()
    return as_array(output).copy()


def counter(name):
    """Fails without the library, on which the stock runtime would be tested instead."""
    count = ctypes.c_uint64()
    ctypes.CDLL(None).halide_ze_get_counter(name.encode(), ctypes.byref(count))
    return count.value


def difference(got, expected, wrong=None):
    """Describes the first wrong value, or gives None."""
    wrong = got != expected if wrong is None else wrong
    if not wrong.any():
        return None
    at = np.unravel_index(wrong.argmax(), wrong.shape)
    return f"{wrong.sum()} wrong: {list(map(int, at))} is {got[at]}, not {expected[at]}"


def prepare():
    """Compiles Halide's runtimes, which each later process inherits. This opens no device."""
    counter("launches")
    x, thread = hl.Var("x"), hl.Var("thread")
    f = hl.Func()
    f[x] = x
    f.compile_jit(hl.Target(HOST))
    f.gpu_tile(x, thread, 8).compile_jit(hl.Target(f"{HOST}-opencl"))


def isolated(action, *arguments):
    """The outcome of `action(*arguments)` in a process of its own."""
    [outcome] = isolated_in_turn([functools.partial(action, *arguments)])
    return outcome


def isolated_in_turn(actions):
    """The outcome of each action. They share a process until one fails or gets a message."""
    outcomes = []
    while len(outcomes) < len(actions):
        outcomes += until_trouble(actions[len(outcomes) :])
    return outcomes


def attempt(action):
    signal.alarm(SECONDS_UNTIL_HUNG)
    try:
        return action(), ""
    except Exception as error:
        return None, " ".join(str(error).split())[:600] or repr(error)


def until_trouble(actions):
    """Runs actions in one child, and gives their outcomes up to the first that is not clean."""
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def logged():
        log.seek(0)
        return log.read()

    def child():
        os.dup2(log.fileno(), sys.stderr.fileno())
        for action in actions:
            value, failure = attempt(action)
            sender.send((value, failure))
            if failure or MESSAGE.search(logged()):
                break

    with tempfile.TemporaryFile("a+", errors="replace") as log:
        process = multiprocessing.get_context("fork").Process(target=child)
        process.start()
        sender.close()
        results = []
        with contextlib.suppress(EOFError):
            while True:
                results.append(receiver.recv())
        process.join()
        text = logged()
    sys.stderr.write(text)
    if process.exitcode or not results:
        results.append((None, f"the process ended with status {process.exitcode}"))
    *clean, last = results[: len(actions)]
    return [*(Outcome(*result, []) for result in clean), Outcome(*last, MESSAGE.findall(text))]
