"""Puts Halide's pipelines on the library, or says why that cannot be done.

Each copy of Halide's runtime looks up the OpenCL functions once, at its first use of the GPU. It
asks the process's global symbols, and then libOpenCL. So the library has to be global by that time,
and ahead of every other OpenCL.
"""

import ctypes
import os
import sys

from . import _fork
from ._devices import devices
from ._errors import ActivationError, Error
from ._library import SONAME, library, loaded
from ._modules import modules
from ._stats import counter

_OPENCL_FUNCTION = "clCreateContext"
_TEXT_IN_HALIDES_RUNTIME = b"OpenCL API not found: "
_PRELOAD = "or start Python with `halide-ze run -- python ...`"

library.halide_ze_is_active.restype = ctypes.c_bool
_activated = False


def _opencl_in(scope: ctypes.CDLL) -> int | None:
    function = getattr(scope, _OPENCL_FUNCTION, None)
    return ctypes.cast(function, ctypes.c_void_p).value if function else None


def _too_late(runtime: str) -> ActivationError:
    return ActivationError(
        f"{runtime} has used the GPU through the system's OpenCL already, and stays on it; "
        f"call halide_ze.activate() before the first GPU run, {_PRELOAD}"
    )


def _check_global_symbols() -> None:
    winner = _opencl_in(ctypes.CDLL(None))
    if winner and winner != _opencl_in(library):
        name = next(module.name for module in modules() if module.covers(winner))
        raise ActivationError(
            f"{name} is loaded with global symbols, so Halide would use that OpenCL; "
            f"call halide_ze.activate() before the import that loads it, {_PRELOAD}"
        )


def _check_extensions(system_opencl: int) -> None:
    """A runtime that has looked OpenCL up keeps the addresses in its variables."""
    for module in modules():
        if module.points_to(system_opencl) and module.has_text(_TEXT_IN_HALIDES_RUNTIME):
            raise _too_late(module.name)


def _has_device() -> bool:
    try:
        return bool(devices())
    except Error:
        return False


def _allocations() -> int:
    return counter("driver_allocations") + counter("pool_hits")


def _check_jit() -> None:
    """The JIT's variables are in no module, so it is made to allocate, to see where that goes."""
    halide = sys.modules.get("halide")
    # With no device there is no telling, and no need: a pipeline on this library fails aloud.
    if halide and _has_device():
        before = _allocations()
        halide.host_supports_target_device(halide.Target("host-opencl"))
        if _allocations() == before:
            raise _too_late("Halide's JIT")


def activate() -> None:
    """Puts the JIT and generated extensions on Level Zero, before or after `import halide`.

    Raises `ActivationError` if they would stay on another OpenCL. Calling it again does nothing.
    """
    global _activated
    _fork.check()
    if _activated:
        return
    _check_global_symbols()
    # Other packages load libOpenCL too, as does the library's fallback, so that alone proves nothing.
    opencl = loaded("libOpenCL.so.1")
    system_opencl = _opencl_in(opencl) if opencl else None
    if system_opencl:
        _check_extensions(system_opencl)
    loaded(SONAME, os.RTLD_GLOBAL)
    if system_opencl:
        _check_jit()
    _activated = True


def is_active() -> bool:
    """Whether any of Halide's GPU work has come to this library."""
    return bool(library.halide_ze_is_active())
