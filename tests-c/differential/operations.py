"""The types, their inputs, and every operation that the differential test tries on them."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass

import halide as hl
import numpy as np
from jit import VERSION, buffer, halide_type

SIZE = 192  # whole groups of four work-items, at each width
SIGNED = ("int8", "int16", "int32", "int64")
UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
INTEGERS = SIGNED + UNSIGNED
NARROW = tuple(name for name in INTEGERS if "64" not in name)
FLOATS = ("float16", "float32", "float64")
NUMBERS = INTEGERS + FLOATS
TYPES = (*NUMBERS, "bool")


def corners(name):
    if name in FLOATS:
        return [0, 0.5, -0.5, 1, 2.5, -2.5, 3.5, -6, 67]
    limits = np.iinfo(name)
    near_zero = [-1, -7] if name in SIGNED else [128, limits.max // 2]
    return [0, 1, 2, 7, limits.min, limits.min + 1, limits.max, *near_zero]


@functools.cache
def source(name, which):
    """Input 0, 1 or 2 of a type: each pair of corner values, then seeded noise.

    Floats are eighths, so that their sums and products do not depend on fused rounding.
    """
    random = np.random.default_rng([TYPES.index(name), which])
    length = 4 * SIZE
    if name == "bool":
        values = random.integers(0, 2, length).astype(bool)
    elif name in FLOATS:
        values = (random.integers(-400, 400, length) / 8).astype(name)
    else:
        limits = np.iinfo(name)
        values = random.integers(limits.min, limits.max, length, name, endpoint=True)
        values >>= random.integers(0, limits.bits, length).astype(name)
    if name != "bool" and which < 2:
        pairs = list(itertools.product(corners(name), repeat=2))
        values[: len(pairs)] = np.array([pair[which] for pair in pairs], name)
    return buffer(values, f"{name}_{which}")


@dataclass(frozen=True)
class Operation:
    types: tuple[str, ...]
    build: Callable
    # The error allowed, in units of the type's precision. Zero asks for the same value.
    tolerance: float = 0


OPERATIONS = {}


def define(types, tolerance=0, **builds):
    for name, build in builds.items():
        OPERATIONS[name] = Operation(types, build, tolerance)


def like(value, a):
    return hl.cast(a.type(), value)


def unsigned(a):
    return hl.cast(hl.UInt(a.type().bits()), a)


def amount(b):
    """A shift that is defined."""
    return unsigned(b) & like(b.type().bits() - 1, unsigned(b))


def signed_amount(b):
    return hl.cast(hl.Int(b.type().bits()), amount(b)) - b.type().bits() // 2


def small(a):
    """Halide leaves overflow of int32 and int64 undefined."""
    return a >> a.type().bits() // 2 + 1 if a.type().is_int() and a.type().bits() >= 32 else a


def nonzero(b):
    return hl.select(b == like(0, b), like(3, b), b)


def magnitude(a):
    return a if a.type().is_uint() else hl.abs(a)


def positive(a):
    return hl.abs(a) + like(1, a)


def fraction(a):
    return a / like(128, a)


def any_float(a, b):
    """Infinite or not a number in some places."""
    return hl.strict_float(a / hl.trunc(b / like(32, b)))


define(
    TYPES,
    copy=lambda a, b, c: a,
    select=lambda a, b, c: hl.select(a == b, b, c),
    not_equal=lambda a, b, c: a != b,
)
define(
    NUMBERS,
    add=lambda a, b, c: small(a) + small(b),
    subtract=lambda a, b, c: small(a) - small(b),
    multiply=lambda a, b, c: small(a) * small(b),
    negate=lambda a, b, c: -small(a),
    minimum=lambda a, b, c: hl.min(a, b),
    maximum=lambda a, b, c: hl.max(a, b),
    clamp=lambda a, b, c: hl.clamp(a, like(2, a), like(40, a)),
    absolute=lambda a, b, c: magnitude(a),
    absd=lambda a, b, c: hl.absd(a, b),
    less=lambda a, b, c: a < b,
    logic=lambda a, b, c: hl.select((a <= b) & (hl.f32(c) > 9) | hl.logical_not(a >= c), a, b),
    condition_as_number=lambda a, b, c: like(a > b, a) + like(1, a),
    mux=lambda a, b, c: hl.mux(hl.i32(a < b) + hl.i32(b < c), [a, b, c]),
    select_least=lambda a, b, c: hl.select(a < b, a.type().min(), a.type().max()),
)
define(
    INTEGERS,
    divide=lambda a, b, c: a / hl.max(b, like(0, b)),
    divide_by_any=lambda a, b, c: small(a) / b,
    divide_by_7=lambda a, b, c: a / 7,
    divide_by_8=lambda a, b, c: a / 8,
    remainder=lambda a, b, c: small(a) % b,
    remainder_of_7=lambda a, b, c: a % 7,
    remainder_of_8=lambda a, b, c: a % 8,
    divide_to_zero=lambda a, b, c: hl.div_round_to_zero(a >> 1, nonzero(b)),
    remainder_to_zero=lambda a, b, c: hl.mod_round_to_zero(a >> 1, nonzero(b)),
    bitwise=lambda a, b, c: (a & b) ^ (~a | c),
    shift_left=lambda a, b, c: unsigned(a) << amount(b),
    shift_right=lambda a, b, c: a >> amount(b),
    shift_either_way=lambda a, b, c: unsigned(a) << signed_amount(b),
    shift_right_either_way=lambda a, b, c: small(a) >> signed_amount(b),
    popcount=lambda a, b, c: hl.popcount(a),
    leading_zeros=lambda a, b, c: hl.count_leading_zeros(a),
    trailing_zeros=lambda a, b, c: hl.count_trailing_zeros(a),
    # PoCL's abs_diff overflows on a greater distance from a constant.
    distance_from_least=lambda a, b, c: hl.absd(a | a.type().min(), a.type().min()),
    at_least_least=lambda a, b, c: hl.max(a, a.type().min()),
)
define(("int64", "uint64"), remainder_of_2_to_40=lambda a, b, c: a % (like(1, a) << 40))
define(
    NARROW,
    lerp=lambda a, b, c: hl.lerp(a, b, unsigned(c)),
    # Halide finds its intrinsics in these.
    average=lambda a, b, c: like((wide(a) + wide(b) + 1) / 2, a),
    clamped_sum=lambda a, b, c: hl.saturating_cast(a.type(), wide(a) + wide(b)),
    high_product=lambda a, b, c: like((wide(a) * wide(b)) >> a.type().bits(), a),
    rounded_shift=lambda a, b, c: like((wide(a) + 4) >> 3, a),
)
# Halide finds its intrinsics in arithmetic on conditions too, and then takes masks for numbers.
define(
    ("uint8", "int16", "int32", "float32"),
    count_conditions=lambda a, b, c: hl.u8(a < b) + hl.u8(b < c) + hl.u8(a < c),
    subtract_conditions=lambda a, b, c: hl.i32(a > b) - hl.i32(a < b),
    multiply_conditions=lambda a, b, c: hl.u16(a < b) * hl.u16(hl.f32(b) < 3),
    double_condition=lambda a, b, c: hl.u8(a < b) * 2,
    shift_conditions=lambda a, b, c: hl.u8(a < b) << 1 | hl.u8(b < c) << 3,
    shift_by_condition=lambda a, b, c: hl.u8(a < b) << hl.u8(b < c),
    add_condition=lambda a, b, c: hl.u8(magnitude(c)) + hl.u8(a < b),
    subtract_condition=lambda a, b, c: hl.i16(c) - hl.i16(a < b),
    scale_by_condition=lambda a, b, c: hl.u8(magnitude(c)) * hl.u8(a < b),
    average_conditions=lambda a, b, c: (hl.u8(a < b) + hl.u8(b < c) + 1) / 2,
    distance_of_conditions=lambda a, b, c: hl.absd(hl.u8(a < b), hl.u8(b < c)),
    compare_conditions=lambda a, b, c: hl.u8(a < b) < hl.u8(b < c),
    smaller_condition=lambda a, b, c: hl.min(hl.i32(a < b), hl.i32(c < a)),
    larger_condition=lambda a, b, c: hl.max(hl.u8(a < b), hl.u8(b < c)),
)
define(
    ("bool",),
    both=lambda a, b, c: a & b | hl.logical_not(c),
    either=lambda a, b, c: a ^ b,
    complement=lambda a, b, c: ~a,
    greater_truth=lambda a, b, c: hl.max(a, b),
    truth_as_number=lambda a, b, c: hl.i16(a) + hl.i16(b),
)
define(
    FLOATS,
    float_remainder=lambda a, b, c: a % nonzero(b),
    floor=lambda a, b, c: hl.floor(a),
    ceil=lambda a, b, c: hl.ceil(a),
    round=lambda a, b, c: hl.round(a),
    trunc=lambda a, b, c: hl.trunc(a),
    fract=lambda a, b, c: hl.fract(a),
    bits=lambda a, b, c: hl.reinterpret(hl.UInt(a.type().bits()), a),
    is_nan=lambda a, b, c: hl.is_nan(any_float(a, b)),
    is_inf=lambda a, b, c: hl.is_inf(any_float(a, b)),
    is_finite=lambda a, b, c: hl.is_finite(any_float(a, b)),
    below_infinity=lambda a, b, c: hl.strict_float(hl.min(a, like(hl.f32(np.inf), a))),
    beside_float=lambda a, b, c: hl.f32(hl.max(a, like(2, a))) + hl.max(hl.f32(b), 2),
)
define(("float64",), 4, tenth=lambda a, b, c: a * (hl.f64(1) / hl.f64(10)))
define(
    FLOATS,
    32,
    quotient=lambda a, b, c: a / nonzero(b),
    sqrt=lambda a, b, c: hl.sqrt(hl.abs(a)),
    hypot=lambda a, b, c: hl.hypot(a, b),
    pow=lambda a, b, c: hl.pow(positive(a), fraction(b)),
    pow_of_negative=lambda a, b, c: hl.pow(nonzero(hl.trunc(a)), hl.trunc(b / like(32, b))),
    log=lambda a, b, c: hl.log(positive(a)),
    acosh=lambda a, b, c: hl.acosh(positive(a)),
    atan2=lambda a, b, c: hl.atan2(a, nonzero(b)),
    float_lerp=lambda a, b, c: hl.lerp(fraction(a), fraction(b), hl.abs(fraction(c))),
)
for name in "sin cos tan asin acos atan sinh cosh tanh asinh atanh exp".split():
    define(FLOATS, 32, **{name: lambda a, b, c, name=name: getattr(hl, name)(fraction(a))})
define(
    ("float32",),
    32,
    erf=lambda a, b, c: hl.erf(fraction(a)),
    fast_exp=lambda a, b, c: hl.fast_exp(fraction(a)),
    fast_log=lambda a, b, c: hl.fast_log(positive(a)),
    fast_pow=lambda a, b, c: hl.fast_pow(positive(a), fraction(b)),
)
define(
    ("float32",),
    8192,  # the CPU's estimate has 12 bits
    fast_inverse=lambda a, b, c: hl.fast_inverse(positive(a)),
    fast_inverse_sqrt=lambda a, b, c: hl.fast_inverse_sqrt(positive(a)),
)
for name in NUMBERS:
    define(NUMBERS, **{f"to_{name}": lambda a, b, c, name=name: converted(a, name)})
for name in INTEGERS:
    to = halide_type(name)
    define(
        NUMBERS,
        **{
            f"saturate_to_{name}": lambda a, b, c, to=to: hl.saturating_cast(
                to, a * 3 if a.type().is_float() else a
            )
        },
    )
define(INTEGERS, to_bool=lambda a, b, c: hl.cast(hl.Bool(), a))

if VERSION > 19:  # earlier bindings lack these
    for (
        name
    ) in "saturating_add saturating_sub halving_add halving_sub rounding_halving_add".split():
        define(INTEGERS, **{name: lambda a, b, c, name=name: getattr(hl, name)(a, b)})
    for name in "widening_add widening_sub widening_mul".split():
        define(NARROW, **{name: lambda a, b, c, name=name: getattr(hl, name)(a, b)})
    for name in "widen_right_add widen_right_sub widen_right_mul".split():
        define(NARROW, **{name: lambda a, b, c, name=name: getattr(hl, name)(wide(a), b)})
    for name in "widening_shift_left widening_shift_right".split():
        define(NARROW, **{name: lambda a, b, c, name=name: getattr(hl, name)(a, amount(b))})
    define(
        INTEGERS,
        rounding_shift_right=lambda a, b, c: hl.rounding_shift_right(a, amount(b)),
        rounding_shift_left=lambda a, b, c: hl.rounding_shift_left(small(a), signed_amount(b)),
        promise=lambda a, b, c: hl.unsafe_promise_clamped(a & 7, like(0, a), like(7, a)),
    )
    define(
        NARROW,
        mul_shift_right=lambda a, b, c: hl.mul_shift_right(a, b, a.type().bits() - 1),
        rounding_mul_shift_right=lambda a, b, c: hl.rounding_mul_shift_right(a, b, 5),
        concat_bits=lambda a, b, c: hl.concat_bits([a, b]),
    )
    define(
        ("float32",),
        32,
        fast_sin=lambda a, b, c: hl.fast_sin(fraction(a)),
        fast_cos=lambda a, b, c: hl.fast_cos(fraction(a)),
    )


def wide(a):
    return hl.cast(a.type().with_bits(a.type().bits() * 2), a)


def converted(a, name):
    """A float outside the range of the type that it becomes is undefined."""
    if a.type().is_float() and name in UNSIGNED:
        a = hl.abs(a)
    if name == "float16" and not a.type().is_float():
        a = a & 127
    return hl.cast(halide_type(name), a)
