"""The exceptions."""


class Error(RuntimeError):
    """The library has refused a call, or has no device."""


class ActivationError(Error):
    """Halide's pipelines would run on another OpenCL, and not on this library."""


class ForkError(Error):
    """The parent used the GPU before it forked, and a driver does not survive that."""
