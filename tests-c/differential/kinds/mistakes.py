"""The application's own mistakes, which HL_ZE_CHECK must name."""

import halide as hl
import jit
import numpy as np

from .cases import (
    Memory,
    Owed,
    Refilled,
    block,
    case,
    func,
    in_lanes,
    in_rows,
    noise,
    parameter,
    result,
    thread,
    x,
)

CAUGHT = Owed.CHECKED_ERROR


def broken_promise(index, last, at=x):
    """Indices that Halide believes to lie from 0 to `last`. All do but the 38th, which is `index`."""
    indices = np.zeros(64, "int32")
    indices[37] = index
    return hl.unsafe_promise_clamped(jit.buffer(indices, "indices")[at], 0, last)


@case([64], {"just_past": [64], "before": [-1], "far": [1 << 28]}, owed=CAUGHT, words=("result",))
def store_outside_the_output(index, gpu):
    output, r = result(x, gpu), hl.RDom([(0, 64)])
    output[broken_promise(index, 63, r.x)] = 7
    output.update().gpu_single_thread()
    return output


@case([64], owed=CAUGHT, words=("result", "4321"))
def atomic_outside_the_output(gpu):
    output, r = result(x, gpu), hl.RDom([(0, 64)])
    output[broken_promise(4321, 63, r.x)] += r.x
    output.update().atomic().gpu_tile(r.x, hl.RVar("outer"), hl.RVar("inner"), 16)
    return output


@case([64], {"scalar": [1], "vector": [4]}, owed=CAUGHT, words=("result", "pixels"))
def load_past_an_input(lanes, gpu):
    """The pixel is just outside, so an allocation that is rounded up would hold it."""
    return result(noise("int32", [99])[broken_promise(99, 98)], gpu, lanes)


@case([64], {"just_past": [48], "before": [-3]}, owed=CAUGHT, words=("result", "table"))
def load_outside_shared_memory(index, gpu):
    table = func("table", x, x * 3)
    output = result(table[broken_promise(index, 47)] + x, gpu)
    table.compute_at(output, block).gpu_threads(x)
    return output


@case([64], {"scalars": [1], "vectors": [4]}, owed=CAUGHT, words=("result", "table", "4321"))
def load_outside_private_memory(lanes, gpu):
    table = func("table", x, x * 3)
    output = result(table[broken_promise(4321, 7)] + x, gpu)
    in_lanes(table.compute_at(output, thread).bound(x, 0, 8), lanes)
    return output


@case([64], owed=CAUGHT, words=("result", "table", "4321"))
def load_outside_a_texture(gpu):
    table = func("table", x, x * 3)
    in_rows(table.compute_root().store_in(Memory.GPUTexture))
    return result(table[broken_promise(4321, 47)] + x, gpu)


def by_numpy(frame):
    np.asarray(frame)[37] += 1


def by_a_pipeline_for_the_cpu(frame):
    func("fill", x, x + 100).realize(frame, hl.Target(jit.HOST))


REFILLS = {"numpy": [by_numpy], "cpu_pipeline": [by_a_pipeline_for_the_cpu]}


@case([64], REFILLS, owed=Owed.CHECKED_MESSAGE, words=("set_host_dirty",), features=("jit",))
def input_refilled_with_no_dirty_flag(refill, gpu):
    frame = noise("int32", [64])
    return Refilled(result(frame[x] * 2, gpu), lambda: refill(frame))


@case([64], REFILLS, features=("jit",))
def input_refilled_rightly(refill, gpu):
    frame = noise("int32", [64])
    return Refilled(result(frame[x] * 2, gpu), lambda: (refill(frame), frame.set_host_dirty()))


@case([64])
def stage_that_is_skipped_rightly(gpu):
    """Its buffer has no host memory, and is an argument though nothing has written it."""
    used, skipped = func("used", x, x * 2), func("skipped", x, x * 3)
    if gpu:
        for stage in (used, skipped):
            in_rows(stage.compute_root())
    return result(hl.select(parameter("choice") > 0, used[x], skipped[x]), gpu)
