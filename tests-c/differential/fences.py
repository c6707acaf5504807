"""Finds the fences of a module's barriers, in its OpenCL C and in Intel's machine code."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

from kinds.cases import Space

FLAGS = {Space.LOCAL: "CLK_LOCAL_MEM_FENCE", Space.GLOBAL: "CLK_GLOBAL_MEM_FENCE"}
# The comments of Intel's disassembler, for Tiger Lake.
INSTRUCTIONS = {Space.LOCAL: "SLM fence", Space.GLOBAL: "global fence"}


def missing_from_text(module, needed):
    barriers = re.findall(r"\bbarrier\((.*)\);", module.read_text())
    if len(barriers) != len(needed):
        return [f"the text has {len(barriers)} barriers, not {len(needed)}"]
    return [
        f"barrier {number} lacks {flag}"
        for number, (flags, spaces) in enumerate(zip(barriers, needed, strict=True))
        for space, flag in FLAGS.items()
        if space in spaces and flag not in flags
    ]


def machine_code(module, packages):
    """The assembly that the compiler of Intel's unpacked `packages` makes for Tiger Lake."""
    with tempfile.TemporaryDirectory() as folder:
        options = "-D MAX_CONSTANT_BUFFER_SIZE=65536 -D MAX_CONSTANT_ARGS=8"
        command = [packages / "usr/bin/ocloc", "-device", "tgllp", "-options", options]
        environment = {
            "PATH": os.environ["PATH"],
            "LD_LIBRARY_PATH": packages / "usr/lib/x86_64-linux-gnu",
            "IGC_ShaderDumpEnable": "1",
            "IGC_DumpToCustomDir": folder,
        }
        subprocess.run([*command, "-q", "-file", module], cwd=folder, env=environment, check=True)
        return "".join(path.read_text() for path in Path(folder).glob("*.asm"))


def missing_from_machine_code(module, needed, packages):
    """The compiler may unroll a loop of barriers, so this looks before any of them."""
    *before_a_barrier, _ = machine_code(module, packages).split("signal barrier")
    return [
        f"Intel's machine code lacks a {instruction}"
        for space, instruction in INSTRUCTIONS.items()
        if any(space in each for each in needed) and instruction not in "".join(before_a_barrier)
    ]
