"""Runs pipelines in Halide's JIT under the library, each in a process that may fail or crash."""

import ctypes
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


def buffer(values, name=""):
    """A host-dirty copy of an array, whose last axis is x."""
    made = hl.Buffer(halide_type(values.dtype.name), list(values.shape[::-1]), name)
    np.asarray(made)[...] = values
    made.set_host_dirty()
    return made


def download(output):
    output.copy_to_host()
    return np.array(output)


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
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def child():
        os.dup2(log.fileno(), sys.stderr.fileno())
        signal.alarm(SECONDS_UNTIL_HUNG)
        try:
            sender.send((action(*arguments), ""))
        except Exception as error:
            sender.send((None, " ".join(str(error).split())[:600] or repr(error)))

    with tempfile.TemporaryFile("a+", errors="replace") as log:
        process = multiprocessing.get_context("fork").Process(target=child)
        process.start()
        sender.close()
        try:
            value, failure = receiver.recv()
        except EOFError:
            process.join()
            value, failure = None, f"the process ended with status {process.exitcode}"
        process.join()
        log.seek(0)
        text = log.read()
    sys.stderr.write(text)
    return Outcome(value, failure, re.findall(r"^halide_ze: ((?:warning|error): .*)", text, re.M))
