"""The library's counters."""

import ctypes
import dataclasses
import itertools
from typing import TYPE_CHECKING

from ._library import library

library.halide_ze_get_counter_name.argtypes = [ctypes.c_size_t]
library.halide_ze_get_counter_name.restype = ctypes.c_char_p
_NAMES = [
    name.decode()
    for name in itertools.takewhile(
        bool, map(library.halide_ze_get_counter_name, itertools.count())
    )
]

if TYPE_CHECKING:

    @dataclasses.dataclass(frozen=True)
    class Stats:
        def __init__(self, **counters: int) -> None: ...
        def __getattr__(self, counter: str) -> int: ...

else:
    # The library names the fields, so that they are always those that HL_ZE_STATS=1 prints.
    Stats = dataclasses.make_dataclass("Stats", [(name, int) for name in _NAMES], frozen=True)
    Stats.__module__ = __name__


def counter(name: str) -> int:
    value = ctypes.c_uint64()
    library.halide_ze_get_counter(name.encode(), ctypes.byref(value))
    return value.value


def stats() -> Stats:
    """The totals for the process so far, such as `launches`. It starts no device."""
    return Stats(**{name: counter(name) for name in _NAMES})
