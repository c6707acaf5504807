"""The files of the package, and `libhalide_ze.so` with its logged errors as exceptions."""

import ctypes
import os
import sys
import threading
from pathlib import Path

from ._errors import Error

_PACKAGE = Path(__file__).resolve().parent
COMMAND = _PACKAGE / "bin/halide-ze"
SONAME = "libhalide_ze.so.0"
_LOG_LEVELS = {1: "error", 2: "warning", 3: "info", 4: "debug", 5: "trace"}


def loaded(name: str, mode: int = os.RTLD_LOCAL) -> ctypes.CDLL | None:
    """A library that the process has already, if it has."""
    try:
        return ctypes.CDLL(name, mode | os.RTLD_NOLOAD)
    except OSError:
        return None


# Under a preload the pipelines use that copy, so it has the counters. Loading starts no driver.
library = loaded(SONAME) or ctypes.CDLL(str(_PACKAGE / "lib/libhalide_ze.so"))
if not hasattr(library, "halide_ze_get_counter"):
    raise ImportError(
        f"this process has loaded an older {SONAME}, as LD_PRELOAD can; "
        "preload this package's own with `python -m halide_ze run`"
    )
library.halide_ze_version.restype = ctypes.c_char_p

_log_lock = threading.Lock()
_errors_by_thread: dict[int, str] = {}


def _on_log(_user_data: int | None, level: int, message: bytes) -> None:
    text = message.decode(errors="replace")
    if _LOG_LEVELS[level] == "error" and threading.get_ident() in _errors_by_thread:
        # What comes first is the name of the C function, which the user did not call.
        _errors_by_thread[threading.get_ident()] = text.split(": ", 1)[-1]
    else:
        print(f"halide_ze: {_LOG_LEVELS[level]}: {text}", file=sys.stderr)


_log_callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_char_p)(_on_log)


def call(function: str, *arguments: object) -> None:
    """Calls a function that returns one of Halide's error codes, and raises its message."""
    thread = threading.get_ident()
    # The callback is there only meanwhile, since the library also logs after Python has ended.
    with _log_lock:
        _errors_by_thread[thread] = f"{function} failed; HL_ZE_LOG=error shows the cause"
        library.halide_ze_set_log_callback(_log_callback, None)
        try:
            code = getattr(library, function)(*arguments)
        finally:
            library.halide_ze_set_log_callback(None, None)
            message = _errors_by_thread.pop(thread)
    if code != 0:
        raise Error(message)


def version() -> str:
    text: bytes = library.halide_ze_version()
    return text.decode()
