"""Runs Halide's OpenCL pipelines on oneAPI Level Zero. Call `activate()` before the first one."""

from ._activation import activate, is_active
from ._arrays import buffer, empty
from ._devices import Device, devices, has_gpu
from ._errors import ActivationError, Cause, Error, ForkError
from ._library import version as _version
from ._profile import Advice, Copy, HostActivity, Kernel, Profile, profile
from ._stats import Stats, stats
from ._tuning import tuning

__version__ = _version()

__all__ = [
    "ActivationError",
    "Advice",
    "Cause",
    "Copy",
    "Device",
    "Error",
    "ForkError",
    "HostActivity",
    "Kernel",
    "Profile",
    "Stats",
    "activate",
    "buffer",
    "devices",
    "empty",
    "has_gpu",
    "is_active",
    "profile",
    "stats",
    "tuning",
]
