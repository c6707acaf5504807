"""Seeded pipelines of several stages, with no schedule.

Every stage is a Func of x and y whose values are whole numbers from 0 to 255, whatever its type. So
no sum overflows an int32 or rounds a float, and any order of evaluation gives the same bytes.
"""

import enum
import functools
import operator
import random
from dataclasses import dataclass, field

import halide as hl
import jit
import numpy as np

x, y, c = (hl.Var(name) for name in "xyc")
TYPES = ("uint8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "float32", "float32")
BINS = 32
SCAN_LENGTH = 24
EDGES = ("repeat_edge", "repeat_edge", "mirror_interior", "repeat_image", "constant_exterior")


class Update(enum.Enum):
    """What a stage's update does, which decides how it may be scheduled."""

    SUM = enum.auto()
    MAXIMUM = enum.auto()
    ARGMAX = enum.auto()
    SCAN = enum.auto()
    HISTOGRAM = enum.auto()


@dataclass(eq=False)
class Stage:
    func: hl.Func
    producers: list["Stage"] = field(default_factory=list)
    # Whether it reads its producers only at its own x and y.
    is_pointwise: bool = False
    update: Update | None = None
    domain: hl.RDom | None = None

    def type(self):
        return self.func.values()[0].type()


@dataclass(frozen=True)
class Call:
    """The arguments of one call: the output's region, and the scalar parameters."""

    origin: tuple[int, int]
    size: tuple[int, int]
    amount: int
    flag: bool


def whole(value):
    return hl.i32(value) if value.type().is_float() else value


def constant(number, like):
    return hl.cast(like.type(), number)


def wrapped(value):
    """Brings a whole number back to 0 to 255."""
    if value.type().is_float():
        return value - hl.floor(value * (1 / 256)) * 256
    return value & constant(255, value)


def total(terms):
    return functools.reduce(operator.add, terms)


COMBINATIONS = (
    lambda a, b: a + b,
    lambda a, b: a * b + a,
    lambda a, b: a * 3 - b,
    lambda a, b: hl.cast(a.type(), hl.absd(a, b)),
    lambda a, b: hl.min(a, b) + hl.max(a, constant(99, a)),
    lambda a, b: hl.select(a < b, a + 7, b * 2),
    lambda a, b: hl.select((a > 60) & (b < 200), a, b + 1),
    lambda a, b: hl.cast(a.type(), whole(a) ^ (whole(b) >> 1)),
    lambda a, b: hl.cast(a.type(), whole(a) / 3 + whole(b) % 7),
    lambda a, b: hl.cast(a.type(), whole(a) / (whole(b) % 8)) + b,
    lambda a, b: a + hl.cast(a.type(), x * 3 + y) % 4 * b if a.type().is_int() else a + b * 5,
)


# From this seed on, frames have up to 1,100 by 254 pixels, for which the optimiser makes other forms.
FIRST_LARGE_SEED = 1000


class Algorithm:
    """`stages` lists producers before their consumers, and ends with the output."""

    def __init__(self, seed):
        self.random = random.Random(f"algorithm {seed}")
        self.is_large = seed >= FIRST_LARGE_SEED
        self.amount = hl.Param(hl.Int(32), "amount", 1)
        self.flag = hl.Param(hl.Bool(), "flag", False)
        self.calls = [self.random_call(flag) for flag in (False, True)]
        self.inputs = []
        self.stages = []
        kinds = [self.pointwise, self.stencil, self.stencil, self.resampled, self.warped]
        kinds += [self.looked_up, self.pair, self.window, self.window, self.scan, self.histogram]
        latest = self.image()
        if self.random.random() < 0.4:
            latest = self.pointwise(self.image())
        for _ in range(self.random.randint(1, 5)):
            latest = self.random.choice(kinds)(latest)
        self.channels = self.random.choice([0, 0, 0, 2, 3, 3, 4])
        self.is_interleaved = self.channels > 0 and self.random.random() < 0.5
        self.output = self.finish(latest)

    def random_call(self, flag):
        pick = self.random.randint
        origin = self.random.choice([(0, 0), (pick(-9, 9), pick(-9, 9))])
        width, height = pick(17, 150), pick(5, 50)
        if self.is_large:
            width, height = 7 * width + height, 5 * height + width % 5
        return Call(origin, (width, height), pick(1, 4), flag)

    def random_type(self):
        return jit.halide_type(self.random.choice(TYPES))

    def add(self, kind, values, producers, arguments=(x, y), **traits):
        func = hl.Func(f"{kind}_{len(self.stages)}")
        func[arguments] = values
        self.stages.append(Stage(func, list(dict.fromkeys(producers)), **traits))
        return self.stages[-1]

    def read(self, stage, kind, *at):
        """One value that depends on each of the stage's, as the type `kind`."""
        reference, count = stage.func[at or (x, y)], stage.func.outputs()
        values = [reference[n] for n in range(count)] if count > 1 else [reference]
        values = [hl.Expr(value) for value in values]
        if count > 1 or stage.update:
            values = [wrapped(total(hl.cast(values[0].type(), value) for value in values))]
        return hl.cast(kind, values[0])

    def image(self):
        name = self.random.choice(TYPES)
        shape = (self.random.randint(9, 45), self.random.randint(20, 130))
        pixels = np.random.default_rng(self.random.getrandbits(32)).integers(0, 256, shape)
        image = hl.ImageParam(jit.halide_type(name), 2, f"image_{len(self.inputs)}")
        image.set(jit.buffer(pixels.astype(name)))
        self.inputs.append(image)
        edge = self.random.choice(EDGES)
        exterior = [hl.cast(image.type(), 9)] if edge == "constant_exterior" else []
        return self.add(edge, getattr(hl.BoundaryConditions, edge)(image, *exterior)[x, y], [])

    def earlier(self):
        """Any stage that is cheap to read at any place."""
        unbounded = (Update.SCAN, Update.HISTOGRAM)
        return self.random.choice([each for each in self.stages if each.update not in unbounded])

    def combine(self, a, b):
        return wrapped(self.random.choice(COMBINATIONS)(a, b))

    def pointwise(self, source):
        kind, other = self.random_type(), self.earlier()
        a, b = self.read(source, kind), self.read(other, kind)
        value = self.combine(a, b)
        if self.random.random() < 0.4:
            value = hl.select(self.flag, value, wrapped(a + hl.cast(kind, self.amount) * b))
        return self.add("pointwise", value, [source, other], is_pointwise=True)

    def stencil(self, source):
        kind, pick = self.random_type(), self.random.randint
        across, down = self.random.choice([(1, 0), (3, 0), (0, 1), (0, 2), (1, 1), (2, 2)])
        taps = [(pick(-across, across), pick(-down, down)) for _ in range(pick(2, 5))]
        terms = [self.read(source, kind, x + dx, y + dy) * pick(1, 5) for dx, dy in taps]
        return self.add("stencil", wrapped(total(terms)), [source])

    def resampled(self, source):
        places = [
            [(2 * x, 2 * y), (2 * x + 1, 2 * y + 1)],
            [(2 * x - 1, y), (2 * x + 2, y)],
            [(3 * x, y), (3 * x + 2, y)],
            [(x / 2, y / 2), ((x + 1) / 2, y / 2)],
            [(x / 3, y), (x / 3 + 1, y)],
            [(y, x), (y + 1, x)],
            [(40 - x, y), (41 - x, y)],
        ]
        kind = self.random_type()
        a, b = (self.read(source, kind, *at) for at in self.random.choice(places))
        value = self.random.choice([self.combine(a, b), hl.select(x % 2 == 0, a, b)])
        return self.add("resampled", value, [source])

    def warped(self, source):
        guide = self.earlier()
        shift = self.read(guide, hl.Int(32))
        value = self.read(source, self.random_type(), x + shift % 5 - 2, y + shift / 4 % 3 - 1)
        return self.add("warped", value, [source, guide])

    def looked_up(self, source):
        kind = self.random_type()
        table = self.add("table", hl.cast(kind, (x * x + 7 * x + y + self.amount) % 251), [])
        return self.lookup(table, source, 0)

    def lookup(self, table, source, row):
        kind = self.random_type()
        value = self.read(table, kind, self.read(source, hl.Int(32)) % BINS, row)
        return self.add("lookup", wrapped(value + self.read(source, kind)), [table, source])

    def pair(self, source):
        values = []
        for kind in (self.random_type(), self.random_type()):
            values.append(self.combine(self.read(source, kind), self.read(source, kind, x + 1, y)))
        return self.add("pair", tuple(values), [source])

    def window(self, source):
        """A reduction over each pixel's neighbours, whose width may be a parameter."""
        width = self.random.choice([2, 3, 4, 8, self.amount + 1])
        r = hl.RDom([(-1, width), (0, self.random.randint(1, 3))], "r")
        if self.random.random() < 0.25:
            r.where(r.x + r.y != self.random.choice([1, x % 3]))
        kind = self.random_type()
        value = self.read(source, kind, x + r.x, y + r.y)
        update = self.random.choice([Update.SUM, Update.SUM, Update.MAXIMUM, Update.ARGMAX])
        zero = hl.cast(kind, 0)
        first = (zero, 0) if update is Update.ARGMAX else zero
        stage = self.add(update.name.lower(), first, [source], update=update, domain=r)
        f = stage.func
        if update is Update.SUM:
            f[x, y] = f[x, y] + value * hl.cast(kind, r.x + 2)
        elif update is Update.MAXIMUM:
            f[x, y] = hl.max(f[x, y], value)
        else:
            best, place = hl.Expr(f[x, y][0]), hl.Expr(f[x, y][1])
            f[x, y] = (hl.max(best, value), hl.select(value > best, r.x + 9 * r.y + 1, place))
        return self.pointwise(stage) if self.random.random() < 0.5 else stage

    def scan(self, source):
        """A running sum down each column."""
        kind, r = self.random_type(), hl.RDom([(1, SCAN_LENGTH - 1)], "r")
        stage = self.add("scan", hl.cast(kind, 1), [source], update=Update.SCAN, domain=r)
        stage.func[x, r.x] = stage.func[x, r.x - 1] + self.read(source, kind, x, r.x)
        row = hl.clamp(y, 0, SCAN_LENGTH - 1)
        return self.add("scanned", self.read(stage, self.random_type(), x, row), [stage])

    def histogram(self, source):
        """The bins of a few rows around each row."""
        kind = jit.halide_type(self.random.choice(["int32", "uint32", "float32", "uint16"]))
        r = hl.RDom([(0, self.random.choice([16, 37])), (0, self.random.randint(1, 2))], "r")
        stage = self.add("histogram", hl.cast(kind, 0), [source], update=Update.HISTOGRAM, domain=r)
        place = self.read(source, hl.Int(32), r.x, y + r.y) % BINS
        stage.func[place, y] = stage.func[place, y] + hl.cast(kind, 1)
        return self.lookup(stage, source, y)

    def finish(self, source):
        value = self.read(source, self.random_type())
        if not self.channels:
            return self.add("output", value, [source], is_pointwise=True)
        value = hl.select(c == 0, value, c == 1, 255 - value, value + hl.cast(value.type(), c))
        output = self.add("output", value, [source], (x, y, c))
        layout = output.func.output_buffer()
        layout.dim(2).set_bounds(0, self.channels)
        if self.is_interleaved:
            layout.dim(0).set_stride(self.channels).dim(2).set_stride(1)
        return output

    def run(self, target):
        """The output of each call."""
        results = []
        for call in self.calls:
            self.amount.set(call.amount)
            self.flag.set(call.flag)
            kind = self.output.type()
            if self.is_interleaved:
                pixels = hl.Buffer.make_interleaved(kind, *call.size, self.channels)
            else:
                pixels = hl.Buffer(kind, [*call.size, self.channels][: 2 + bool(self.channels)])
            pixels.translate(list(call.origin))
            self.output.func.realize(pixels, target)
            results.append(jit.download(pixels))
        return results
