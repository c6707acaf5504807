"""Expressions whose text needs several repairs at once, or means something else than it says."""

import halide as hl
import jit

from .cases import Owed, block, c, case, func, in_rows, noise, parameter, result, thread, x

CONDITIONS = {
    "sum": lambda a, b, n: hl.u8(a) + hl.u8(b),
    "difference": lambda a, b, n: hl.u16(a) - hl.u16(b),
    "product": lambda a, b, n: hl.u32(a) * hl.u32(b) * hl.u32(n),
    "shift": lambda a, b, n: (hl.u8(a) << 2) | hl.u8(b),
    "least": lambda a, b, n: hl.select(hl.min(a, b), n, n + 256),
    "greatest": lambda a, b, n: hl.select(hl.max(a, n > 50), n, n * 8),
    "equal": lambda a, b, n: hl.select(a == b, n, n ^ 85),
    "either": lambda a, b, n: hl.u16((a & (n != 20)) | (n == 50)) + hl.u16(n),
}
COUNTS = [(hl.popcount, 4), (hl.count_leading_zeros, 16), (hl.count_trailing_zeros, 3)]


@case(
    [256],
    {
        f"{count.__name__}_of_{name}": [count, lanes, combine]
        for name, combine in CONDITIONS.items()
        for count, lanes in COUNTS
    },
)
def conditions_lane_by_lane(count, lanes, combine, gpu):
    """A vector's bit count is written for each lane, where true is 1 in places and -1 in others."""
    n = noise("int16", [256], 64)[x]
    return result(count(combine(n < 40, n > 9, n)), gpu, lanes)


@case([32])
def conditions_lane_by_lane_in_a_reduction(gpu):
    """The text compiles, and counts true as -1."""
    n, r = noise("int16", [32, 8], 64), hl.RDom([(0, 8)])
    count = func("count", x, 0)
    count[x] += hl.i32(hl.u8(n[x, r.x] < 40) + hl.u8(n[x, r.x] > 9))
    if gpu:
        in_rows(count.compute_root())
        count.update().gpu_tile(x, block, thread, 8).atomic().vectorize(r.x, 4)
    return result(count[x], gpu)


@case([32])
def own_negated_condition(gpu):
    """It is written as Halide's masks are, and must stay -1."""
    bits, n = noise("int32", [40]), noise("int32", [32], name="n")
    counts = func("counts", (c, x), hl.popcount(bits[x + c] & -hl.i32(n[x] < 50)))
    if gpu:
        counts.compute_root().bound(c, 0, 4).vectorize(c).gpu_tile(x, block, thread, 8)
    return result(counts[0, x] + counts[3, x], gpu)


@case([64])
def bool_sum(gpu):
    n = noise("int16", [64], 64)[x]
    return result(hl.i32((n < 40) + (n > 9)), gpu)


@case([256], {"8_lanes": [8], "16_lanes": [16]})
def division_by_a_reused_parameter(lanes, gpu):
    """The divisor is broadcast at two widths, and each division needs a guard against zero."""
    table, divisor = noise("uint32", [512], 9000), parameter("divisor", "uint32")
    half = table[x / 2]
    place = hl.select(x % 2 == 0, hl.min(half, divisor), half / divisor)
    output = result(table[hl.clamp(hl.i32(place), 0, 50)] / divisor, gpu, lanes)
    output.output_buffer().dim(0).set_bounds(0, 256)
    return output


@case([256])
def remainder_by_a_reused_constant(gpu):
    table = noise("float32", [512])
    half = table[x / 2] - 50
    place = hl.select(x % 2 == 0, hl.min(half, 8.0), half % 8.0)
    output = result((table[hl.clamp(hl.i32(place), 0, 50)] - 50) % 8.0, gpu, 8)
    output.output_buffer().dim(0).set_bounds(0, 256)
    return output


@case([256])
def bit_count_of_a_division_by_zero(gpu):
    a, b = noise("uint16", [256], 60000)[x], noise("uint16", [256], 4, "divisors")[x]
    return result(hl.popcount(a / b + a % b + hl.u16(a < b)), gpu, 16)


@case([64])
def three_lanes_of_everything(gpu):
    a = noise("uint8", [192], 256)[3 * x + c]
    b = noise("uint8", [192], 3, "divisors")[3 * x + c]
    pixel = func("pixel", (c, x), hl.popcount(a / b) + hl.u8(hl.max(a < 9, b == 1)))
    if gpu:
        pixel.compute_root().bound(c, 0, 3).vectorize(c).gpu_tile(x, block, thread, 8)
    return result(pixel[0, x] + 9 * pixel[1, x] + 81 * pixel[2, x], gpu)


@case(
    [256],
    {
        f"{name}_in_{lanes}": [name, lanes]
        for name in ("uint8", "int8", "uint16")
        for lanes in (1, 8)
    },
)
def float_cast_through_int32(type_name, lanes, gpu):
    """Halide drops the cast to int32, and the direct one need not wrap. On the CPU, a store keeps it."""
    whole = func("whole", x, hl.i32(noise("float32", [256], 600)[x] - 300))
    if not gpu:
        whole.compute_root()
    return result(hl.cast(jit.halide_type(type_name), whole[x]), gpu, lanes)


@case(
    [64],
    {"tenth": [0.1], "third": [1 / 3], "beyond_float": [1e300]},
    owed=Owed.VALUES_OR_MESSAGE,
    words=("result", "double"),
    features=("cl_doubles",),
)
def double_constant(number, gpu):
    """The text holds only the nearest float."""
    return result(noise("float64", [64])[x] * hl.f64(number), gpu)


@case([64], {"half": [0.5], "whole": [1000.0], "eighths": [2.375]}, features=("cl_doubles",))
def double_constant_that_is_a_float(number, gpu):
    return result(noise("float64", [64])[x] * hl.f64(number), gpu)


@case([64], owed=Owed.VALUES_OR_MESSAGE, words=("bfloat16",), features=("cl_half", "linked"))
def bfloat16_buffer(gpu):
    """Halide writes `half` for it. Only a linked library sees the buffer's type."""
    narrow = hl.Type(hl.TypeCode(4), 16, 1)
    stored = func("stored", x, hl.cast(narrow, noise("float32", [64])[x] * 4096))
    if gpu:
        in_rows(stored.compute_root())
    return result(hl.f32(stored[x]), gpu)
