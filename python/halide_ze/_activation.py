"""Puts Halide's pipelines on the library, or says why that cannot be done.

Each copy of Halide's runtime looks up the OpenCL functions once, at its first use of the GPU. It
asks the process's global symbols, and then libOpenCL. So the library has to be global by that time,
and ahead of every other OpenCL.
"""

import ctypes
import itertools
import os
import sys
from pathlib import Path

from . import _fork
from ._devices import devices
from ._errors import ActivationError, Error
from ._library import SONAME, library, loaded
from ._modules import Module, modules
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


def _loader_of(opencl: Module) -> Module | None:
    """The module that probably loaded `opencl`.

    That is one which holds its `dlopen` handle, or else the last earlier module that has its name.
    """
    earlier = itertools.takewhile(lambda module: module.handle != opencl.handle, modules())
    likeliest_last = sorted(earlier, key=lambda module: module.points_to(opencl.handle))
    for module in reversed(likeliest_last):
        # Halide and this library name OpenCL too, but never make it global.
        is_innocent = "libhalide_ze" in module.name or module.has_text(_TEXT_IN_HALIDES_RUNTIME)
        if not is_innocent and module.has_text(b"libOpenCL.so"):
            return module
    return None


def _package_of(module: Module) -> str | None:
    """The imported top-level package or extension that has the module's file."""
    file = Path(module.name).resolve()
    for name, imported in list(sys.modules.items()):
        if origin := "." not in name and getattr(imported, "__file__", None):
            home = Path(origin).resolve()
            if file == home or (home.stem == "__init__" and file.is_relative_to(home.parent)):
                return name
    return None


def _check_global_symbols() -> None:
    winner = _opencl_in(ctypes.CDLL(None))
    if not winner or winner == _opencl_in(library):
        return
    opencl = next(module for module in modules() if module.covers(winner))
    loader = _loader_of(opencl)
    package = _package_of(loader) if loader else None
    by = f" by {loader.name}" if loader else ""
    step = f"`import {package}`" if package else "the import that loads it"
    raise ActivationError(
        f"{opencl.name} is loaded with global symbols{by}, so Halide would use that OpenCL; "
        f"call halide_ze.activate() before {step}, {_PRELOAD}"
    )


def _check_extensions(system_opencl: int) -> None:
    """Fails if an extension's Halide runtime already holds a pointer into the system's OpenCL."""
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
    """Fails if the JIT is already bound to the system's OpenCL.

    Its variables are in no module, so this makes it allocate and checks that our counters rise.
    """
    halide = sys.modules.get("halide")
    # With no device the test cannot work, and a pipeline on this library would report an error.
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
