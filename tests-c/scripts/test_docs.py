"""The C++ snippets of the README and the API's page, compiled and run as they are printed."""

import os
import re

import pytest
from harness import BUILD, ROOT, posing, run, stats


def snippets_by_heading():
    found = {}
    for page in ["README.md", "docs/api.md"]:
        parts = r"^#+ ([^\n]+)$|^```(\w*)\n(.*?)^```"
        for title, language, code in re.findall(parts, (ROOT / page).read_text(), re.M | re.S):
            if title:
                heading = re.sub(r"\W+", "_", title.lower())
            elif language == "cpp":
                assert heading not in found
                found[heading] = code
    # That one needs Intel's SYCL runtime.
    del found["sharing_with_sycl"]
    return found


SNIPPETS = snippets_by_heading()


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("snippets")
    for name, code in SNIPPETS.items():
        (folder / f"{name}.inc").write_text(code)
    halide_headers = os.environ["HALIDE_INCLUDE_DIRS"].split(":")[0]
    headers = [folder, ROOT / "include", halide_headers, BUILD / "tests-c"]
    archives = [
        *(f"tests-c/liblookup{kind}.a" for kind in ["", "_cpu", "_context"]),
        "libruntime_opencl.a",
        "lib/libhalide_ze.a",
    ]
    run(
        "c++",
        *["-std=c++17", "-Wall", "-Werror", "-o", folder / "snippets"],
        *(f"-I{path}" for path in headers),
        ROOT / "tests-c/docs/snippets.cpp",
        *(BUILD / archive for archive in archives),
        *["-Wl,-u,halide_ze_version", "-lze_loader", "-ldl", "-lpthread", "-lm"],
    )
    return folder / "snippets"


@pytest.mark.parametrize("kind", ["integrated", "discrete"])
@pytest.mark.parametrize("name", SNIPPETS)
def test_a_snippet_gives_the_cpus_pixels(program, name, kind):
    result = run(program, name, HL_ZE_BRIDGE_STRICT=1, **posing(f"{kind},{kind}"))
    assert stats(result)["launches"] > 0
    assert "violation" not in result.stderr and "warning" not in result.stderr
