"""Layouts against the real headers, and symbols against the export lists."""

import os
import re

import pytest
from harness import BUILD, LIBRARY, ROOT, run


def listed(*names):
    return {line for name in names for line in (ROOT / f"exports/{name}.txt").read_text().split()}


def defined(*arguments):
    lines = run("nm", "--defined-only", "--extern-only", *arguments).stdout.splitlines()
    return {line.split()[2] for line in lines if len(line.split()) == 3} - {"HALIDE_ZE_PRIVATE"}


def test_halides_layouts():
    result = run(*"cargo test --locked -p halide-ze --lib abi:: -- --ignored".split(), cwd=ROOT)
    assert "1 passed" in result.stdout


def test_level_zeros_layouts(tmp_path):
    headers = os.environ.get("LEVEL_ZERO_HEADERS", "/usr/include")
    header = open(f"{headers}/level_zero/ze_api.h").read()
    minor = re.search(r"ZE_API_VERSION_CURRENT = ZE_MAKE_VERSION\( 1, (\d+) \)", header)[1]
    source = run(
        "cargo", "run", "--locked", "-p", "ze-sys", "--example", "layout", minor, cwd=ROOT
    ).stdout
    assert source.count("_Static_assert") > 400
    (tmp_path / "layout.c").write_text(source)
    run("cc", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "-I", headers, tmp_path / "layout.c")


def test_the_shared_library_exports_the_lists():
    front = {f"{name}@@HALIDE_ZE_PRIVATE" for name in listed("opencl")}
    assert len(front) == 47
    assert defined("-D", LIBRARY) == listed("generic", "backend", "api") | front
    dynamic = run("readelf", "-d", LIBRARY).stdout
    assert "soname: [libhalide_ze.so.0]" in dynamic and "NODELETE" in dynamic
    assert "OpenCL" not in dynamic and "ze_loader" not in dynamic


@pytest.mark.parametrize(
    "archive, lists",
    [("halide_ze", ["generic", "backend", "api"]), ("halide_ze_backend", ["backend", "api"])],
)
def test_an_archive_defines_its_lists(archive, lists):
    assert defined(BUILD / f"lib/lib{archive}.a") == listed(*lists)


def test_the_lists_hold_the_header_and_all_of_halides_back_end():
    header = (ROOT / "include/halide_ze.h").read_text()
    assert set(re.findall(r"\b(halide_ze_\w+)\(", header)) == listed("api")
    stock = {
        name for name in defined(BUILD / "libruntime_opencl.a") if name.startswith("halide_opencl_")
    }
    # Neither of these two touches a buffer.
    assert stock - listed("backend") == {"halide_opencl_get_symbol", "halide_opencl_cleanup"}


def test_halides_functions_are_weak_imports():
    undefined = run("nm", "-D", "--undefined-only", LIBRARY).stdout
    assert {kind for kind, _ in re.findall(r"(\w) (\w*halide_\w+)", undefined)} == {"w"}
