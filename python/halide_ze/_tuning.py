"""Tuning at a time of the program's choice."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from ._activation import activate
from ._library import call


@contextmanager
def tuning() -> Iterator[None]:
    """In `with halide_ze.tuning():`, each kernel that matters is tuned at its launch, which waits.

    The forms that win stay in use, and are stored for later runs. It calls `activate()`.
    """
    activate()
    process = os.getpid()
    call("halide_ze_tuning_begin")
    try:
        yield
    finally:
        if os.getpid() == process:
            call("halide_ze_tuning_end")
