"""Textures that a kernel reads after its own store, and textures that a device lacks."""

import halide as hl
import jit

from .cases import Memory, Owed, c, case, func, in_rows, in_tiles, noise, result, x, y

UPDATES = {
    "sum": ["int32", 1, lambda old, new: old + new],
    "maximum_of_floats": ["float32", 1, hl.max],
    "bytes": ["uint8", 1, lambda old, new: old * 3 + new],
    "vectors": ["int32", 4, lambda old, new: old + new],
    "old_value_twice": ["uint16", 1, lambda old, new: (old >> 1) * (old + 3) + new],
}


def through_texture(stage, gpu, lanes=1):
    if gpu:
        in_tiles(stage.compute_root().store_in(Memory.GPUTexture), 8, 8, lanes)
        in_tiles(stage.update(), 8, 8, lanes).unroll(stage.rvars()[0])
    value = stage[x, y][0] - stage[x, y][1] if stage.outputs() > 1 else stage[x, y]
    output = func("result", (x, y), value)
    return in_tiles(output) if gpu else output


@case([32, 8], UPDATES)
def read_after_a_store(type_name, lanes, combine, gpu):
    """Halide reuses its first read of a texel, and all that it computed from it."""
    pixels, r = noise(type_name, [32, 8, 3]), hl.RDom([(0, 3)])
    texels = func("texels", (x, y), hl.cast(pixels.type(), 1))
    texels[x, y] = combine(texels[x, y], pixels[x, y, r.x])
    return through_texture(texels, gpu, lanes)


@case([32, 8])
def same_step_three_times(gpu):
    """The text computes one value, and stores it three times."""
    r = hl.RDom([(0, 3)])
    texels = func("texels", (x, y), noise("int32", [32, 8])[x, y])
    texels[x, y] = texels[x, y] * 3 + hl.min(r.x, 0)
    return through_texture(texels, gpu)


@case([32, 8])
def tuple_read_after_a_store(gpu):
    """The second store of a step needs the old texel, and the next step needs the new one."""
    pixels, r = noise("int32", [32, 8, 3]), hl.RDom([(0, 3)])
    texels = func("texels", (x, y), (1, 2))
    first, second = texels[x, y][0], texels[x, y][1]
    texels[x, y] = (second + pixels[x, y, r.x], first + second)
    return through_texture(texels, gpu)


@case([32, 8])
def tuple_swap(gpu):
    """Halide adds the 1 after the first store, to the texel of before it."""
    pixels, r = noise("int32", [32, 8, 3]), hl.RDom([(0, 3)])
    texels = func("texels", (x, y), (x, y))
    texels[x, y] = (texels[x, y][1] + pixels[x, y, r.x], texels[x, y][0] + 1)
    return through_texture(texels, gpu)


def long_curve(size, gpu):
    """Like a tone curve, with an entry for each value of a 16-bit pixel or more."""
    variables = [x, y, c][: size.index(max(size)) + 1]
    curve = func("curve", tuple(variables), hl.f32(sum(variables)) * 0.5)
    place = noise("int32", [64], max(size))[x]
    if gpu:
        curve.compute_root().store_in(Memory.GPUTexture).gpu_tile(variables[-1], hl.Var(), 64)
    return result(curve[tuple(place % extent for extent in size[: len(variables)])], gpu)


@case([64], {"wide": [(1 << 20, 1, 1)], "tall": [(2, 65536, 1)]}, owed=Owed.SLOWER_VALUES)
def larger_than_the_limit(size, gpu):
    return long_curve(size, gpu)


@case([64], owed=Owed.SLOWER_VALUES, features=("linked",))
def deeper_than_the_limit(gpu):
    """Under the preload, Halide's own runtime asks for the height in place of the depth."""
    return long_curve((2, 2, 65536), gpu)


@case([64], owed=Owed.SLOWER_VALUES)
def uploaded_and_larger_than_the_limit(gpu):
    curve = func("curve", (x, y), hl.u16(x * 3 + y))
    if gpu:
        curve.compute_root().store_in(Memory.GPUTexture)
    return result(curve[noise("uint16", [64], 65536)[x], x % 2], gpu)


@case(
    [64],
    {name: [name] for name in ("int64", "uint64", "float64", "bool")},
    owed=Owed.SLOWER_VALUES,
    features=("cl_doubles", "linked"),
)
def of_a_type_with_no_format(type_name, gpu):
    """Under the preload, Halide's own runtime refuses these before the library hears of them."""
    pixel = noise("int32", [80])[x] + y
    value = pixel < 50 if type_name == "bool" else (hl.i64(pixel) << 33) + 1
    texels = func("texels", (x, y), hl.cast(jit.halide_type(type_name), value))
    if gpu:
        in_rows(texels.compute_root().store_in(Memory.GPUTexture))
    return result(hl.select(x % 3 == 0, texels[x, 0], texels[x, 1]), gpu)
