"""Follows one work-group through a kernel's machine code, and counts what it executes.

Sizes, strides and ids have their real values, so loops and guards run as they would. There is no
memory: every load gives zero, and a branch on pixels goes the way that a black image would take.
"""

import math
import re
from dataclasses import dataclass

import numpy as np

from .assembly import Instruction, Program
from .compiler import Kernel
from .registers import Lanes, Registers

Grid = tuple[int, ...]
BRANCHES = ("jmpi", "goto", "if", "else", "while", "break", "cont")
WITHOUT_EFFECT = ("nop", "sync", "join", "endif", "wait")
# Where the hardware puts the group's id in the first register, in words of 32 bits.
GROUP_ID_WORDS = [1, 6, 7]
MOST_STEPS = 3_000_000


@dataclass(frozen=True)
class Launch:
    groups: Grid
    group: Grid
    # The bits of each argument.
    arguments: tuple[int, ...]


@dataclass
class Work:
    # The lanes of each ALU instruction, and no fewer than the ALU is wide.
    slots: float = 0
    # Messages to memory, shared memory and the barrier.
    sends: float = 0


def first_registers(kernel: Kernel, launch: Launch, group_id: Grid, items: range) -> Registers:
    """What a thread starts with: its group's id, its lanes' ids and then the arguments."""
    size = kernel.register_bytes
    registers = Registers(size)
    general = registers.files["r"]
    general.view("u4")[GROUP_ID_WORDS] = group_id

    ids = np.unravel_index(items, launch.group[::-1])[::-1]
    stride = max(size, 2 * kernel.lanes)
    for axis in range(kernel.local_id_bytes // stride):
        general[size + axis * stride :].view("u2")[: len(items)] = ids[axis]

    implicit = dict.fromkeys(["local_size", "enqueued_local_size"], launch.group)
    implicit |= {"group_count": launch.groups}
    implicit |= {"global_size": tuple(np.multiply(launch.groups, launch.group))}
    for field in kernel.fields:
        data = np.array(implicit.get(field.kind, []), "u4").tobytes()
        if field.kind == "arg_byvalue":
            data = launch.arguments[field.argument].to_bytes(8, "little")
        data = data[: field.size]
        # The first bytes come inline, and have a register to themselves.
        padding = -kernel.inline_bytes % size if field.offset >= kernel.inline_bytes else 0
        start = size + kernel.local_id_bytes + padding + field.offset
        general[start : start + len(data)] = list(data)
    return registers


def after_prologue(program: Program) -> int:
    """A prologue fetches what `first_registers` gives, and ends where the thread's mode is set."""
    return next(
        position
        for position, instruction in enumerate(program.instructions)
        if re.search(r"\bcr0\.|\br0\.0<[18];", " ".join(instruction.words))
    )


def destination(program: Program, instruction: Instruction) -> int:
    """Where the lanes go that take a branch."""
    label = instruction.words[0 if instruction.opcode == "if" else -1]
    return program.labels[label] + (instruction.opcode == "break")


def run_thread(kernel: Kernel, registers: Registers, lanes: int, work: Work) -> None:
    """Each lane has a position of its own, and those furthest back run first, as on the hardware."""
    program, size = kernel.program, kernel.register_bytes
    absent = len(program.instructions)
    positions = np.where(np.arange(32) < lanes, after_prologue(program), absent)
    for _ in range(MOST_STEPS):
        position = positions.min()
        instruction, here = program.instructions[position], positions == position
        if "EOT" in instruction.options:
            return
        positions[here] += 1
        own = slice(instruction.first_lane, instruction.first_lane + instruction.lanes)
        if instruction.opcode in BRANCHES:
            taken: Lanes = registers.predicate(instruction) != (instruction.opcode == "if")
            jumps = np.full(32, taken[0])
            jumps[own] = taken
            positions[here & jumps] = destination(program, instruction)
        elif instruction.opcode.startswith("send"):
            work.sends += 1
            received = re.search(r"rd:(\d+)", instruction.comment)
            if received and instruction.words[0] != "null":
                start = int(instruction.words[0][1:]) * size
                registers.files["r"][start : start + int(received[1]) * size] = 0
        elif instruction.opcode not in WITHOUT_EFFECT:
            work.slots += max(instruction.lanes, size // 4)
            registers.files["ce"][:4] = np.packbits(here, bitorder="little")
            registers.execute(instruction, here[own] | instruction.ignores_mask)
    raise ValueError(f"a thread has not ended after {MOST_STEPS:,} instructions")


def count(kernel: Kernel, launch: Launch) -> Work:
    """The work of a whole launch, if each group does what one near the middle does."""
    work, items, groups = Work(), math.prod(launch.group), math.prod(launch.groups)
    # The very middle of a grid that was flattened would lie at the start of a row.
    group_id = tuple(side * 11 // 23 for side in launch.groups)
    with np.errstate(all="ignore"):
        for first in range(0, items, kernel.lanes):
            own = range(first, min(first + kernel.lanes, items))
            run_thread(kernel, first_registers(kernel, launch, group_id, own), len(own), work)
    return Work(work.slots * groups, work.sends * groups)
