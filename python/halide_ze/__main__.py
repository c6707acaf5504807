"""The `halide-ze` command, which is a native program beside the library."""

import os
import signal
import sys
from pathlib import Path

from ._library import COMMAND


def main() -> None:
    # `halide-ze run` hands its signals and environment on to a program, so Python's changes to both
    # are undone: it ignores these two, and sets LC_CTYPE in the C locale.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    at_start = Path("/proc/self/environ").read_bytes().split(b"\0")
    environment = dict(entry.split(b"=", 1) for entry in at_start if entry.find(b"=") > 0)
    os.execve(COMMAND, ["halide-ze", *sys.argv[1:]], environment)


if __name__ == "__main__":
    main()
