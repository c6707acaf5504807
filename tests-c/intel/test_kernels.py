"""Large groups and doubles on a simulated GPU: Intel's compiler and driver accept what we make of
them. Nothing executes, so the values are not judged."""

import os

import pytest
from harness import PROGRAMS, run, stats

LARGE = ["tiles", "odd_sides", "apron", "product", "histogram", "whole_rows:5:1024"]


def fitting(product, *cases, **changes):
    launcher = [word for word in os.environ["LAUNCHER"].split("|") if word]
    result = run(
        *launcher,
        PROGRAMS / "fitting_linked21",
        *cases,
        ZE_ENABLE_ALT_DRIVERS=os.environ.get("ZE_ENABLE_ALT_DRIVERS"),
        ProductFamilyOverride=product,
        **changes,
    )
    return result, [line.endswith(" wrong") for line in result.stdout.splitlines()]


# The product's group of 270 fits Tiger Lake's 512.
@pytest.mark.parametrize("product, folded", [("skl", 4), ("tgllp", 3)])
def test_groups_of_1024_are_accepted(product, folded):
    result, accepted = fitting(product, *LARGE)
    assert accepted == [True] * len(LARGE), result.stderr
    assert (stats(result)["split_launches"], stats(result)["folded_launches"]) == (3, folded)


def test_only_the_double_kernel_fails_on_tiger_lake():
    result, accepted = fitting("tgllp", "precision:0", "precision:1")
    assert accepted == [True, False] and "it uses double" in result.stderr


def test_doubles_are_emulated_on_arc(tmp_path):
    cache = {"HL_ZE_CACHE_DIR": tmp_path, "HL_ZE_CACHE_MB": None}
    result, accepted = fitting("dg2", "precision:0", **cache)
    assert accepted == [True] and "emulated" not in result.stderr
    for compiled in [1, 0]:
        result, accepted = fitting("dg2", "precision:1", "precision:1", **cache)
        assert accepted == [True, True] and result.stderr.count("doubles are emulated") == 1
        assert stats(result)["modules_compiled"] == compiled
