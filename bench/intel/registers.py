"""The registers of one hardware thread, and the arithmetic on them that decides its branches."""

import functools
import operator
import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .assembly import Immediate, Instruction, Register

Lanes = NDArray[Any]
TYPES = {"b": "i1", "ub": "u1", "w": "i2", "uw": "u2", "d": "i4", "ud": "u4", "q": "i8", "uq": "i8"}
TYPES |= {"hf": "f2", "bf": "f2", "f": "f4", "df": "f8"}
COMPARISONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
# The size of a file that is laid out as the general registers are, and that of a flag register.
FILE_BYTES, FLAG_BYTES = 256 * 64, 4


def quotient(a: Lanes, b: Lanes) -> Lanes:
    rounded_to_zero: Lanes = np.sign(a) * np.sign(b) * (abs(a) // abs(b))
    return rounded_to_zero


OPERATIONS: dict[str, Callable[..., Lanes]] = {
    "mov": lambda a: a,
    "not": operator.invert,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "add": operator.add,
    "add3": lambda a, b, c: a + b + c,
    "avg": lambda a, b: (a + b + 1) >> 1,
    "mul": operator.mul,
    "macl": operator.mul,
    "mad": lambda a, b, c: a + b * c,
    "rndd": np.floor,
    "rndu": np.ceil,
    "rnde": np.rint,
    "rndz": np.trunc,
    "frc": lambda a: a - np.floor(a),
    "math.inv": lambda a: 1 / a,
    "math.fdiv": operator.truediv,
    "math.iqot": quotient,
    "math.irem": lambda a, b: a - b * quotient(a, b),
    "math.sqt": np.sqrt,
    "math.rsqt": lambda a: 1 / np.sqrt(a),
    "math.exp": np.exp2,
    "math.log": np.log2,
}
# Halide computes no index or bound with these, so their results are taken for zero.
ON_DATA = re.compile(r"math\..*|madm|mac|lrp|dp4a|cbit|lzd|fbh|fbl|bfrev|bfe|bfi[12]|ro[lr]|movi")


def widened(values: Lanes) -> Lanes:
    return values if values.dtype.kind == "f" else values.astype("i8")


def immediate(operand: Immediate, lanes: int) -> Lanes:
    if operand.type in ("v", "uv"):
        nibbles = int(operand.text, 0) >> 4 * (np.arange(lanes) % 8) & 15
        return nibbles if operand.type == "uv" else (nibbles ^ 8) - 8
    kind = np.dtype(TYPES.get(operand.type, "f4"))
    if kind.kind == "f" and not operand.text.startswith("0x"):
        return np.full(lanes, float("nan" if "nan" in operand.text else operand.text), kind)
    bits = int(operand.text, 0) % (1 << 8 * kind.itemsize)
    return widened(np.full(lanes, bits, f"u{kind.itemsize}").view(kind))


def boolean_function(table: int, *inputs: Lanes) -> Lanes:
    """Bit n of the table is the result for the inputs that spell n, the first as its lowest bit."""
    result = np.zeros_like(inputs[0])
    for row in (row for row in range(8) if table >> row & 1):
        terms = [value if row >> n & 1 else ~value for n, value in enumerate(inputs)]
        result |= functools.reduce(operator.and_, terms)
    return result


class Registers:
    def __init__(self, register_bytes: int) -> None:
        self.register_bytes = register_bytes
        self.files: dict[str, Lanes] = defaultdict(lambda: np.zeros(FILE_BYTES, "u1"))

    def place(self, operand: Register) -> tuple[Lanes, Lanes]:
        """A view of the operand's file from its register on, and each lane's index in that."""
        start = operand.number * (FLAG_BYTES if operand.file == "f" else self.register_bytes)
        size = 4 * self.register_bytes * 4
        view = self.files[operand.file][start : start + size].view(TYPES[operand.type])
        return view, np.array(operand.elements)

    def read(self, operand: Register | Immediate, lanes: int) -> Lanes:
        if isinstance(operand, Immediate):
            return immediate(operand, lanes)
        view, at = self.place(operand)
        values = widened(view[at])
        values = abs(values) if "abs" in operand.modifiers else values
        return {"-": np.negative, "~": np.invert}.get(operand.modifiers[:1], np.asarray)(values)

    def write(self, operand: Register, values: Lanes, enabled: Lanes) -> None:
        if operand.file == "null":
            return
        view, at = self.place(operand)
        is_saturated = "sat" in operand.modifiers
        if view.dtype.kind == "f":
            values = np.clip(values, 0, 1) if is_saturated else values
        elif is_saturated or values.dtype.kind == "f":
            limits = np.iinfo(view.dtype)
            values = np.clip(np.nan_to_num(values.astype("f8")), limits.min, limits.max)
        view[at[enabled]] = values.astype(view.dtype)[enabled]

    def receive_zeros(self, send: Instruction) -> None:
        received = send.received_bytes(self.register_bytes)
        self.files["r"][received.start : received.stop] = 0

    def flag_bits(self, flag: str) -> tuple[Lanes, int]:
        """The bits of all flags, and the place of this one's first."""
        bits = np.unpackbits(self.files["f"][: 8 * FLAG_BYTES], bitorder="little")
        return bits, 32 * int(flag[1]) + 16 * int(flag[3])

    def flag_lanes(self, instruction: Instruction, start: int) -> slice:
        first = start + instruction.first_lane
        return slice(first, first + instruction.lanes)

    def predicate(self, instruction: Instruction) -> Lanes:
        if not (predicate := instruction.predicate):
            return np.ones(instruction.lanes, bool)
        bits, start = self.flag_bits(predicate.flag)
        if found := re.fullmatch(r"(any|all)(\d*)h?", predicate.reduction):
            width = int(found[2] or 32)
            groups = bits[start : start + 32].reshape(-1, width)
            bits[start : start + 32] = np.repeat(getattr(groups, found[1])(axis=1), width)
        elif predicate.reduction:
            raise ValueError(f"unknown predicate {predicate.reduction}")
        holds: Lanes = bits[self.flag_lanes(instruction, start)] != predicate.is_inverted
        return holds

    def set_flag(self, instruction: Instruction, holds: Lanes, enabled: Lanes) -> None:
        bits, start = self.flag_bits(instruction.flag)
        bits[self.flag_lanes(instruction, start)][enabled] = holds[enabled]
        self.files["f"][: 8 * FLAG_BYTES] = np.packbits(bits, bitorder="little")

    def execute(self, instruction: Instruction, active: Lanes) -> None:
        """`active` tells which of the instruction's lanes have reached it."""
        target, *sources = operands(instruction)
        assert isinstance(target, Register)
        inputs = [self.read(source, instruction.lanes) for source in sources]
        holds, compare = self.predicate(instruction), COMPARISONS.get(instruction.condition)
        if instruction.opcode == "sel":
            self.write(target, np.where(compare(*inputs) if compare else holds, *inputs), active)
            return
        enabled = active & holds
        if instruction.opcode == "csel" and compare:
            result = np.where(compare(inputs[2], 0), *inputs[:2])
        elif instruction.opcode in ("cmp", "cmpn") and compare:
            result = -compare(*inputs).astype("i8")
            self.set_flag(instruction, result != 0, enabled)
        else:
            result = self.compute(instruction, inputs, enabled)
            if compare:
                stored = result.astype(TYPES[target.type])
                self.set_flag(instruction, compare(stored, 0), enabled)
        self.write(target, result, enabled)

    def compute(self, instruction: Instruction, inputs: list[Lanes], enabled: Lanes) -> Lanes:
        opcode, (target, source, *_) = instruction.opcode, operands(instruction)
        assert isinstance(target, Register)
        name = f"math.{instruction.function}" if opcode == "math" else opcode
        accumulator = Register("acc", 0, tuple(range(instruction.lanes)), "ud", "")
        if name in OPERATIONS:
            return OPERATIONS[name](*inputs)
        if opcode in ("shl", "shr", "asr"):
            is_wide = "q" in target.type + source.type
            value, amount = inputs[0], inputs[1] & (63 if is_wide else 31)
            if opcode == "shr":
                value = value.astype(f"u{np.dtype(TYPES.get(source.type, 'u2')).itemsize}")
                value = value.astype("u8")
                amount = amount.astype("u8")
            shifted: Lanes = value << amount if opcode == "shl" else value >> amount
            return shifted.astype("i8")
        if opcode == "bfn":
            return boolean_function(int(instruction.function, 0), *inputs)
        if opcode in ("addc", "subb"):
            exact: Lanes = inputs[0] + inputs[1] if opcode == "addc" else inputs[0] - inputs[1]
            self.write(accumulator, exact >> 32 & 1, enabled)
            return exact
        if opcode in ("mach", "madw"):
            product: Lanes = inputs[0] * inputs[1] + sum(inputs[2:])
            if opcode == "madw":
                registers = -(-4 * instruction.lanes // self.register_bytes)
                above = Register("r", target.number + registers, target.elements, target.type, "")
                self.write(above, product >> 32, enabled)
                return product
            self.write(accumulator, product, enabled)
            # Before Xe2, which has `macl`, a `mach` that leaves the accumulator gives the low half.
            is_high = "AccWrEn" in instruction.options or self.register_bytes == 64
            return product >> 32 if is_high else product
        if ON_DATA.fullmatch(name):
            return np.zeros(instruction.lanes, "i8")
        raise ValueError(f"unknown instruction {name}")


@functools.cache
def operands(instruction: Instruction) -> list[Register | Immediate]:
    return [instruction.operand(position) for position in range(len(instruction.words))]
