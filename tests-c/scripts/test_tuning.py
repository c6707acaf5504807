"""The tuner, under tuning/player.cpp, which checks the pixels of every frame.

No test depends on this machine's times: the test bridge decides which form wins.
"""

import json
import re

import pytest
from harness import (
    COMMAND,
    EXECUTING_STACKS,
    PRELOAD,
    PROGRAMS,
    TEST_BRIDGE,
    posing,
    run,
    stats,
)

FRONTS = {"linked": ("player_static", {}), "preloaded": ("player_stock", PRELOAD)}
each_front = pytest.mark.parametrize("front", FRONTS)
TRIAL = r"form (\S+) compiled in \d+ ms, and takes [\d.]+ ms against [\d.]+ ms"


def settings(mode, forms="quick", cache=None):
    stored = {"HL_ZE_CACHE_MB": 64, "HL_ZE_CACHE_DIR": cache} if cache else {}
    return stored | {
        "ZE_ENABLE_ALT_DRIVERS": TEST_BRIDGE,
        "HL_ZE_BRIDGE_STRICT": 1,
        "HL_ZE_BRIDGE_FORMS": forms,
        "HL_ZE_TUNE": mode,
        "HL_ZE_LOG": "info",
    }


def video(steps, mode=None, forms="quick", cache=None, front="linked", **changes):
    """The result has the lines of `counters` as a list."""
    program, preload = FRONTS[front]
    result = run(program, *steps.split(), **settings(mode, forms, cache) | preload | changes)
    assert not re.search("violation|panicked|warning(?!.*DEVICE_LOST)", result.stderr), (
        result.stderr
    )
    result.counters = [json.loads(line) for line in result.stdout.splitlines()]
    return result


def winners(result):
    return re.findall(r"form (\S+) wins", result.stderr)


def growth(result, *names):
    """Between the last two lines of counters."""
    before, after = result.counters[-2:]
    return [after[name] - before[name] for name in names]


@each_front
def test_now_tunes_at_the_first_launch_and_the_form_is_replayed(front):
    result = video("brighten frames=3 counters frames=5 counters", "now", front=front)
    [winner] = winners(result)
    assert winner.endswith("-sized") and winner in re.findall(TRIAL, result.stderr)
    assert stats(result)["tuned_launches"] == stats(result)["launches"] == 8
    assert growth(result, "modules_compiled", "replay_misses") == [0, 0]


@pytest.mark.parametrize("off", [{"HL_ZE_TUNE": " Off "}, {"HL_ZE_TUNE": 0}, {"HL_ZE_SAFE": 1}])
def test_off_uses_no_form_even_if_one_is_stored(off, tmp_path):
    assert stats(video("brighten frames=1", "now", cache=tmp_path))["tuned_launches"] == 1
    counters = stats(video("brighten frames=2", "now", cache=tmp_path, **off))
    assert (counters["launches"], counters["tuned_launches"]) == (2, 0)


def test_a_bad_mode_gets_a_warning():
    result = run("player_static", "brighten", "frames=1", HL_ZE_TUNE="later")
    assert 'HL_ZE_TUNE="later" is ignored: use auto, now or off' in result.stderr


@pytest.mark.parametrize(
    ("forms", "logged"),
    [
        ("wrong", r"is dropped: byte \d+ of _output is not the original's"),
        ("refused", "is dropped: the pipeline's kernels do not compile"),
        ("unlaunchable", "is dropped: .*INVALID_ARGUMENT"),
        ("slow", TRIAL),
    ],
)
def test_a_bad_form_is_dropped_and_remembered(forms, logged, tmp_path):
    # After the first frame the output holds the right pixels, which must not hide a missing store.
    first = video("brighten frames=2", "now", forms, tmp_path)
    assert re.search(logged, first.stderr) and not winners(first)
    assert stats(first)["tuned_launches"] == 0
    again = stats(video("brighten frames=2", "now", forms, tmp_path))
    assert (again["modules_compiled"], again["tuned_launches"]) == (0, 0)


def test_a_trial_leaves_a_buffer_that_is_updated_in_place_alone():
    result = video("histogram frames=2", "now")
    assert "is dropped" not in result.stderr
    assert stats(result)["tuned_launches"] == stats(result)["launches"] == 4


@each_front
def test_a_warm_start_compiles_nothing(front, tmp_path):
    video("blur frames=1", "now", cache=tmp_path, front=front)
    for mode in None, "now":
        warm = stats(video("blur frames=3", mode, cache=tmp_path, front=front))
        assert (warm["modules_compiled"], warm["tuned_launches"]) == (0, 3)
    elsewhere = video("blur frames=1", cache=tmp_path, front=front, **posing("integrated"))
    assert stats(elsewhere)["tuned_launches"] == 0


def test_a_damaged_cache_costs_only_a_contest(tmp_path):
    video("brighten frames=1", "now", cache=tmp_path)
    entries = sorted(tmp_path.glob("*.zebin"))
    assert len(entries) >= 3
    for entry in entries:
        entry.write_bytes(entry.read_bytes()[:-1])
        assert stats(video("brighten frames=1", "now", cache=tmp_path))["tuned_launches"] == 1


def test_changing_sizes_get_one_form_for_all():
    result = video("brighten vary frames=3 counters frames=20 counters", "now")
    assert [form.endswith("-sized") for form in winners(result)] == [True, False]
    assert growth(result, "tuned_launches", "modules_compiled") == [20, 0]


def test_only_a_few_sizes_that_recur_get_forms_of_their_own():
    sizes = " ".join(f"size={256 + 16 * step}x64 frames=3" for step in range(8))
    result = video(f"brighten {sizes} counters {sizes} counters", "now")
    assert sum(form.endswith("-sized") for form in re.findall(TRIAL, result.stderr)) <= 4 + 3
    assert growth(result, "tuned_launches", "modules_compiled") == [24, 0]


def test_a_misaligned_crop_takes_another_form():
    result = video("brighten frames=1 crop frames=2", "now")
    assert len(winners(result)) >= 2 and stats(result)["tuned_launches"] == 3


def test_a_trial_is_skipped_where_memory_is_short():
    result = video("brighten size=2048x1024 frames=2", "now", **posing("discrete+mib=8"))
    assert "no room for" in result.stderr
    assert (stats(result)["modules_compiled"], stats(result)["tuned_launches"]) == (1, 0)


@pytest.mark.parametrize(
    ("mode", "largest_group"), [("force", 64), ("force-cpu:1", 1024), ("force-gpu:2", 1024)]
)
def test_force_needs_no_trial(mode, largest_group):
    # At 64 items a group, the originals would be folded and split.
    pose = posing(f"kernelgroup={largest_group}")
    result = video("blur frames=2 brighten frames=2", mode, None, **pose)
    assert stats(result)["tuned_launches"] == 4 and not re.search(TRIAL, result.stderr)


def test_force_can_take_the_forms_that_a_trial_would():
    tried = re.findall(TRIAL, video("brighten frames=1", "now").stderr)
    assert f"form {tried[1]} is forced" in video("brighten frames=1", "force-offered:1").stderr


def test_a_short_program_starts_no_thread():
    result = video("brighten frames=3 counters")
    assert result.counters[0]["thread"] == 0 and stats(result)["modules_compiled"] == 1


@each_front
def test_auto_tunes_while_the_program_runs_and_then_ends(front, tmp_path):
    steps = "brighten until=rest frames=4 counters frames=600 counters"
    result = video(steps, cache=tmp_path, front=front)
    assert len(winners(result)) == 1 and result.counters[1]["thread"] == 0
    changes = growth(result, "tuned_launches", "modules_compiled", "replay_misses")
    assert changes == [600, 0, 0]
    assert stats(video("brighten frames=1", cache=tmp_path))["tuned_launches"] == 1


def test_auto_tunes_sizes_that_never_recur():
    [winner] = winners(video("brighten vary until=tuned"))
    assert not winner.endswith("-sized")


def test_auto_tunes_a_program_of_many_short_kernels():
    # No kernel of the 16 has taken a second, at 20 ms a launch, when the first form compiles.
    [counters] = video("chain until=compile counters").counters
    assert counters["launches"] < 16 * 50


each_moment = pytest.mark.parametrize("moment", ["compile", "trial"])


@each_moment
@pytest.mark.parametrize("stack", EXECUTING_STACKS)
@pytest.mark.parametrize(("front", "thread"), [("linked", ""), ("preloaded", "thread")])
def test_exit_while_tuning(front, thread, stack, moment):
    # With no cache, PoCL really compiles.
    changes = EXECUTING_STACKS[stack] | {"POCL_KERNEL_CACHE": 0}
    result = video(f"brighten {thread} until={moment} counters", front=front, **changes)
    assert result.counters[0]["thread"] == 1 and stats(result)["launches"] > 0


@each_moment
def test_unloading_a_plug_in_while_it_tunes(moment):
    steps = {"PLAYER_STEPS": f"brighten until={moment} counters"}
    result = run("plugin_host", PROGRAMS / "libplayer_plugin.so", **settings(None), **steps)
    assert json.loads(result.stdout)["thread"] == 1


@each_moment
@pytest.mark.parametrize("mishap", ["release", "lose", "starve", "fork"])
def test_the_program_goes_on_after_a_mishap(mishap, moment):
    result = video(f"brighten until={moment} {mishap} counters until=tuned release")
    assert result.counters[0]["thread"] == (mishap == "fork")
    assert ("is put off" in result.stderr) == (mishap != "fork")
    assert "is dropped" not in result.stderr


def test_the_command_reports_each_stage(tmp_path):
    program = ["--", PROGRAMS / "player_stock", "brighten", "frames=2", "histogram", "frames=1"]
    changes = settings("off", cache=tmp_path) | {"HL_ZE_LOG": None, "HL_ZE_STATS": None}
    kernels = json.loads(run(COMMAND, "tune", "--json", *program, **changes).stderr)["kernels"]
    assert sorted(kernel["stage"] for kernel in kernels) == [
        "output",
        "output",
        "output (update 0)",
    ]
    assert all(0 < it["microseconds_after"] < it["microseconds_before"] for it in kernels)

    titles, *rows, total = run(COMMAND, "tune", *program, **changes).stderr.splitlines()
    assert titles.split()[:2] == ["stage", "form"] and total.startswith("one launch of each")
    assert all(kernel["form"] in row for kernel, row in zip(kernels, rows, strict=True))

    profile = run(COMMAND, "run", "--profile", *program, **changes | {"HL_ZE_TUNE": None}).stderr
    assert all(kernel["form"] in profile for kernel in kernels)


def test_the_command_says_when_its_results_are_not_stored():
    result = run(
        COMMAND, "tune", PROGRAMS / "player_stock", "brighten", "frames=1", **settings(None)
    )
    assert "the next run cannot use these forms: HL_ZE_CACHE_MB is 0" in result.stderr
