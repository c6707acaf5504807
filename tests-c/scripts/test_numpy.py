"""numpy arrays from halide_ze.empty, through the JIT and through a generated extension."""

import os
import sys
import sysconfig

import pytest
from harness import EXECUTING_STACKS, lay_out_python_package, posing, run, stats

PRELUDE = """
import gc, halide as hl, numpy as np, halide_ze

TARGET = hl.Target("host-opencl")
source = hl.ImageParam(hl.UInt(8), 2, "source")
x, y, xi, yi = hl.vars("x y xi yi")
doubled, result = hl.Func("doubled"), hl.Func("result")
doubled[x, y] = source[x, y] * 2
result[x, y] = doubled[x, y] + 1
for stage in [doubled.compute_root(), result]:
    stage.gpu_tile(x, y, xi, yi, 16, 8, hl.TailStrategy.GuardWithIf)

def jit(given, made):
    source.set(given)
    result.realize(made, TARGET)

def extension(given, made):
    import generated
    generated.generated(given, made)

def noise(array, seed=0):
    array[...] = np.random.default_rng(seed).integers(256, size=array.shape)
    return array.copy()

def moved():
    counters = halide_ze.stats()
    return counters.bytes_to_device, counters.bytes_to_host

def frames(pipeline, pixels, answer, count=3):
    given, made = halide_ze.buffer(pixels), halide_ze.buffer(answer)
    made.set_host_dirty(False)
    for frame in range(count):
        expected = noise(pixels, frame) * 2 + 1
        given.set_host_dirty()
        pipeline(given, made)
        # As with separate memories, the input is the program's again at once.
        pixels[...] = 0
        made.copy_to_host()
        assert np.array_equal(answer, expected)
"""
INTEGRATED = posing("integrated") | {"HL_ZE_BRIDGE_STRICT": 1}


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    """A folder with the package and an extension of the pipeline."""
    folder = tmp_path_factory.mktemp("packages")
    lay_out_python_package(folder)
    script = """
files = {hl.OutputFileType.static_library: "generated.a", hl.OutputFileType.python_extension: "generated.cpp"}
result.compile_to(files, [source], "generated", TARGET)
"""
    run(sys.executable, "-c", PRELUDE + script, cwd=folder)
    headers = [sysconfig.get_path("include"), os.environ["HALIDE_INCLUDE_DIRS"].split(":")[0]]
    flags = ["-shared", "-fPIC", "-Wl,--exclude-libs,ALL", *(f"-I{path}" for path in headers)]
    run("c++", *flags, "generated.cpp", "generated.a", "-o", "generated.so", cwd=folder)
    return folder


@pytest.fixture
def python(packages):
    def run_script(script, **changes):
        result = run(sys.executable, "-c", PRELUDE + script, cwd=packages, **changes)
        assert "violation" not in result.stderr and "Exception" not in result.stderr
        return result

    return run_script


@pytest.mark.parametrize("stack", EXECUTING_STACKS)
def test_a_loop_moves_no_byte_on_an_integrated_gpu(python, stack):
    script = """
for pipeline in [jit, extension]:
    for shape in [(240, 320), (211, 333)]:
        frames(pipeline, halide_ze.empty(shape, np.uint8), halide_ze.empty(shape, np.uint8))
assert moved() == (0, 0)
"""
    assert stats(python(script, **INTEGRATED, **EXECUTING_STACKS[stack]))["launches"] == 24


def test_slices_and_other_arrays(python):
    script = """
for pipeline in [jit, extension]:
    pixels, answer = halide_ze.empty((2, 300, 512), np.uint8), halide_ze.empty((300, 512), np.uint8)
    before = moved()
    for rows, columns in [np.s_[10:200, 64:256], np.s_[10:200, 3:250]]:
        around = noise(answer)
        frames(pipeline, pixels[1, rows, columns], answer[rows, columns])
        around[rows, columns] = answer[rows, columns]
        assert np.array_equal(answer, around)
        source.reset()
        # An output whose rows share cache lines with other bytes moves to the device once, and is downloaded.
        size = 0 if columns.start == 64 else answer[rows, columns].size
        assert np.subtract(moved(), before).tolist() == [size, 3 * size]
    before = moved()
    frames(pipeline, np.empty((200, 300), np.uint8), np.empty((200, 300), np.uint8), 1)
    assert np.subtract(moved(), before).tolist() == [200 * 300] * 2
"""
    python(script, **INTEGRATED)


def test_buffers_over_the_same_bytes_are_separate_memories(python):
    python(
        """
pixels = halide_ze.empty((256, 256), np.uint8)
expected = noise(pixels) * 2 + 1
given, made = halide_ze.buffer(pixels), halide_ze.buffer(pixels)
jit(given, made)
jit(given, made)
made.copy_to_host()
assert np.array_equal(pixels, expected)

# A plain hl.Buffer cannot upload bytes that a kernel has overwritten in place.
answer, other = halide_ze.empty((256, 256), np.uint8), hl.Buffer(hl.UInt(8), [256, 256])
made = halide_ze.buffer(answer)
jit(given, made)
try:
    jit(hl.Buffer(answer), other)
except hl.HalideError:
    print(halide_ze._library.last_error())
""",
        **INTEGRATED,
    ).stdout.index("overlaps another buffer")


def test_a_discrete_gpu_gets_pinned_transfers(python, tmp_path):
    script = """
frames(jit, halide_ze.empty((1024, 1024), np.uint8), halide_ze.empty((1024, 1024), np.uint8))
assert moved() == (3 << 20, 3 << 20)
"""
    python(script, HL_ZE_TRACE=tmp_path / "trace.json", **posing("discrete"))
    trace = (tmp_path / "trace.json").read_text()
    assert (trace.count('"pinned":true'), trace.count('"pinned":false')) == (6, 0)


def test_the_memory_lives_as_long_as_any_view_and_no_longer(python):
    script = """
halide_ze.activate()
pixels = halide_ze.empty((1024, 1024), np.uint8)
expected = noise(pixels)[512:] * 2 + 1
given, made = halide_ze.buffer(pixels[512:]), halide_ze.buffer(halide_ze.empty((512, 1024), np.uint8))
del pixels
for _ in range(20):
    halide_ze.empty((1024, 1024), np.uint8).fill(0)
jit(given, made)
made.copy_to_host()
answer = np.from_dlpack(np.asarray(made)[1:])
source.reset()
del given, made
halide_ze.empty((512, 1024), np.uint8).fill(0)
assert np.array_equal(answer, expected[1:])
assert halide_ze.stats().peak_allocated_bytes < 8 << 20
"""
    assert stats(python(script, **INTEGRATED))["launches"] == 2


def test_empty_is_like_numpys_also_with_no_device(python):
    script = """
for arguments in [(5,), ((), "i2"), ((0, 3), bool), ([300, 400, 3], np.float16), (np.int64(7), "2u1")]:
    ours, numpys = halide_ze.empty(*arguments), np.empty(*arguments)
    assert (type(ours), ours.shape, ours.dtype) == (np.ndarray, numpys.shape, numpys.dtype)
    assert ours.flags.c_contiguous and ours.flags.writeable and ours.flags.aligned
refusals = [
    (ValueError, halide_ze.empty, -1),
    (TypeError, halide_ze.empty, 3, object),
    (MemoryError, halide_ze.empty, 1 << 60, np.uint8),
    (ValueError, halide_ze.buffer, np.empty(8)[::-1]),
    (ValueError, halide_ze.buffer, np.empty(0)),
]
for kind, function, *arguments in refusals:
    try:
        function(*arguments)
    except kind:
        continue
    raise AssertionError(arguments)
assert isinstance(halide_ze.buffer(halide_ze.empty(4), "named"), hl.Buffer)
"""
    assert python(script, ZE_ENABLE_ALT_DRIVERS="/nonexistent.so", HL_ZE_STATS=0).stderr == ""
