"""Every way to link the library, or to preload it."""

import sys

import pytest
from harness import OLD_HALIDES, PRELOAD, PROGRAMS, check_workload, run, stats

LINKED = "static_first static_last static_after_objects static_host_runtime static_debug_runtime "
LINKED += "shared_host_runtime shared_stock_runtime backend_counting"
UNMODIFIED = "stock stock_stripped stock_debug_runtime stock_visible stock_symbolic"


@pytest.mark.parametrize("program", LINKED.split() + [f"static_halide{v}" for v in OLD_HALIDES])
def test_linked(program):
    assert check_workload(run(program))["kernels_created"] == 20


@pytest.mark.parametrize("way", ["immediate", "batched"])
@pytest.mark.parametrize("program", UNMODIFIED.split() + [f"stock_halide{v}" for v in OLD_HALIDES])
def test_preloaded(program, way):
    check_workload(run(program, HL_ZE_SUBMIT=way, **PRELOAD))


def test_preloading_a_linked_program_changes_nothing():
    check_workload(run("static_last", **PRELOAD))


@pytest.mark.parametrize("plugins", ["visible visible", "hidden symbolic hidden", "visible hidden"])
def test_preloaded_plugins_come_and_go(plugins):
    files = [PROGRAMS / f"lib{name}.so" for name in plugins.split()]
    check_workload(run("plugin_host", *files, **PRELOAD), times=len(files))


def test_a_plugin_with_the_static_library_comes_and_goes():
    check_workload(run("plugin_host", *[PROGRAMS / "libplugin_static.so"] * 2), times=2)


def test_python_extension():
    script = "import extension; raise SystemExit(extension.run())"
    check_workload(run(sys.executable, "-c", script, PYTHONPATH=PROGRAMS, **PRELOAD))


def test_jit_from_cpp():
    result = run("jit", HL_JIT_TARGET="host-opencl", **PRELOAD)
    assert result.stdout == "0 wrong\n"
    assert (stats(result)["launches"], stats(result)["kernels_created"]) == (4, 2)


def test_jit_from_python():
    script = """
import halide as hl
x, xi, f = hl.Var(), hl.Var(), hl.Func()
f[x] = x * x
f.gpu_tile(x, xi, 8)
result = f.realize([64], hl.Target("host-opencl"))
result.copy_to_host()
assert [result[i] for i in range(64)] == [i * i for i in range(64)]
"""
    assert stats(run(sys.executable, "-c", script, **PRELOAD))["launches"] == 1


@pytest.mark.parametrize(
    "command", [["/bin/true"], ["sh", "-c", "echo a | cat"], ["clinfo", "--list"]]
)
def test_bystanders_notice_nothing(command):
    alone, preloaded = run(*command), run(*command, **PRELOAD)
    assert (preloaded.stdout, preloaded.stderr) == (alone.stdout, alone.stderr)


@pytest.mark.parametrize("program, changes", [("stock", PRELOAD), ("shared", {}), ("static", {})])
def test_a_programs_own_opencl_stays_its_own(program, changes):
    result = run(f"{program}_beside_opencl", **changes)
    check_workload(result)
    assert result.stdout.count("own OpenCL: Portable Computing Language") == 2


@pytest.mark.parametrize("program, changes", [("stock", PRELOAD), ("static", {})])
def test_an_own_opencl_context_is_told_what_to_use(program, changes):
    result = run(f"{program}_own_context", status=None, **changes)
    assert result.returncode != 0 and "halide_ze_stream_adopt" in result.stdout + result.stderr


def test_names_that_halide_never_calls_return_an_error():
    script = """
import ctypes
process, code = ctypes.CDLL(None), ctypes.c_int()
assert process.clFlush(None) == -59
assert process.clCreateContextFromType(None, 0, None, None, ctypes.byref(code)) == 0
assert code.value == -59
assert process.clRetainMemObject(ctypes.byref(code)) == -38
"""
    errors = run(sys.executable, "-c", script, **PRELOAD).stderr
    assert "clFlush" in errors and "halide_ze_wrap_pointer" in errors


@pytest.mark.parametrize("how", ["exit", "thread", "fork"])
@pytest.mark.parametrize("program, changes", [("process_static", {}), ("process_stock", PRELOAD)])
def test_exit_and_fork(program, changes, how, tmp_path):
    # With an empty cache, PoCL is still compiling the queued kernels at exit.
    cold = {"POCL_CACHE_DIR": tmp_path} if how != "fork" else {}
    result = run(program, how, **cold, **changes)
    assert stats(result)["launches"] == (96 if how == "fork" else 80)
    assert ("child of a fork" in result.stderr) == (how == "fork")
