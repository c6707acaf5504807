"""Reads the assembly that Intel's disassembler writes for Xe GPUs."""

import re
from dataclasses import dataclass

INSTRUCTION = re.compile(
    r"(?:\((?P<predicate>[^)]*)\))?\s*(?P<opcode>[a-z]\w*)(?:\.(?P<function>\S+))?"
    r"\s*(?:\((?P<lanes>\d+)\|M(?P<first>\d+)\))?\s*(?:\((?P<condition>\w\w)\)(?P<flag>f\d\.\d))?"
    r"(?P<operands>[^{]*)(?P<options>.*)"
)
REGISTER = re.compile(
    r"(?P<modifiers>[-~]?(?:\(abs\)|\(sat\))?)(?P<file>[a-z]+)(?P<number>\d*)(?:\.(?P<element>\d+))?"
    r"(?:<(?P<region>[\d;,]+)>)?:(?P<type>\w+)"
)
BRANCHES = ("jmpi", "goto", "if", "else", "while", "break", "cont")
WITHOUT_EFFECT = ("nop", "sync", "join", "endif", "wait", "illegal")


@dataclass(frozen=True)
class Register:
    # `r` for the general registers, `f` for flags, `acc`, `null` and so on.
    file: str
    number: int
    # The element that each lane takes, counted from the register's start.
    elements: tuple[int, ...]
    type: str
    modifiers: str


@dataclass(frozen=True)
class Immediate:
    text: str
    type: str


@dataclass(frozen=True)
class Predicate:
    flag: str
    is_inverted: bool
    # Such as `any16h`, where one answer serves several lanes.
    reduction: str


@dataclass(frozen=True)
class Instruction:
    opcode: str
    # What follows the dot: a `math`'s function, or the unit that a `send` goes to.
    function: str
    lanes: int
    first_lane: int
    ignores_mask: bool
    predicate: Predicate | None
    # A comparison such as `lt`, and the flag that takes its result.
    condition: str
    flag: str
    words: tuple[str, ...]
    options: str
    comment: str

    @property
    def own_lanes(self) -> slice:
        return slice(self.first_lane, self.first_lane + self.lanes)

    @property
    def is_branch(self) -> bool:
        return self.opcode in BRANCHES

    @property
    def is_send(self) -> bool:
        return self.opcode.startswith("send")

    @property
    def is_arithmetic(self) -> bool:
        return not (self.is_branch or self.is_send or self.opcode in WITHOUT_EFFECT)

    def received_bytes(self, register_bytes: int) -> range:
        """Those of the general registers that a send fills."""
        registers = re.search(r"rd:(\d+)", self.comment)
        if not registers or self.words[0] == "null":
            return range(0)
        start, length = int(self.words[0][1:]) * register_bytes, int(registers[1]) * register_bytes
        # A load for the whole thread leaves the rest of its register, where other scalars live.
        if scalars := re.search(r"\.d(\d+)x(\d+)t\.", self.comment):
            length = int(scalars[1]) // 8 * int(scalars[2])
        elif self.lanes == 1 and "gathering read" in self.comment and registers[1] == "1":
            length = 8 if "qword" in self.comment else 4
        return range(start, start + length)

    def operand(self, position: int) -> Register | Immediate:
        word = self.words[position]
        if "[" in word:
            # An array in registers, at a computed index. It holds data, and steers nothing.
            return Register("null", 0, (0,) * self.lanes, word.rpartition(":")[2], "")
        if not (found := REGISTER.fullmatch(word)) or found["file"] in ("inf", "qnan", "snan"):
            text, _, kind = word.rpartition(":")
            return Immediate(text, kind)
        start = int(found["element"] or 0)
        elements = tuple(start + at for at in region(found["region"] or "1", self.lanes))
        number = int(found["number"] or 0)
        return Register(found["file"], number, elements, found["type"], found["modifiers"])


def region(text: str, lanes: int) -> list[int]:
    strides = [int(number) for number in re.split("[;,]", text)]
    if len(strides) == 3:
        down, width, across = strides
        return [lane // width * down + lane % width * across for lane in range(lanes)]
    return [lane * (strides[-1] or strides[0]) for lane in range(lanes)]


def parse_instruction(line: str) -> Instruction:
    code, _, comment = line.partition("//")
    found = INSTRUCTION.fullmatch(code.strip())
    if not found:
        raise ValueError(f"unknown instruction: {line}")
    guard = found["predicate"] or ""
    flag = re.search(r"(~?)(f\d\.\d)\.?(.*)", guard)
    return Instruction(
        opcode=found["opcode"],
        function=found["function"] or "",
        lanes=int(found["lanes"] or 1),
        first_lane=int(found["first"] or 0),
        ignores_mask=guard.startswith("W"),
        predicate=Predicate(flag[2], bool(flag[1]), flag[3]) if flag else None,
        condition=found["condition"] or "",
        flag=found["flag"] or "",
        words=tuple(found["operands"].split()),
        options=found["options"],
        comment=comment,
    )


@dataclass(frozen=True)
class Program:
    instructions: list[Instruction]
    labels: dict[str, int]

    def destination(self, branch: Instruction) -> int:
        """Where the lanes go that take a branch."""
        label = branch.words[0 if branch.opcode == "if" else -1]
        return self.labels[label] + (branch.opcode == "break")


def parse(text: str) -> Program:
    program = Program([], {})
    for line in filter(str.strip, text.splitlines()):
        if re.fullmatch(r"L\d+:", line):
            program.labels[line[:-1]] = len(program.instructions)
        else:
            program.instructions.append(parse_instruction(line))
    return program
