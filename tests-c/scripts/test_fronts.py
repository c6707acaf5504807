"""What the C functions and the cl* functions answer, asked from Python under the preload."""

import os
import sys

import pytest
from harness import NO_DRIVER, PRELOAD, ROOT, posing, run, stats

PRELUDE = """
import ctypes
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
library = ctypes.CDLL(None)
"""

RUN_ON_THE_JIT = """
import halide as hl
x, xi, f = hl.Var(), hl.Var(), hl.Func()
f[x] = x
f.gpu_tile(x, xi, 8)
f.realize([64], hl.Target("host-opencl")).copy_to_host()
"""

MAKE_A_FRAME = """
dimension = (c_int * 4)(0, 64, 1, 0)
one_dimension_of_bytes = 1 << 32 | 1 << 16 | 8 << 8 | 1
frame = (c_uint64 * 7)(0, 0, 0, 0, one_dimension_of_bytes, ctypes.addressof(dimension), 0)
print(library.halide_ze_frame_malloc(None, frame))
"""

OPEN_A_CONTEXT = """
def create(function, *arguments):
    status = c_int(1)
    function.restype = c_void_p
    handle = c_void_p(function(*arguments, byref(status)))
    assert status.value == 0
    return handle

device = c_void_p()
assert library.clGetDeviceIDs(None, c_uint64(0xFFFFFFFF), 1, byref(device), None) == 0
context = create(library.clCreateContext, None, 1, byref(device), None, None)
queue = create(library.clCreateCommandQueue, context, device, c_uint64(0))
"""


def python(*parts, **changes):
    return run(sys.executable, "-c", "".join([PRELUDE, *parts]), **PRELOAD, **changes)


def warnings(result):
    return [line for line in result.stderr.splitlines() if "warning" in line]


@pytest.mark.parametrize(
    "changes, answer",
    [
        (posing("integrated"), True),
        (posing("discrete") | {"HL_GPU_DEVICE": 7}, False),
        (posing("discrete") | {"HL_GPU_DEVICE": "first"}, False),
        ({}, False),
        (NO_DRIVER, False),
        (NO_DRIVER | {"HL_ZE_FALLBACK": 0}, False),
    ],
)
def test_has_gpu_answers_in_silence(changes, answer):
    ask = """
library.halide_ze_has_gpu.restype = ctypes.c_bool
print(library.halide_ze_has_gpu())
"""
    result = python(ask, **changes, HL_ZE_STATS=0)
    assert (result.stdout, result.stderr) == (f"{answer}\n", "")


def test_a_preference_stays_readable_after_the_next_is_set():
    result = python("""
library.halide_opencl_get_build_options.restype = c_void_p
library.halide_opencl_set_build_options(b"-cl-opt-disable")
first = library.halide_opencl_get_build_options(None)
library.halide_opencl_set_build_options(b"-cl-mad-enable")
print(ctypes.string_at(first))
""")
    assert result.stdout == "b'-cl-opt-disable'\n"


def test_a_frame_under_the_jit_is_refused_with_the_reason():
    assert python(MAKE_A_FRAME).stdout == "0\n"
    result = python("import halide", MAKE_A_FRAME)
    assert result.stdout == "-42\n"
    assert "halide_ze_frame_malloc: Halide's JIT" in result.stderr
    assert "HalideZe::static" in result.stderr


def test_a_binding_under_the_jit_warns_once():
    bind = "assert library.halide_ze_bind_device(None, 0) == 0\n"
    result = python(bind, RUN_ON_THE_JIT, bind)
    [warning] = warnings(result)
    assert "JIT" in warning and "ignores bindings" in warning
    assert stats(result)["launches"] == 1


def test_the_dirty_flag_check_survives_host_memory_that_has_gone():
    launches = """
import halide as hl, mmap, numpy as np
x, xi, v, k = hl.Var(), hl.Var(), hl.ImageParam(hl.Int(32), 1, "v"), hl.Func("k")
k[x] = v[x]
k.gpu_tile(x, xi, 8)

def launch_after(change):
    host, target = mmap.mmap(-1, 4096), hl.Target("host-opencl")
    address = ctypes.addressof(c_int.from_buffer(host))
    frame = hl.Buffer(np.frombuffer((c_int * 1024).from_address(address), "int32"))
    frame.set_host_dirty()
    frame.copy_to_device(target)
    change(host)
    v.set(frame)
    k.realize([64], target)

for change in (len, mmap.mmap.close, lambda host: host.write(b"1")):
    launch_after(change)
"""
    result = python(launches, HL_ZE_CHECK=1)
    [warning] = warnings(result)
    assert "v, which stage k reads, has changed on the host" in warning
    assert stats(result)["launches"] == 3


def test_a_launch_fails_with_the_opencl_code_of_its_cause():
    launches = """
source = c_char_p(b"__kernel void k(__global int *v, __local int16 *shared) { v[0] = 1; }")
program = create(library.clCreateProgramWithSource, context, 1, byref(source), None)
assert library.clBuildProgram(program, 1, byref(device), b"", None, None) == 0
memory = create(library.clCreateBuffer, context, c_uint64(1), c_size_t(4), None)

def launch(groups, items, local_bytes=1):
    kernel = create(library.clCreateKernel, program, b"k")
    assert library.clSetKernelArg(kernel, 0, c_size_t(8), byref(memory)) == 0
    assert library.clSetKernelArg(kernel, 1, c_size_t(local_bytes), None) == 0
    sizes = c_size_t * 3
    grid = sizes(groups * items, 1, 1), sizes(items, 1, 1)
    print(library.clEnqueueNDRangeKernel(queue, kernel, 3, None, *grid, 0, None, None))

launch(1, 64)
launch(-1, 64)
launch(1, 2048)
launch(1 << 40, 1)
launch(1, 1, local_bytes=1 << 20)
"""
    # Without repairs, a group that is too large is not folded to fit.
    result = python(OPEN_A_CONTEXT, launches, HL_ZE_REPAIR=0, **posing("integrated"))
    invalid_work_group_size, invalid_global_work_size, out_of_resources = -54, -63, -5
    expected = [0, 0, invalid_work_group_size, invalid_global_work_size, out_of_resources]
    assert [int(code) for code in result.stdout.split()] == expected
    assert stats(result)["launches"] == 1


def test_the_cpp_header_compiles_with_the_oldest_halide_and_no_exceptions(tmp_path):
    (tmp_path / "user.cpp").write_text("""
#include <halide_ze.hpp>
auto use(float *pointer) {
    halide_ze::use_allocator();
    auto frame = halide_ze::make_frame<float>({4, 4});
    halide_ze::upload(frame).wait();
    return halide_ze::download(halide_ze::wrap(pointer, frame)).get();
}
""")
    folders = os.environ["HALIDE_INCLUDE_DIRS"].split(":")
    flags = "-std=c++17 -fno-exceptions -fsyntax-only -Wall -Wextra -Werror".split()
    run("c++", *flags, "-I", ROOT / "include", "-isystem", folders[-1], tmp_path / "user.cpp")
