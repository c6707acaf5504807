"""Halide's pipelines on devices that take small groups or lack doubles: fitting/generate.cpp."""

import json
import re

import pytest
from harness import COMMAND, EXECUTING_STACKS, OLD_HALIDES, PRELOAD, PROGRAMS, posing, run, stats

VERSIONS = ["21", *OLD_HALIDES]
FRONTS = ["linked", "preloaded"]
# Three of their launches share nothing, and four have barriers.
LARGE = ["tiles", "odd_sides", "apron", "product", "histogram", "whole_rows:5:1001"]
SKYLAKE = "integrated+group=256"


def fitting(*cases, pose=SKYLAKE, version="21", front="linked", status=0, **changes):
    program = f"fitting_linked{version}" if front == "linked" else f"fitting_stock{version}"
    preload = {} if front == "linked" else PRELOAD
    result = run(
        program, *cases, status=status, HL_ZE_BRIDGE_STRICT=1, **posing(pose), **preload, **changes
    )
    assert "violation" not in result.stderr
    return result


def right(*cases, **options):
    result = fitting(*cases, **options)
    assert result.stdout.splitlines() == [f"{case}: 0 wrong" for case in cases], result.stderr
    return result


def refused(case, **options):
    result = fitting(case, **options)
    assert result.stdout == f"{case}: failed\n"
    return result.stderr


def fitted(result):
    counters = stats(result)
    return counters["split_launches"], counters["folded_launches"]


@pytest.mark.parametrize("front", FRONTS)
@pytest.mark.parametrize("version", VERSIONS)
def test_large_groups_give_the_cpus_values(version, front):
    assert fitted(right(*LARGE, version=version, front=front)) == (3, 4)


@pytest.mark.parametrize("stack", EXECUTING_STACKS)
def test_the_drivers_limit_for_a_kernel_counts_too(stack):
    result = right(*LARGE, pose="integrated+group=512+kernelgroup=64", **EXECUTING_STACKS[stack])
    assert fitted(result) == (3, 4)


def test_a_group_that_fits_is_left_alone():
    result = right("tiles", "apron", pose="integrated+group=1024")
    assert fitted(result) == (0, 0) and stats(result)["modules_compiled"] == 2


def test_many_sizes_share_a_few_forms():
    widths = [256, 257, 400, 512, 513, 1001, 1024, 257]
    result = right(*[f"whole_rows:5:{width}" for width in widths])
    assert fitted(result) == (0, 7) and stats(result)["modules_compiled"] == 3


@pytest.mark.parametrize("front", FRONTS)
@pytest.mark.parametrize("version", VERSIONS)
def test_a_loop_of_negative_extent_does_nothing(version, front):
    result = right("empty_loops:-40", "empty_loops:0", version=version, front=front)
    assert stats(result)["launches"] == 2


@pytest.mark.parametrize("front", FRONTS)
@pytest.mark.parametrize("version", VERSIONS)
def test_a_double_kernel_fails_only_when_it_is_launched(version, front):
    cases = ["precision:0", "precision:1", "precision:0"]
    result = fitting(*cases, pose=SKYLAKE + "+nofp64", version=version, front=front)
    assert result.stdout == "precision:0: 0 wrong\nprecision:1: failed\nprecision:0: 0 wrong\n"
    assert re.search("kernel _kernel_f.*: it uses double, but .* has no fp64", result.stderr)
    assert ("CL_INVALID_PROGRAM_EXECUTABLE" in result.stderr) == (front == "preloaded")


@pytest.mark.parametrize("front", FRONTS)
def test_too_much_local_memory_gives_the_figure_and_the_limit(front):
    text = refused("whole_rows:5:20000", front=front, HL_ZE_REPAIR=0)
    assert "80000 bytes of local memory are over the device's limit of 65536" in text
    assert ("CL_OUT_OF_RESOURCES" in text) == (front == "preloaded")


@pytest.mark.parametrize("front", FRONTS)
@pytest.mark.parametrize("version", VERSIONS)
def test_too_much_local_memory_runs_folded_with_one_warning(version, front):
    result = right("whole_rows:5:20000", "whole_rows:5:20001", version=version, front=front)
    [warning] = re.findall("warning: .*", result.stderr)
    assert re.search("stage f.* more shared memory than the device's 65536 bytes", warning)
    assert fitted(result) == (0, 2)


@pytest.mark.parametrize("version", VERSIONS)
def test_checked_forms_find_nothing_in_right_pipelines(version):
    result = right("odd_sides", "product", "histogram", version=version, HL_ZE_CHECK=1)
    assert "warning" not in result.stderr and min(fitted(result)) > 0


@pytest.mark.parametrize("setting", [{"HL_ZE_REPAIR": 0}, {"HL_ZE_SAFE": 1}])
def test_settings_leave_the_text_alone(setting, tmp_path):
    text = refused("tiles", front="preloaded", HL_ZE_DUMP=tmp_path, **setting)
    assert "32x32x1 = 1024 items is over the device's limit of 256" in text
    assert "HL_ZE_REPAIR=0" in text and "CL_INVALID_WORK_GROUP_SIZE" in text
    compiled, received = sorted(tmp_path.iterdir())
    assert compiled.read_bytes() == received.read_bytes()
    assert "no fp64" in refused("precision:0", pose="integrated+nofp64", **setting)


def test_the_dump_and_the_log_show_each_change_once(tmp_path):
    folder = tmp_path / "new folder"
    result = right("float_mod", "float_mod", HL_ZE_DUMP=folder, HL_ZE_LOG="info")
    assert result.stderr.count("repaired: float remainder") == stats(result)["repairs"] == 1
    assert result.stderr.count("its work-groups are split") == 1
    texts = {".".join(path.name.split(".")[1:]): path.read_text() for path in folder.iterdir()}
    [split] = [name for name in texts if name.endswith(".split.compiled.cl")]
    assert set(texts) == {"received.cl", "compiled.cl", split}
    assert texts["received.cl"].encode() in (PROGRAMS / "fitting_stock21").read_bytes()
    assert texts["received.cl"] != texts["compiled.cl"] and "get_local_size" in texts[split]

    unwritable = right("tiles", HL_ZE_DUMP=folder / next(folder.iterdir()).name)
    assert unwritable.stderr.count("HL_ZE_DUMP") == 1


def test_doctor_lists_what_this_device_would_need():
    def findings(pose, **changes):
        program = PROGRAMS / "fitting_stock21"
        result = run(COMMAND, "doctor", "--json", program, **posing(pose), **changes)
        return {(each["pipeline"], each["kind"]) for each in json.loads(result.stdout)["findings"]}

    repair = {("float_mod", "repair"), ("product", "repair")}
    assert findings("integrated+group=1024") == repair
    small = findings(SKYLAKE + "+nofp64")
    assert small > repair | {("tiles", "split"), ("apron", "fold"), ("precision", "cannot_run")}
    assert {kind for _, kind in findings(SKYLAKE, HL_ZE_REPAIR=0)} == {"cannot_fit"}


def test_precompile_covers_every_group_up_to_1024(tmp_path):
    cache = {"HL_ZE_CACHE_DIR": tmp_path, "HL_ZE_CACHE_MB": None}
    small = posing(SKYLAKE + "+nofp64")
    for name in ["whole_rows", "precision"]:
        pipeline = PROGRAMS.parent / f"fitting21/{name}.o"
        run(COMMAND, "precompile", pipeline, **small, **cache)
    cases = ["whole_rows:5:300", "whole_rows:5:1001", "precision:0"]
    result = right(*cases, pose=SKYLAKE + "+nofp64", **cache)
    assert fitted(result) == (1, 2) and stats(result)["modules_compiled"] == 0


@pytest.mark.parametrize("front", FRONTS)
def test_a_memoized_stage_is_named_as_the_cause(front):
    # Halide's own runtime goes on to use the freed handle, and may abort.
    result = fitting("memoized", "memoized", front=front, status=0 if front == "linked" else None)
    assert result.stdout.startswith("memoized: 0 wrong\nmemoized: failed\n")
    assert "memoize()" in result.stderr
