"""Projects outside the checkout, from the packages and from source."""

import shlex
import shutil
import subprocess

import pytest
from harness import BUILD, NO_DRIVER, PROGRAMS, ROOT, check_workload, run

PIPELINES = BUILD / "tests-c/libworkload19.a"
MAIN = ROOT / "tests-c/consumer/main.c"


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


def test_cmake_package(prefix, tmp_path):
    spaced = shutil.copytree(prefix, tmp_path / "my prefix", symlinks=True)
    consume(tmp_path, f"-DCMAKE_PREFIX_PATH={spaced}")
    check_workload(run(spaced / "bin/halide-ze", "run", PROGRAMS / "stock", **NO_DRIVER))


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


def test_deb(packages, tmp_path):
    [deb] = packages.glob("*.deb")
    assert "libc6" in run("dpkg-deb", "--field", deb, "Depends").stdout
    run("dpkg-deb", "--extract", deb, tmp_path)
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
    # The same folder as CMake's, so that only the shared library is left to build.
    target = shutil.copytree(BUILD / "cargo", tmp_path / "target")
    result = run("cargo", "build", "--release", "--locked", "--target-dir", target, cwd=ROOT)
    library = ["-Wl,--whole-archive", target / "release/libhalide_ze.a", "-Wl,--no-whole-archive"]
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
    check_workload(run(target / "release/halide-ze", "run", PROGRAMS / program, **NO_DRIVER))
