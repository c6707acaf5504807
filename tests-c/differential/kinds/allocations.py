"""Stages in shared, heap and private memory that Halide lays out wrongly, and their look-alikes."""

import halide as hl
import jit

from .cases import (
    Memory,
    Owed,
    Tail,
    block,
    block_y,
    c,
    case,
    func,
    in_lanes,
    in_rows,
    in_tiles,
    lane,
    noise,
    parameter,
    result,
    thread,
    thread_y,
    x,
    y,
)

TOLD = Owed.VALUES_OR_MESSAGE
SPACES = {"shared": Memory.GPUShared, "heap": Memory.Heap}


def in_block(stage, output, memory=Memory.GPUShared, lanes=1):
    return in_lanes(stage.compute_at(output, block).store_in(memory), lanes).gpu_threads(x)


@case(
    [256],
    {
        f"{name}_{lanes}_{space}": [name, lanes, memory]
        for name, lanes in [("float32", 4), ("uint16", 8), ("uint8", 16), ("int64", 2)]
        for space, memory in SPACES.items()
    },
)
def vector_after_an_odd_length(type_name, lanes, memory, gpu):
    """Vectors that are aligned within their own stage follow the 73 elements of another."""
    pixels = noise(type_name, [300], 50)
    apron = func("apron", x, pixels[x] * 2)
    aligned = func("aligned", x, apron[x] + apron[x + hl.max(parameter("reach"), 0)])
    output = func("result", x, apron[x] + aligned[x])
    if gpu:
        in_rows(output.bound(x, 0, 256), 64)
        in_block(aligned, output, memory, lanes)
        in_block(apron, output, memory)
    return output


@case([256], {space: [memory] for space, memory in SPACES.items()})
def vector_loaded_after_a_wider_type(memory, gpu):
    pixels = noise("uint8", [300])
    apron, aligned = func("apron", x, hl.f32(pixels[x])), func("aligned", x, pixels[x] + 7)
    output = func("result", x, apron[x] + apron[x + hl.max(parameter("reach"), 0)] + aligned[x])
    if gpu:
        in_rows(output.bound(x, 0, 256), 4, 16)
        in_block(aligned, output, memory)
        in_block(apron, output, memory)
    return output


@case([64], {space: [memory] for space, memory in SPACES.items()})
def atomic_beside_a_wider_type(memory, gpu):
    """The exchange indexes the fused allocation with no cast, in units of its widest type."""
    pixels, r = noise("int32", [80], 16), hl.RDom([(0, 64)])
    wide = func("wide", x, hl.i64(pixels[x]) << 33)
    peak = func("peak", x, 0)
    place = hl.clamp(pixels[r.x], 0, 15)
    peak[place] = hl.max(peak[place], r.x)
    output = result(wide[x] + wide[x + 1] + peak[x % 16], gpu)
    if gpu:
        for stage in (wide, peak.bound(x, 0, 16)):
            in_block(stage, output, memory)
        outer, inner = hl.RVar("outer"), hl.RVar("inner")
        peak.update().atomic().split(r.x, outer, inner, 16).gpu_threads(inner)
    return output


def reusing(first_type, step, apron, third_type, memory, gpu):
    """`third` takes the place of `first`, and `second` follows it."""
    first = func("first", x, noise(first_type, [600])[x] + 1)
    second = func("second", x, first[step * x] + first[step * x + apron])
    third = func("third", x, hl.cast(jit.halide_type(third_type), second[x]) * 2)
    output = result(third[x] + second[x], gpu)
    if gpu:
        for stage in (first, second, third):
            in_block(stage, output, memory)
    return output


@case(
    [64],
    {
        "bytes_then_floats": ["uint8", 4, 6, "float32", Memory.GPUShared],
        "shorts_then_longs": ["int16", 4, 5, "int64", Memory.GPUShared],
        "bytes_then_shorts": ["uint8", 2, 2, "uint16", Memory.GPUShared],
        "in_heap": ["uint8", 4, 6, "float32", Memory.Heap],
    },
    owed=TOLD,
    words=("result",),
)
def place_reused_by_a_wider_type(*arguments):
    """Halide counts the place in the wider type, and rounds down."""
    return reusing(*arguments)


@case([64], owed=TOLD, words=("result",))
def place_of_varying_size_reused(gpu):
    return reusing("uint8", 4, hl.max(parameter("apron"), 0), "float32", Memory.GPUShared, gpu)


@case([64], owed=TOLD, words=("result",))
def place_reused_by_a_wider_type_in_the_last_block(gpu):
    """Only that block fills the whole place."""
    apron = hl.select(x < 48, 0, hl.max(parameter("apron"), 0))
    return reusing("uint8", 4, apron, "float32", Memory.GPUShared, gpu)


@case(
    [64],
    {
        "whole_floats": ["uint8", 4, 7, "float32", Memory.GPUShared],
        "same_type": ["int32", 4, 6, "int32", Memory.GPUShared],
        "larger_later": ["uint8", 1, 2, "float32", Memory.Heap],
    },
)
def place_reused_rightly(*arguments):
    return reusing(*arguments)


@case([64])
def place_reused_rightly_by_mostly_padding(gpu):
    """`padded` computes 64 elements for 16, from a place that mostly still holds `first`."""
    first = func("first", x, noise("int32", [600])[x] + 1)
    second = func("second", x, hl.i16(first[4 * x] + first[4 * x + 3]))
    third = func("third", x, hl.i32(second[x]) * 2)
    padded = func("padded", x, third[x] + 1)
    output = result(padded[x], gpu)
    if gpu:
        for stage in (first, second, third):
            in_block(stage, output)
        padded.compute_at(output, block).split(x, x, lane, 64, Tail.RoundUp).gpu_threads(lane)
    return output


@case([64, 8], {space: [memory] for space, memory in SPACES.items()}, owed=TOLD, words=("result",))
def place_reused_within_a_loop(memory, gpu):
    """Halide takes `kept` for dead after its last read, although the next row reads it again."""
    pixels = noise("int32", [80])
    kept = func("kept", x, pixels[x] * 3)
    first = func("first", (x, y), kept[x] + kept[x + 1] + y)
    second = func("second", (x, y), first[x, y] ^ first[x + 1, y])
    output = func("result", (x, y), second[x, y] + second[x + 1, y])
    if gpu:
        output.split(x, block, thread, 16).reorder(thread, y, block)
        in_block(kept, output.gpu_blocks(block).gpu_threads(thread), memory)
        for stage in (first, second):
            stage.compute_at(output, y).store_in(memory).gpu_threads(x)
    return output


@case([64, 8], owed=TOLD, words=("result",))
def place_reused_before_a_gather(gpu):
    """The wrong values of `place_reused_within_a_loop` are read at indices that depend on data."""
    pixels = noise("int32", [80])
    kept = func("kept", x, pixels[x] * 3)
    first = func("first", (x, y), kept[x] + kept[x + 1] + y)
    second = func("second", (x, y), first[x, y] ^ first[x + 1, y])
    output = func("result", (x, y), second[x + pixels[x] % 2, y])
    if gpu:
        output.split(x, block, thread, 16).reorder(thread, y, block)
        in_block(kept, output.gpu_blocks(block).gpu_threads(thread))
        for stage in (first, second):
            stage.compute_at(output, y).store_in(Memory.GPUShared).gpu_threads(x)
    return output


@case([64, 8], owed=TOLD, words=("result",))
def place_reused_within_a_loop_of_lookups(gpu):
    """The stage that is overwritten is a table, which no read at a known index shows."""
    table = func("table", x, x * 3 + 1)
    first = func("first", (x, y), table[noise("int32", [80])[x] % 16] + y)
    second = func("second", (x, y), first[x, y] ^ first[x + 1, y])
    output = func("result", (x, y), second[x, y] + second[x + 1, y])
    if gpu:
        output.split(x, block, thread, 16).reorder(thread, y, block)
        in_block(table, output.gpu_blocks(block).gpu_threads(thread))
        for stage in (first, second):
            stage.compute_at(output, y).store_in(Memory.GPUShared).gpu_threads(x)
    return output


@case([64, 8], owed=TOLD, words=("result",))
def place_reused_by_a_threads_own_stage(gpu):
    """`own` has no constant size, so it is on the heap too, and takes the place of `kept`."""
    pixels, r = noise("int32", [100]), hl.RDom([(0, hl.max(parameter("reach"), 1))])
    kept = func("kept", x, pixels[x] * 3)
    first = func("first", (x, y), kept[x] + kept[x + 1] + y)
    own = func("own", (x, y), first[x, y] ^ 5)
    output = func("result", (x, y), hl.sum(own[x + r.x, y]))
    if gpu:
        output.split(x, block, thread, 16).reorder(thread, y, block)
        output.gpu_blocks(block).gpu_threads(thread)
        for stage, level, memory in [(kept, block, Memory.Heap), (first, y, Memory.GPUShared)]:
            stage.compute_at(output, level).store_in(memory).split(x, x, lane, 16, Tail.GuardWithIf)
            stage.gpu_threads(lane)
        own.compute_at(output, thread)
    return output


@case([64])
def padding_that_only_the_last_block_lacks(gpu):
    """Halide pads each stage to the widest type, but not in their total. Run it checked."""
    pixels, reach = noise("uint8", [400]), hl.select(x < 48, 0, parameter("reach"))
    wide = func("wide", x, hl.i64(pixels[x]) << 33)
    one, other = func("one", x, pixels[x] + 1), func("other", x, pixels[x] * 3)
    output = result(wide[x] + one[x] + one[x + reach] + other[x] + other[x + reach], gpu)
    if gpu:
        for stage in (wide, one, other):
            in_block(stage, output)
    return output


@case([64])
def strided_vector_at_an_arrays_end(gpu):
    """Halide loads a lane past the array, and does not use it. Run it checked."""
    own = func("own", x, noise("int16", [200])[x] * 3)
    output = result(own[2 * x] ^ own[2 * x + 1] >> 1, gpu, 4)
    if gpu:
        own.compute_at(output, thread)
    return output


@case([64], owed=TOLD, words=("result",))
def slices_for_too_few_threads(gpu):
    """Each thread's array is striped over all 48 threads of the block, but is sized for 16."""
    pixels, r = noise("int32", [200]), hl.RDom([(0, parameter("taps"))])
    wide = func("wide", x, pixels[x] * 3)
    own = func("own", x, wide[hl.min(x, 99)] + 1)
    output = result(hl.sum(own[x + r.x]) + wide[x + 32], gpu)
    if gpu:
        in_block(wide, output)
        own.compute_at(output, thread)
    return output


@case([18 * 16], owed=TOLD, words=("result", "wide", "32-bit"))
def heap_beyond_its_indices(gpu):
    """Halide checks the size of one block's slice, but not that of all. Few pages are ever touched."""
    wide = func("wide", x, noise("uint8", [400])[x] * 3)
    output = result(wide[x] + wide[x + 1], gpu)
    if gpu:
        in_block(wide, output, Memory.Heap).bound_storage(x, 1 << 27)
    return output


@case(
    [64, 16],
    {
        "right_in_registers": [Memory.Register, [(0, 0), (1, 0)]],
        "below_on_the_stack": [Memory.Stack, [(0, 0), (0, 1)]],
        "both_sides": [Memory.Register, [(-1, 0), (1, 0)]],
    },
    owed=TOLD,
    words=("result",),
)
def private_array_of_a_neighbour(memory, taps, gpu):
    """Each thread has its own copy of a block's stage, and fills only its own part."""
    own = func("own", (x, y), noise("int32", [80, 32])[x + 1, y] * 3)
    output = func("result", (x, y), sum(own[x + dx, y + dy] for dx, dy in taps))
    if gpu:
        own.compute_at(in_tiles(output, 8, 4), block).store_in(memory).gpu_threads(x, y)
    return output


@case([64, 16], {"one_thread": [[]], "one_row": [[x]]}, owed=TOLD, words=("result",))
def private_array_that_few_threads_fill(threads, gpu):
    own = func("own", x, noise("int32", [80])[x] * 3)
    output = func("result", (x, y), own[x] + y)
    if gpu:
        own.compute_at(in_tiles(output, 8, 4), block).store_in(Memory.Register)
        for each in threads:
            own.gpu_threads(each)
    return output


@case([64, 16], owed=TOLD, words=("result",))
def private_array_read_transposed(gpu):
    own = func("own", (x, y), noise("int32", [64, 64])[x, y] * 3)
    output = func("result", (x, y), own[y, x])
    if gpu:
        own.compute_at(in_tiles(output, 8, 8), block).store_in(Memory.Register).gpu_threads(x, y)
    return output


@case(
    [70, 21],
    {
        "one_each": [1, 1, Tail.ShiftInwards],
        "tiles": [4, 2, Tail.ShiftInwards],
        "guarded": [2, 3, Tail.GuardWithIf],
    },
)
def accumulators_in_registers(width, height, tail, gpu):
    """A matrix product, in which each thread reads only what it wrote."""
    left, right = noise("int32", [32, 40], name="left"), noise("int32", [100, 32], name="right")
    r = hl.RDom([(0, 32)])
    product = func("product", (x, y), 0)
    product[x, y] += left[r.x, y] * right[x, r.x]
    output = func("result", (x, y), product[x, y])
    if gpu:
        output.tile(x, y, block, block_y, x, y, 8 * width, 4 * height, tail)
        output.gpu_blocks(block, block_y)
        product.compute_at(output, block).store_in(Memory.Register)
        product.bound_extent(x, 8 * width).bound_extent(y, 4 * height)
        for stage in (output, product, product.update()):
            stage.tile(x, y, thread, thread_y, lane, c, width, height)
            stage.unroll(lane).gpu_threads(thread, thread_y)
        product.update().reorder(lane, c, thread, thread_y, r.x)
    return output
