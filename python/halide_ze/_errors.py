"""The exceptions."""

import enum


class Cause(enum.Enum):
    """`halide_ze_cause_t` of halide_ze.h, which explains each."""

    NONE = 0
    OTHER = 1
    NO_LOADER = 2
    NO_PERMISSION = 3
    NO_DRIVER = 4
    NO_COMPILER = 5
    NO_SUCH_DEVICE = 6
    KERNEL = 7
    OUT_OF_MEMORY = 8
    DEVICE_LOST = 9
    DRIVER = 10
    FORKED = 11
    EXITING = 12

    @classmethod
    def _missing_(cls, value: object) -> "Cause":
        """A preloaded library may be newer than this module."""
        return cls.OTHER


class Error(RuntimeError):
    """The library has refused a call, or has no device."""

    def __init__(self, message: str = "", cause: Cause = Cause.OTHER) -> None:
        super().__init__(message)
        self.cause = cause


class ActivationError(Error):
    """Halide's pipelines would run on another OpenCL, and not on this library."""


class ForkError(Error):
    """The parent used the GPU before it forked, and a driver does not survive that."""
