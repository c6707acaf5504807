"""numpy arrays that the device uses in place, and Halide's buffers over them."""

import contextlib
import ctypes
import functools
import math
import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ._activation import activate
from ._devices import start_device
from ._errors import Error
from ._library import call, library

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

# A kernel may write in place only what fills whole cache lines.
_CACHE_LINE = 64

library.halide_ze_host_malloc.argtypes = [ctypes.c_size_t]
library.halide_ze_host_malloc.restype = ctypes.c_void_p
library.halide_ze_host_free.argtypes = [ctypes.c_void_p]
library.halide_ze_untrack_buffer.argtypes = [ctypes.c_void_p]


class _Memory:
    """Bytes from the library's allocator. Every array over them refers to this, and so keeps them."""

    def __init__(self, size: int) -> None:
        padded = size + 2 * _CACHE_LINE
        start = library.halide_ze_host_malloc(padded)
        if not start:
            raise MemoryError(f"there is no memory for an array of {size} bytes")
        # At exit a view may still be in use, and the system takes the memory back anyway.
        weakref.finalize(self, library.halide_ze_host_free, start).atexit = False
        data = (start + -start % _CACHE_LINE, False)
        self.__array_interface__ = {"version": 3, "shape": (size,), "typestr": "|u1", "data": data}


def empty(shape: int | Sequence[int], dtype: "DTypeLike" = float) -> "NDArray[Any]":
    """Like `numpy.empty`. Through `buffer()`, an integrated GPU uses the array in place.

    It activates and starts the device if it can, since older drivers share only their own memory.
    """
    import numpy as np

    extents, element = np.broadcast_shapes(shape), np.dtype(dtype)
    if element.hasobject:
        raise TypeError(f"a GPU cannot use {element}, which holds Python objects")
    with contextlib.suppress(Error):
        activate()
        start_device()
    memory = _Memory(math.prod(extents) * element.itemsize)
    return np.ndarray(extents, element, np.asarray(memory).data)


@functools.cache
def _tracked_buffer_type() -> Any:
    import halide  # type: ignore[import-untyped, unused-ignore]

    class Buffer(halide.Buffer):  # type: ignore[misc, name-defined, unused-ignore]
        _tracked: int | None = None
        # The module's globals may be gone by the time that the last buffer is.
        _untrack = library.halide_ze_untrack_buffer

        def track(self) -> None:
            address = self._get_raw_halide_buffer_t()
            call("halide_ze_track_buffer", ctypes.c_void_p(address))
            self._tracked = address

        # Unlike a weak reference's callback, this runs before Halide frees the structure.
        def __del__(self) -> None:
            self._untrack(self._tracked)

    return Buffer


def buffer(array: Any, name: str = "") -> Any:
    """`hl.Buffer(array)`, which needs no copies if the array is from `empty()` or is a slice of one.

    It calls `activate()`. Any other array is copied as usual.
    """
    import halide  # type: ignore[import-untyped, unused-ignore]

    activate()
    with memoryview(array) as view:
        if view.nbytes == 0 or any(stride < 0 for stride in view.strides or ()):
            raise ValueError(
                "Halide's OpenCL runtime takes no array that is empty or has a negative stride; "
                "numpy.ascontiguousarray() copies one that is reversed"
            )
    # Halide 19 and older do not give the address of a buffer's structure.
    if not hasattr(halide.Buffer, "_get_raw_halide_buffer_t"):
        return halide.Buffer(array, name)
    tracked = _tracked_buffer_type()(array, name)
    tracked.track()
    return tracked
