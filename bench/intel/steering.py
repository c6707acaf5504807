"""Finds the instructions whose results can reach a branch. The others need only be counted."""

import functools
import operator
from dataclasses import dataclass

import numpy as np

from .assembly import Instruction, Program, Register
from .registers import FILE_BYTES, FLAG_BYTES, TYPES, operands

# A set of the bytes of all register files, with one bit for each.
Bytes = int
FILE_ORDER = {"f": 0, "r": 1}
# The few other files, such as the accumulators, are taken together, and no write is trusted to cover them.
OTHER_FILES: Bytes = 1 << FILE_BYTES * len(FILE_ORDER)
WRITE_THE_ACCUMULATOR = ("addc", "subb", "mach")


@dataclass(frozen=True)
class Access:
    read: Bytes = 0
    written: Bytes = 0
    # The part of `written` whose old value is lost for certain.
    replaced: Bytes = 0


def span(file: str, start: int, length: int) -> Bytes:
    return ((1 << length) - 1) << (FILE_ORDER[file] * FILE_BYTES + start)


def bytes_of(operand: Register, register_bytes: int) -> Bytes:
    if operand.file not in FILE_ORDER:
        return 0 if operand.file == "null" else OTHER_FILES
    size = np.dtype(TYPES[operand.type]).itemsize
    start = operand.number * (FLAG_BYTES if operand.file == "f" else register_bytes)
    spans = (span(operand.file, start + at * size, size) for at in set(operand.elements))
    return functools.reduce(operator.or_, spans)


def flag_bytes(flag: str, first_lane: int, lanes: int) -> Bytes:
    start = FLAG_BYTES * int(flag[1]) + 2 * int(flag[3])
    return span("f", start + first_lane // 8, -(-lanes // 8))


def access(instruction: Instruction, register_bytes: int) -> Access:
    own_lanes, read = (instruction.first_lane, instruction.lanes), 0
    if predicate := instruction.predicate:
        read = flag_bytes(predicate.flag, *((0, 32) if predicate.reduction else own_lanes))
    if instruction.is_send:
        received = instruction.received_bytes(register_bytes)
        written = span("r", received.start, len(received))
        return Access(0, written, written)
    if not instruction.is_arithmetic:
        return Access(read)

    target, *sources = operands(instruction)
    assert isinstance(target, Register)
    for source in sources:
        read |= bytes_of(source, register_bytes) if isinstance(source, Register) else 0
    written = bytes_of(target, register_bytes)
    replaced = written & ~OTHER_FILES
    if instruction.flag and instruction.opcode not in ("sel", "csel"):
        flag = flag_bytes(instruction.flag, *own_lanes)
        written |= flag
        # Fewer than eight lanes leave the rest of a flag's byte as it was.
        replaced |= flag if instruction.lanes >= 8 else 0
    if instruction.opcode == "madw":
        written |= span("r", target.number * register_bytes, 8 * register_bytes)
    if instruction.opcode in WRITE_THE_ACCUMULATOR:
        written |= OTHER_FILES
    return Access(read, written, replaced if not predicate or instruction.opcode == "sel" else 0)


def steering_instructions(program: Program, register_bytes: int) -> set[int]:
    """Their positions. It is an analysis of liveness in which only branches use values."""
    accesses = [access(instruction, register_bytes) for instruction in program.instructions]
    needed_before = [0] * (len(accesses) + 1)
    steering: set[int] = set()
    while True:
        earlier = list(needed_before)
        for position, instruction in reversed(list(enumerate(program.instructions))):
            needed, own = needed_before[position + 1], accesses[position]
            if instruction.is_branch:
                needed |= needed_before[program.destination(instruction)] | own.read
            elif needed & own.written:
                steering.add(position)
                needed = needed & ~own.replaced | own.read
            needed_before[position] = needed
        if needed_before == earlier:
            return steering
