"""Follows one work-group through a kernel's machine code, and counts what it executes.

Sizes, strides and ids have their real values, so loops and guards run as they would. There is no
memory: every load gives zero, and a branch on pixels goes the way that a black image would take.
"""

import itertools
import math
import re
from dataclasses import dataclass

import numpy as np

from .assembly import Instruction, Program
from .compiler import Kernel
from .registers import Lanes, Registers
from .steering import steering_instructions

Grid = tuple[int, ...]
# Where the hardware puts the group's id in the first register, in words of 32 bits.
GROUP_ID_WORDS = [1, 6, 7]
MOST_STRETCHES = 200_000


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


@dataclass
class Stretch:
    """Instructions that the same lanes run in a row. Only the last may be a branch or end the thread."""

    start: int
    end: int
    work: Work
    # Those that a branch depends on.
    steering: list[Instruction]


def stretches(kernel: Kernel) -> dict[int, Stretch]:
    """By their starts."""
    program, size = kernel.program, kernel.register_bytes
    steering = steering_instructions(program, size)
    starts = {after_prologue(program), len(program.instructions)}
    for position, instruction in enumerate(program.instructions):
        if instruction.is_branch:
            starts |= {position + 1, program.destination(instruction)}
        elif "EOT" in instruction.options:
            starts |= {position + 1}
    found = {}
    for start, end in itertools.pairwise(sorted(starts)):
        own = program.instructions[start:end]
        slots = sum(max(each.lanes, size // 4) for each in own if each.is_arithmetic)
        sends = sum(each.is_send and "EOT" not in each.options for each in own)
        chosen = [program.instructions[at] for at in range(start, end) if at in steering]
        found[start] = Stretch(start, end, Work(slots, sends), chosen)
    return found


def run_thread(
    program: Program, by_start: dict[int, Stretch], registers: Registers, lanes: int, work: Work
) -> None:
    """Each lane has a position of its own, and those furthest back run first, as on the hardware."""
    positions = np.where(np.arange(32) < lanes, after_prologue(program), len(program.instructions))
    for _ in range(MOST_STRETCHES):
        stretch = by_start[positions.min()]
        here = positions == stretch.start
        work.slots += stretch.work.slots
        work.sends += stretch.work.sends
        registers.files["ce"][:4] = np.packbits(here, bitorder="little")
        for instruction in stretch.steering:
            if instruction.is_send:
                registers.receive_zeros(instruction)
            else:
                registers.execute(
                    instruction, here[instruction.own_lanes] | instruction.ignores_mask
                )
        last = program.instructions[stretch.end - 1]
        if "EOT" in last.options:
            return
        positions[here] = stretch.end
        if last.is_branch:
            taken: Lanes = registers.predicate(last) != (last.opcode == "if")
            jumps = np.full(32, taken[0])
            jumps[last.own_lanes] = taken
            positions[here & jumps] = program.destination(last)
    raise ValueError(f"a thread has not ended after {MOST_STRETCHES:,} branches")


def count(kernel: Kernel, launch: Launch) -> Work:
    """The work of a whole launch, if each group does what one near the middle does."""
    work, items, groups = Work(), math.prod(launch.group), math.prod(launch.groups)
    # The very middle of a grid that was flattened would lie at the start of a row.
    group_id = tuple(side * 11 // 23 for side in launch.groups)
    by_start = stretches(kernel)
    with np.errstate(all="ignore"):
        for first in range(0, items, kernel.lanes):
            own = range(first, min(first + kernel.lanes, items))
            registers = first_registers(kernel, launch, group_id, own)
            run_thread(kernel.program, by_start, registers, len(own), work)
    return Work(work.slots * groups, work.sends * groups)
