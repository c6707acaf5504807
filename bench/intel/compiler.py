"""Compiles OpenCL C with Intel's offline compiler, and reads each kernel's code and layout."""

import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from . import assembly

REGISTER_BYTES = {"bmg": 64, "lnl": 64, "dg2": 32, "mtl": 32, "tgllp": 32}
OPTIONS = "-D MAX_CONSTANT_BUFFER_SIZE=1073741824 -D MAX_CONSTANT_ARGS=8"


@dataclass(frozen=True)
class Field:
    """A value that each thread is given: an argument, or a fact about the launch."""

    kind: str
    offset: int
    size: int
    argument: int


@dataclass(frozen=True)
class Kernel:
    program: assembly.Program
    register_bytes: int
    lanes: int
    spill_bytes: int
    local_id_bytes: int
    inline_bytes: int
    fields: list[Field]


def number(key: str, text: str) -> int:
    found = re.search(rf"^ *{key}: *(\d+)", text, re.MULTILINE)
    return int(found[1]) if found else 0


def read_kernel(code: str, description: str, family: str) -> Kernel:
    """`description` is the kernel's part of the YAML in the section .ze_info."""
    entries = re.findall(r"- arg_type: *(\w+)\n((?: {8}.*\n)*)", description)
    fields = [
        Field(kind, number("offset", text), number("size", text), number("arg_index", text))
        for kind, text in entries
    ]
    return Kernel(
        program=assembly.parse(code),
        register_bytes=REGISTER_BYTES[family],
        lanes=number("simd_size", description),
        spill_bytes=number("spill_size", description),
        local_id_bytes=sum(field.size for field in fields if field.kind == "local_id"),
        inline_bytes=number("inline_data_payload_size", description),
        fields=fields,
    )


def compile_module(ocloc: list[str], source: Path, family: str) -> dict[str, Kernel]:
    with tempfile.TemporaryDirectory() as folder:

        def run(*arguments: str) -> None:
            command = [*ocloc, *arguments, "-device", family]
            done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True)
            if done.returncode:
                raise ValueError(f"{source} does not compile for {family}:\n{done.stdout}")

        naming = ["-output", "module", "-output_no_suffix"]
        run("compile", "-file", str(source.resolve()), "-options", OPTIONS, *naming)
        run("disasm", "-file", "module.bin", "-dump", "sections")
        sections = Path(folder, "sections")
        info = (sections / ".ze_info").read_text().partition("\nkernels_misc_info:")[0] + "\n"
        described = re.findall(r"^  - name: *(\w+)\n((?: {4}.*\n)*)", info, re.MULTILINE)
        return {
            name: read_kernel((sections / f".text.{name}.asm").read_text(), text, family)
            for name, text in described
        }
