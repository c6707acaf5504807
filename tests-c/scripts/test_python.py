"""The Python package, from a wheel that is installed outside the checkout.

Halide chooses its OpenCL once in a process, so each test starts its own.
"""

import json
import os
import re
import site
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest
from harness import (
    BUILD,
    COMMAND,
    EXECUTING_STACKS,
    NO_DRIVER,
    PRELOAD,
    PROGRAMS,
    ROOT,
    check_workload,
    posing,
    run,
    stats,
)

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
NO_DEVICE = {"ZE_ENABLE_ALT_DRIVERS": "/nonexistent.so"}

PRELUDE = """
import ctypes, dataclasses, json, os, pickle, sys

def squares():
    import halide as hl
    x, xi, f = hl.Var("x"), hl.Var("xi"), hl.Func("squares")
    f[x] = x * x
    return f.gpu_tile(x, xi, 8)

def jit(f=None):
    import halide as hl
    result = (f or squares()).realize([64], hl.Target("host-opencl"))
    result.copy_to_host()
    assert [result[i] for i in range(64)] == [i * i for i in range(64)]

def generated():
    import array, squares_module
    result = array.array("i", [0] * 64)
    squares_module.squares_module(result)
    assert list(result) == [i * i for i in range(64)]

def failure(kind, action):
    try:
        action()
    except kind as error:
        return str(error)
    raise AssertionError("it did not raise")
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    # With the main build's cargo folder, no Rust is compiled again.
    settings = [
        f"--config-settings=cmake.define.HALIDE_ZE_CARGO_DIR={BUILD / 'cargo'}",
        f"--config-settings=cmake.build-type={os.environ['BUILD_TYPE']}",
    ]
    run(*PIP, "wheel", "--no-deps", "--no-build-isolation", *settings, "-w", folder, ROOT)
    [file] = folder.glob("*.whl")
    return file


@pytest.fixture(scope="module")
def manylinux(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("manylinux")
    tools = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    run(sys.executable, "-m", "auditwheel", "repair", "--wheel-dir", folder, wheel, **tools)
    [file] = folder.glob("*.whl")
    return file


@pytest.fixture(scope="module")
def venv(manylinux, tmp_path_factory):
    """The wheel in an environment of its own, which borrows Halide from this one."""
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    run(*PIP, "--python", folder / "bin/python", "install", "--no-index", manylinux)
    [packages] = folder.glob("lib/python*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    return folder


@pytest.fixture
def python(venv, tmp_path):
    def run_script(script, **changes):
        (tmp_path / "script.py").write_text(PRELUDE + script)
        return run(venv / "bin/python", "script.py", cwd=tmp_path, **changes)

    return run_script


@pytest.fixture(scope="module")
def extensions(tmp_path_factory):
    """Folders with an extension that Halide has generated, by the visibility of its runtime."""
    folder = tmp_path_factory.mktemp("extensions")
    script = """
import halide as hl
files = {hl.OutputFileType.static_library: "squares.a", hl.OutputFileType.python_extension: "squares.cpp"}
squares().compile_to(files, [], "squares_module", hl.Target("host-opencl"))
"""
    run(sys.executable, "-c", PRELUDE + script, cwd=folder)
    headers = [sysconfig.get_path("include"), os.environ["HALIDE_INCLUDE_DIRS"].split(":")[0]]
    run("c++", "-c", "-fPIC", *(f"-I{path}" for path in headers), "squares.cpp", cwd=folder)
    options = {"visible": [], "hidden": ["-Wl,--exclude-libs,ALL"]}
    for name, flags in options.items():
        (folder / name).mkdir()
        output = f"{name}/squares_module.so"
        run("c++", "-shared", "squares.o", "squares.a", *flags, "-o", output, cwd=folder)
    return {name: {"PYTHONPATH": folder / name} for name in options}


def test_the_wheel_holds_one_library_and_the_notices(wheel):
    version = run(COMMAND, "--version").stdout.split()[-1]
    assert wheel.name == f"halide_ze-{version}-py3-none-linux_x86_64.whl"
    names = zipfile.ZipFile(wheel).namelist()
    assert sorted(name for name in names if re.match("halide_ze/.+/.", name)) == [
        "halide_ze/bin/halide-ze",
        "halide_ze/lib/libhalide_ze.so",
        "halide_ze/lib/libhalide_ze_bridge.so",
    ]
    assert f"halide_ze-{version}.dist-info/licenses/THIRD-PARTY-NOTICES.txt" in names


def test_the_manylinux_wheel_needs_no_library_added(wheel, manylinux):
    assert re.search(r"-py3-none-manylinux_2_\d+_x86_64.whl$", manylinux.name)

    def files(path):
        return {name for name in zipfile.ZipFile(path).namelist() if not name.endswith("/")}

    assert files(manylinux) == files(wheel)


def test_type_checkers_see_the_types(venv, tmp_path):
    (tmp_path / "user.py").write_text(
        "import halide_ze\n"
        "launches: int = halide_ze.stats().launches\n"
        "name: int = halide_ze.devices()[0].name\n"
    )
    mypy = [sys.executable, "-m", "mypy", "--python-executable", venv / "bin/python"]
    output = run(*mypy, "user.py", cwd=tmp_path, status=1).stdout
    assert re.findall(r"user.py:(\d+): error.*\[(.+)\]", output) == [("3", "assignment")]


@pytest.mark.parametrize("stack", EXECUTING_STACKS)
def test_the_documented_examples(venv, stack, tmp_path):
    pages = (ROOT / "docs/python.md").read_text() + (ROOT / "README.md").read_text()
    examples = re.findall(r"^```python\n(.*?)^```", pages, re.MULTILINE | re.DOTALL)
    changes = NO_DRIVER | EXECUTING_STACKS[stack]
    results = [run(venv / "bin/python", "-c", text, cwd=tmp_path, **changes) for text in examples]
    assert all(stats(result)["launches"] > 0 for result in results)
    assert results[0].stdout.startswith("1118 from ") and "gradient" in results[0].stdout
    assert json.loads((tmp_path / "trace.json").read_text())["traceEvents"]


@pytest.mark.parametrize(
    "before",
    [
        "",
        "import halide; squares().compile_jit(halide.Target('host-opencl'))",
        "import halide; ctypes.CDLL('libOpenCL.so.1')",
        "import halide; halide_ze.devices()",
    ],
)
def test_activate_takes_the_jit(python, before):
    python(f"""
import halide_ze
assert not halide_ze.is_active()
{before}
halide_ze.activate()
halide_ze.activate()
jit()
assert halide_ze.is_active() and halide_ze.stats().launches == 1
""")


@pytest.mark.parametrize("visibility", ["visible", "hidden"])
@pytest.mark.parametrize("before", ["", "import squares_module; ctypes.CDLL('libOpenCL.so.1')"])
def test_activate_takes_generated_extensions(python, extensions, visibility, before):
    script = f"""
import halide_ze
{before}
halide_ze.activate()
generated()
assert halide_ze.stats().launches == 1
"""
    python(script, **extensions[visibility])


@pytest.mark.parametrize(
    "before, cause",
    [
        ("jit()", "Halide's JIT has used the GPU"),
        ("halide_ze.devices(); jit()", "Halide's JIT has used the GPU"),
        ("generated()", "squares_module.so has used the GPU"),
        ("ctypes.CDLL('libOpenCL.so.1', os.RTLD_GLOBAL)", "libOpenCL.so.1 is loaded with global"),
    ],
)
def test_activate_says_why_it_would_lose(python, extensions, before, cause):
    script = f"""
import halide_ze
{before}
for action in [halide_ze.activate, halide_ze.activate, halide_ze.profile().__enter__]:
    print(failure(halide_ze.ActivationError, action))
assert halide_ze.stats().launches == 0
"""
    lines = python(script, **extensions["hidden"]).stdout.splitlines()
    assert len(lines) == 3 and all(cause in line and "halide-ze run" in line for line in lines)


# OpenCV opens OpenCL in the first way. A library that is linked to it may be imported in the second.
OPENS = 'void *dlopen(const char *, int); static void *opencl; void use(void) { opencl = dlopen("libOpenCL.so", 0x101); }'
LINKS = "int clFlush(void *); void use(void) { clFlush(0); }"


@pytest.mark.parametrize(
    "source, mode", [(OPENS, "RTLD_LOCAL"), (LINKS, "RTLD_GLOBAL")], ids=["opens", "links"]
)
def test_activate_names_the_package_that_loaded_opencl(python, tmp_path, source, mode):
    (tmp_path / "vision").mkdir()
    (tmp_path / "vision/core.c").write_text(source)
    run(
        "cc",
        "-shared",
        "-fPIC",
        "-Wl,--as-needed",
        "core.c",
        "-lOpenCL",
        "-o",
        "core.so",
        cwd=tmp_path / "vision",
    )
    (tmp_path / "vision/__init__.py").write_text(
        f"import ctypes, os; ctypes.CDLL(__path__[0] + '/core.so', os.{mode}).use()"
    )
    script = "import halide, halide_ze, vision; print(failure(halide_ze.ActivationError, halide_ze.activate))"
    message = python(script).stdout
    assert f"by {tmp_path}/vision/core.so" in message and "before `import vision`" in message
    cured = python("import halide_ze; halide_ze.activate(); import vision; jit()")
    assert stats(cured)["launches"] == 1


def test_under_a_preload_the_module_uses_that_copy(python):
    script = """
ctypes.CDLL('libOpenCL.so.1', os.RTLD_GLOBAL)
jit()
import halide_ze
halide_ze.activate()
assert halide_ze.stats().launches == 1
"""
    python(script, **PRELOAD)


def test_devices_and_stats(python):
    script = """
import halide_ze
devices, stats = halide_ze.devices(), halide_ze.stats()
assert pickle.loads(pickle.dumps((devices, stats))) == (devices, stats)
assert halide_ze.has_gpu()
print(json.dumps([halide_ze.__version__, list(map(dataclasses.asdict, devices)), dataclasses.asdict(stats)]))
"""
    pose = posing("integrated+pci=1912,discrete+mib=64")
    result = python(script, **pose)
    version, devices, counters = json.loads(result.stdout)
    assert version == run(COMMAND, "--version").stdout.split()[-1]
    assert counters == stats(result)
    assert [(d["index"], d["kind"], d["integrated"], d["fallback"]) for d in devices] == [
        (0, "gpu", False, False),
        (1, "gpu", True, False),
    ]
    assert (devices[0]["memory_bytes"], devices[1]["device_id"]) == (64 << 20, 0x1912)
    assert devices[0]["api_version"][0] == 1
    assert devices[0]["name"] in run(COMMAND, "devices", **pose).stdout


def test_a_cpu_is_a_device_but_no_gpu(python):
    script = """
import halide_ze
[device] = halide_ze.devices()
assert (device.kind, device.fallback, halide_ze.has_gpu()) == ("cpu", True, False)
"""
    assert "halide_ze: warning: " in python(script, **NO_DRIVER).stderr


def test_no_driver_is_an_exception_with_the_cure(python):
    script = """
import halide_ze
halide_ze.activate()
assert not halide_ze.has_gpu()
print(failure(halide_ze.Error, halide_ze.devices))
"""
    result = python(script, **NO_DEVICE, HL_ZE_STATS=0)
    assert "install" in result.stdout and result.stderr == ""


def test_an_error_has_its_cause_and_leaves_the_log_alone(python):
    script = """
import halide_ze
library, heard = ctypes.CDLL("libhalide_ze.so.0"), []
kind = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_char_p)
callback = kind(lambda data, level, text: heard.append(text))
library.halide_ze_set_log_callback(callback, None)
try:
    halide_ze.devices()
except halide_ze.Error as error:
    copy = pickle.loads(pickle.dumps(error))
assert copy.cause is halide_ze.Cause.NO_DRIVER and str(copy).startswith("no Level Zero driver")
library.halide_ze_get_stats(None)
library.halide_ze_set_log_callback(None, None)
assert heard == [b"halide_ze_get_stats: the result pointer is null"]
print(json.dumps({cause.name: str(cause.value) for cause in halide_ze.Cause}))
"""
    header = (ROOT / "include/halide_ze.h").read_text()
    causes = dict(re.findall(r"HALIDE_ZE_CAUSE_(\w+) = (\d+)", header))
    assert json.loads(python(script, **NO_DEVICE).stdout) == causes


def test_profile(python, tmp_path):
    result = python("""
import halide_ze
halide_ze.activate()
f = squares()
jit(f)
with halide_ze.profile() as p:
    jit(f)
    jit(f)
    assert "ended" in failure(halide_ze.Error, lambda: p.kernels)
    assert "already" in failure(halide_ze.Error, halide_ze.profile().__enter__)
jit(f)

[kernel] = p.kernels
assert (kernel.stage, kernel.calls, kernel.grid, kernel.group) == ("squares", 2, [8, 1, 1], [8, 1, 1])
assert [(copy.calls, copy.bytes) for copy in p.copies] == [(2, 512)]
assert "wait" in [activity.name for activity in p.host]
assert all(advice.text in " ".join(str(p).split()) for advice in p.advice)
assert (p.stats.launches, halide_ze.stats().launches) == (2, 4) and p.seconds > 0
print(p)
p.save('a "trace" %p.json')
failure(FileNotFoundError, lambda: p.save("no/such/folder.json"))

def block_that_raises():
    with p:
        jit(f)
        raise KeyError
failure(KeyError, block_that_raises)
assert p.stats.launches == 1

with halide_ze.profile() as idle:
    pass
assert idle.kernels == []
""")
    assert result.stdout == run(COMMAND, "profile", tmp_path / 'a "trace" %p.json').stdout


def test_fork(python, extensions):
    script = """
import multiprocessing
import halide as hl
import halide_ze

def work():
    halide_ze.activate()
    generated()
    return halide_ze.stats().launches

def messages():
    own = [halide_ze.activate, halide_ze.devices, halide_ze.profile().__enter__]
    return [failure(halide_ze.ForkError, action) for action in own] + [failure(hl.HalideError, jit)]

def in_child(method, action):
    with multiprocessing.get_context(method).Pool(1) as pool:
        return pool.apply_async(action).get(timeout=600)

if __name__ == "__main__":
    halide_ze.activate()
    assert in_child("fork", work) == 1
    jit()
    assert all("spawn" in message for message in in_child("fork", messages))
    failure(RuntimeError, lambda: in_child("fork", generated))
    assert in_child("spawn", work) == 1
    jit()
"""
    assert "spawn" in python(script, **extensions["hidden"]).stderr


def test_tuning_reaches_a_pipeline_that_is_being_replayed(python):
    script = """
import halide_ze
halide_ze.activate()
f = squares()
jit(f)
jit(f)
assert halide_ze.stats().tuned_launches == 0
with halide_ze.tuning():
    jit(f)
with halide_ze.profile() as p:
    jit(f)
assert halide_ze.stats().tuned_launches == 2 and p.kernels[0].form.endswith("-sized")
"""
    python(script, **posing("integrated"), HL_ZE_BRIDGE_FORMS="quick", HL_ZE_TUNE=None)


def test_a_child_forked_in_a_profile_leaves_it_alone(python, extensions):
    script = """
import halide_ze
with halide_ze.profile() as p:
    if os.fork() == 0:
        generated()
        sys.exit()
    assert os.wait()[1] == 0
    generated()
assert [kernel.calls for kernel in p.kernels] == [1]
"""
    python(script, **extensions["hidden"])


def test_listing_the_devices_counts_as_use_before_a_fork(python):
    python("""
import halide_ze
halide_ze.devices()
if os.fork() == 0:
    os._exit("spawn" not in failure(halide_ze.ForkError, halide_ze.devices))
assert os.wait()[1] == 0
""")


def test_the_command_preloads_the_wheels_library(venv):
    check_workload(run(venv / "bin/halide-ze", "run", PROGRAMS / "stock", **NO_DRIVER))
    module = [venv / "bin/python", "-m", "halide_ze"]
    preload = run(*module, "run", "printenv", "LD_PRELOAD").stdout
    assert Path(preload.strip()).is_relative_to(venv)


def test_the_command_leaves_no_trace_of_python(venv):
    report = ["sh", "-c", 'grep SigIgn /proc/$$/status; echo "$LC_CTYPE"; exit 7']
    c_locale = {"LANG": None, "LC_ALL": None, "LC_CTYPE": None}
    through_command = run(venv / "bin/halide-ze", "run", "--", *report, status=7, **c_locale)
    assert through_command.stdout == run(*report, status=7, **c_locale).stdout
