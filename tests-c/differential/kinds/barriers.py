"""Barriers that lack a fence. A CPU device orders all memory anyway, so the text is checked.

The fence belongs on the first barrier after a store that is read, or a load that is overwritten.
"""

import halide as hl

from .cases import (
    Memory,
    Space,
    block,
    block_y,
    c,
    case,
    func,
    in_tiles,
    noise,
    parameter,
    thread,
    thread_y,
    x,
    y,
)

NONE, LOCAL, GLOBAL = Space.NONE, Space.LOCAL, Space.GLOBAL


def nested(inner_memory, outer_memory, gpu, channels=3):
    """Halide forgets the stores to `outer`, since `inner` is computed within its loops."""
    inner = func("inner", (x, y, c), noise("int32", [80, 32, 9])[x, y, c] * 3)
    outer = func("outer", (x, y, c), inner[x, y, c] + 1)
    r = hl.RDom([(0, channels)])
    output = func("result", (x, y), hl.sum(outer[x + 1, y, r.x] + outer[x, y + 1, r.x]))
    if gpu:
        in_tiles(output)
        outer.compute_at(output, block).store_in(outer_memory).gpu_threads(x, y)
        inner.compute_at(outer, c).store_in(inner_memory).gpu_threads(x, y)
    return output


@case([64, 16], fences=(NONE, LOCAL, NONE))
def shared_after_registers(gpu):
    return nested(Memory.Register, Memory.GPUShared, gpu)


@case([64, 16], fences=(NONE, GLOBAL, NONE))
def heap_after_registers(gpu):
    return nested(Memory.Register, Memory.Heap, gpu)


@case([64, 16], fences=(LOCAL, GLOBAL, NONE))
def heap_after_shared(gpu):
    return nested(Memory.GPUShared, Memory.Heap, gpu, parameter("channels"))


@case([64, 16], fences=(GLOBAL, LOCAL, NONE))
def shared_after_heap(gpu):
    return nested(Memory.Heap, Memory.GPUShared, gpu, parameter("channels"))


@case([64, 16], fences=(NONE, LOCAL))
def shared_after_an_accumulator(gpu):
    """The accumulator is computed in the loops of the stage that reads it, with no loop around."""
    doubled = func("doubled", (x, y), noise("int32", [80, 32])[x, y] * 2)
    tile = func("tile", (x, y), doubled[x, y] + 1)
    output = func("result", (x, y), tile[x + 1, y] + tile[x, y + 1])
    if gpu:
        in_tiles(output)
        tile.compute_at(output, block).gpu_threads(x, y)
        doubled.compute_at(tile, hl.Var.outermost()).store_in(Memory.Register).gpu_threads(x, y)
    return output


@case([64, 16], fences=(LOCAL, LOCAL))
def tile_overwritten_in_the_next_round(gpu):
    """Halide ends each round of a block's loop with a barrier that has no fence."""
    tile = func("tile", (x, y), noise("int32", [80, 32])[x, y] * 2)
    output = func("result", (x, y), tile[x + 1, y] + tile[x, y + 1])
    if gpu:
        output.tile(x, y, block, block_y, thread, y, 16, 16).split(y, y, thread_y, 4)
        output.gpu_blocks(block, block_y).gpu_threads(thread, thread_y)
        tile.compute_at(output, y).gpu_threads(x, y)
    return output


@case([64, 16], fences=(LOCAL, LOCAL))
def two_stages_that_were_right(gpu):
    pixels = noise("int32", [80, 32])
    first = func("first", (x, y), pixels[x, y] * 2)
    second = func("second", (x, y), first[x, y] + first[x + 1, y])
    output = func("result", (x, y), second[x, y] + second[x, y + 1])
    if gpu:
        in_tiles(output)
        for stage in (first, second):
            stage.compute_at(output, block).gpu_threads(x, y)
    return output
