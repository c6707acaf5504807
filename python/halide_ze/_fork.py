"""Tells the child of a fork why it cannot use the GPU, where the parent has."""

import os
import sys

from ._errors import Cause, ForkError
from ._stats import counter

_ADVICE = (
    "the GPU cannot be used in the child of a fork, once the parent has used it; start workers "
    'with multiprocessing.get_context("spawn"), or fork before the first use'
)

_drivers_opened = False
_forked_after_use = False


def check() -> None:
    if _forked_after_use:
        raise ForkError(_ADVICE, Cause.FORKED)


def note_drivers_opened() -> None:
    """Records that the devices were listed, which opens their drivers but changes no counter."""
    global _drivers_opened
    _drivers_opened = True


def _add_advice(error: Exception, *arguments: object) -> None:
    Exception.__init__(error, *arguments)
    if "CL_" in str(error) and _ADVICE not in str(error):
        error.args = (f"{str(error).rstrip()}\nhalide_ze: {_ADVICE}",)


def _in_child() -> None:
    global _forked_after_use
    _forked_after_use = _drivers_opened or counter("contexts_created") > 0
    halide_error = getattr(sys.modules.get("halide"), "HalideError", None)
    if _forked_after_use and halide_error:
        # The JIT's exception holds only an OpenCL error code. In this child, every such error is
        # due to the fork.
        halide_error.__init__ = _add_advice


os.register_at_fork(after_in_child=_in_child)
