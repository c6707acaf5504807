"""The files of the package, and `libhalide_ze.so` with its errors as exceptions."""

import ctypes
import os
from pathlib import Path

from ._errors import Cause, Error, ForkError

_PACKAGE = Path(__file__).resolve().parent
COMMAND = _PACKAGE / "bin/halide-ze"
SONAME = "libhalide_ze.so.0"


def loaded(name: str, mode: int = os.RTLD_LOCAL) -> ctypes.CDLL | None:
    """The library of this name, if the process has already loaded it."""
    try:
        return ctypes.CDLL(name, mode | os.RTLD_NOLOAD)
    except OSError:
        return None


# Under a preload the pipelines use that copy, so it has the counters. Loading starts no driver.
library = loaded(SONAME) or ctypes.CDLL(str(_PACKAGE / "lib/libhalide_ze.so"))
if not hasattr(library, "halide_ze_track_buffer"):
    raise ImportError(
        f"this process has loaded an older {SONAME}, as LD_PRELOAD can; "
        "preload this package's own with `python -m halide_ze run`"
    )
library.halide_ze_version.restype = ctypes.c_char_p
library.halide_ze_quiet_errors.argtypes = [ctypes.c_bool]
library.halide_ze_quiet_errors.restype = ctypes.c_bool


def last_error() -> Error:
    """This thread's last failure."""
    message = ctypes.c_char_p()
    cause = Cause(library.halide_ze_last_error(ctypes.byref(message)))
    kind = ForkError if cause is Cause.FORKED else Error
    return kind((message.value or b"").decode(errors="replace"), cause)


def call(function: str, *arguments: object) -> None:
    """Calls a function that returns one of Halide's error codes, and raises its failure."""
    was_quiet = library.halide_ze_quiet_errors(True)
    try:
        if getattr(library, function)(*arguments) != 0:
            raise last_error()
    finally:
        library.halide_ze_quiet_errors(was_quiet)


def version() -> str:
    text: bytes = library.halide_ze_version()
    return text.decode()
