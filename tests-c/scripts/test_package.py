"""Projects outside the checkout, from the packages and from source."""

import os
import re
import shlex
import shutil
import subprocess

import pytest
from harness import (
    BUILD,
    EXECUTING_STACKS,
    NO_DRIVER,
    PROGRAMS,
    ROOT,
    check_workload,
    exports,
    run,
    stats,
)
from PIL import Image

PIPELINES = BUILD / "tests-c/libworkload19.a"
MAIN = ROOT / "tests-c/consumer/main.c"
NOTICES = "share/doc/halide-ze"


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def prefix(packages, tmp_path_factory):
    """The archive, unpacked somewhere that it was not built for."""
    folder = tmp_path_factory.mktemp("moved")
    [archive] = packages.glob("*.tar.gz")
    run("tar", "-xf", archive, "--strip-components=1", "-C", folder)
    return folder


def consume(folder, *options):
    shutil.copytree(ROOT / "tests-c/consumer", folder / "source")
    run(
        "cmake",
        "-S",
        folder / "source",
        "-B",
        folder / "build",
        f"-DPIPELINES={PIPELINES}",
        *options,
    )
    run("cmake", "--build", folder / "build")
    for kind in ["static", "shared", "backend"]:
        # With no driver, each has to find the bridge by itself.
        check_workload(run(folder / "build" / kind, **NO_DRIVER))
    check_workload(run(folder / "build/sharer", **NO_DRIVER))
    for plugin in [folder / "build/libplugin.so", folder / "build/libscripted.so"]:
        assert not any(name.startswith("halide_") for name in exports(plugin))
        check_workload(run("plugin_host", plugin))


def check_installed(program):
    """It has no path of the machine that built it, and finds the bridge in its own tree."""
    dynamic_section = run("readelf", "--dynamic", program).stdout
    assert re.findall(r"\((?:RUN|R)PATH\).*\[(.+)\]", dynamic_section) in ([], ["$ORIGIN/../lib"])
    check_workload(run(program, **NO_DRIVER))


def test_cmake_package(prefix, tmp_path):
    spaced = shutil.copytree(prefix, tmp_path / "my prefix", symlinks=True)
    consume(tmp_path, f"-DCMAKE_PREFIX_PATH={spaced}")
    check_workload(run(spaced / "bin/halide-ze", "run", PROGRAMS / "stock", **NO_DRIVER))

    run("cmake", "--install", tmp_path / "build", "--prefix", tmp_path / "application")
    shutil.rmtree(spaced)
    for kind in ["static", "backend"]:
        check_installed(tmp_path / "application/bin" / kind)
    plugin = tmp_path / "application/lib/consumer/libplugin.so"
    check_workload(run("plugin_host", plugin, **NO_DRIVER))


@pytest.fixture(scope="module")
def parent(tmp_path_factory):
    """The build folder of a project that installs halide-ze with itself."""
    folder = tmp_path_factory.mktemp("parent")
    consume(
        folder,
        f"-DHALIDE_ZE_FROM={ROOT}",
        "-DHALIDE_ZE_INSTALL=ON",
        f"-DHALIDE_ZE_CARGO_DIR={BUILD / 'cargo'}",
        f"-DCMAKE_BUILD_TYPE={os.environ['BUILD_TYPE']}",
    )
    return folder / "build"


@pytest.mark.parametrize("kind", ["static", "shared", "backend"])
def test_an_application_installed_with_the_library_moves(parent, kind, tmp_path):
    run("cmake", "--install", parent, "--prefix", tmp_path / "installed")
    moved = (tmp_path / "installed").rename(tmp_path / "moved")
    check_installed(moved / "bin" / kind)


def test_a_parents_packages_stay_its_own(parent, tmp_path):
    assert "halide-ze maintainers" not in (parent / "CPackConfig.cmake").read_text()
    run("cpack", "--config", parent / "CPackConfig.cmake", "-G", "TGZ", "-B", tmp_path)
    [archive] = tmp_path.glob("*.tar.gz")
    assert archive.name == "Consumer-3.2.1-Linux.tar.gz"
    files = run("tar", "-tf", archive).stdout
    for name in ["bin/static", "lib/libhalide_ze_bridge.so", f"{NOTICES}/THIRD-PARTY-NOTICES.txt"]:
        assert f"/{name}\n" in files


def test_every_header_is_installed(prefix):
    assert sorted(os.listdir(prefix / "include")) == sorted(os.listdir(ROOT / "include"))


def test_notices_cover_the_crates_in_the_binaries(prefix):
    notices = (prefix / NOTICES / "THIRD-PARTY-NOTICES.txt").read_text()
    listed = {"-".join(crate) for crate in re.findall(r"^=+\n(\S+) (\S+)$", notices, re.MULTILINE)}
    # A crate that can panic leaves the path of its source in the binary.
    source_path = rb"/registry/src/[^/\0]+/([^/\0]+)/src/"
    for binary in ["lib/libhalide_ze.so", "lib/libhalide_ze_bridge.so", "bin/halide-ze"]:
        held = {name.decode() for name in re.findall(source_path, (prefix / binary).read_bytes())}
        assert held and held <= listed
    assert not any(crate.startswith(("proptest", "cbindgen")) for crate in listed)
    assert "Permission is hereby granted" in notices and "Apache License" in notices
    assert "Rust Standard Library" in (prefix / NOTICES / "RUST-STANDARD-LIBRARY.html").read_text()


@pytest.mark.parametrize("module", ["halide-ze", "halide-ze-static", "halide-ze-backend"])
@pytest.mark.parametrize("ours_first", [False, True])
def test_pkg_config(prefix, module, ours_first, tmp_path):
    search = {"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}
    ours = shlex.split(run("pkg-config", "--cflags", "--libs", module, **search).stdout)
    theirs = [MAIN, PIPELINES, "-lstdc++"]
    run(
        "cc",
        "-Wl,--as-needed",
        *(ours + theirs if ours_first else theirs + ours),
        "-o",
        tmp_path / "app",
    )
    check_workload(run(tmp_path / "app", **NO_DRIVER))


def test_pkg_config_for_a_plugin(prefix, tmp_path):
    search = {"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}
    ours = shlex.split(run("pkg-config", "--cflags", "--libs", "halide-ze-plugin", **search).stdout)
    run("cc", "-shared", "-fPIC", MAIN, PIPELINES, *ours, "-lstdc++", "-o", tmp_path / "plugin.so")
    assert not any(name.startswith("halide_") for name in exports(tmp_path / "plugin.so"))
    check_workload(run("plugin_host", tmp_path / "plugin.so", **NO_DRIVER))


@pytest.fixture(scope="module")
def photo(prefix, tmp_path_factory):
    """The README's example, built on the installed headers and library."""
    program = tmp_path_factory.mktemp("example") / "photo"
    search = {"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}
    flags = run("pkg-config", "--cflags", "--libs", "halide-ze-static", "libpng", **search).stdout
    halide_headers = os.environ["HALIDE_INCLUDE_DIRS"].split(":")[0]
    pipelines = [BUILD / "examples/libenhance.a", BUILD / "examples/libenhance_cpu.a"]
    run(
        "c++",
        "-std=c++17",
        f"-I{halide_headers}",
        f"-I{BUILD}/examples",
        ROOT / "examples/photo.cpp",
        *pipelines,
        BUILD / "libruntime_opencl.a",
        *shlex.split(flags),
        "-o",
        program,
    )
    return program


def on_installed_bridge(prefix, stack):
    bridge = {"ZE_ENABLE_ALT_DRIVERS": prefix / "lib/libhalide_ze_bridge.so"}
    return bridge | EXECUTING_STACKS[stack]


@pytest.mark.parametrize("stack", EXECUTING_STACKS)
def test_the_example_from_the_package(prefix, photo, stack, tmp_path):
    Image.radial_gradient("L").convert("RGB").save(tmp_path / "in.png")
    result = run(photo, "in.png", "out.png", cwd=tmp_path, **on_installed_bridge(prefix, stack))
    assert "the same pixels as on the CPU" in result.stdout and stats(result)["launches"] > 0
    assert ("Portable Computing Language" in result.stdout) == (stack == "pocl")


@pytest.mark.parametrize("stack", EXECUTING_STACKS)
def test_selftest_from_the_package(prefix, stack, tmp_path):
    command = [prefix / "bin/halide-ze", "selftest"]
    changes = on_installed_bridge(prefix, stack) | {"HL_ZE_TUNE": None}
    lines = run(*command, cwd=tmp_path, **changes).stdout.splitlines()
    assert ("Portable Computing Language" in lines[0]) == (stack == "pocl")
    assert re.fullmatch(r"\d{3,} passed, 0 failed, 0 skipped", lines[-1])


def test_deb(packages, tmp_path):
    [deb] = packages.glob("*.deb")
    assert "libc6" in run("dpkg-deb", "--field", deb, "Depends").stdout
    run("dpkg-deb", "--extract", deb, tmp_path)
    assert (tmp_path / "usr" / NOTICES / "THIRD-PARTY-NOTICES.txt").is_file()
    check_workload(run(tmp_path / "usr/bin/halide-ze", "run", PROGRAMS / "stock", **NO_DRIVER))


def test_beside_another_rust_library(prefix, tmp_path):
    (tmp_path / "other.rs").write_text(
        '#[no_mangle] pub extern "C" fn other() -> bool { std::panic::catch_unwind(|| panic!()).is_err() }'
    )
    run("rustc", "--crate-type=staticlib", "other.rs", cwd=tmp_path)
    (tmp_path / "main.c").write_text(
        "_Bool other(void); int workload(void); int main(void) { return !other() || workload(); }"
    )
    ours = ["-Wl,-u,halide_ze_version", prefix / "lib/libhalide_ze.a"]
    run("cc", "main.c", "libother.a", *ours, PIPELINES, "-lstdc++", "-lm", cwd=tmp_path)
    check_workload(run(tmp_path / "a.out"))


def test_debug_build_from_git_then_from_a_folder(tmp_path):
    repository = tmp_path / "repository"
    shutil.copytree(ROOT, repository, ignore=shutil.ignore_patterns(".git", "build", "target"))
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for arguments in [
        ["init", "-b", "main"],
        ["add", "."],
        [*identity, "commit", "-m", "Snapshot"],
    ]:
        subprocess.run(["git", *arguments], cwd=repository, check=True, capture_output=True)
    debug = "-DCMAKE_BUILD_TYPE=Debug"
    consume(tmp_path / "git", f"-DHALIDE_ZE_FROM=file://{repository}", debug)
    # The same sources and cargo folder again, so that the crates are compiled only once.
    fetched = tmp_path / "git/build/_deps"
    shutil.copytree(fetched / "halideze-build/cargo", tmp_path / "folder/build/halide-ze/cargo")
    consume(tmp_path / "folder", f"-DHALIDE_ZE_FROM={fetched / 'halideze-src'}", debug)


def test_plain_cargo_build(tmp_path):
    # The Rust tests have built the dependencies in this folder, with this profile.
    target = ROOT / "target"
    result = run("cargo", "build", "--locked", "--target-dir", target, cwd=ROOT)
    library = ["-Wl,--whole-archive", target / "debug/libhalide_ze.a", "-Wl,--no-whole-archive"]
    run(
        "cc",
        MAIN,
        f"-I{ROOT}/include",
        PIPELINES,
        *library,
        "-lstdc++",
        "-lm",
        "-o",
        tmp_path / "app",
    )
    check_workload(run(tmp_path / "app"))
    program = "stock_visible" if "leaves the cl* front out" in result.stderr else "stock"
    check_workload(run(target / "debug/halide-ze", "run", PROGRAMS / program, **NO_DRIVER))
