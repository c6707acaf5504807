"""The strict bridge's checks each fire, and valgrind finds nothing of ours."""

import re

import pytest
from harness import PRELOAD, PROGRAMS, check_workload, posing, run

RULES = {
    "unordered": "no ordering between a command and one on its own stream",
    "other_stream": "no ordering between a command and one on another stream",
    "freed": "memory was freed while in use",
    "host_memory": "host memory was given back",
    "outside": "outside its allocation",
    "dead_handle": "dead handle",
    "event_reset": "was reset while in use",
    "shared_kernel": "two threads use one kernel",
    "shared_list": "two threads use one command list",
}
STRICT = {"HL_ZE_BRIDGE_STRICT": 1, **posing("discrete")}


@pytest.mark.parametrize("rule", RULES)
def test_a_broken_rule_is_reported(rule):
    reports = run("rule_breaker", rule, **STRICT).stderr.splitlines()
    assert reports and all("violation: " in report and RULES[rule] in report for report in reports)


def test_a_correct_client_is_not():
    result = run("rule_breaker", "none", **STRICT)
    assert (result.stdout, result.stderr) == ("no rule is broken\n", "")


@pytest.mark.parametrize("program, changes", [("static_last", {}), ("stock", PRELOAD)])
def test_valgrind(program, changes, tmp_path):
    # Warm caches keep PoCL's compiler, which is slow under valgrind, out of it. PoCL sees another
    # processor there, so the run that fills them is under valgrind too.
    cache = {"HL_ZE_CACHE_DIR": PROGRAMS / "../valgrind-cache", "HL_ZE_CACHE_MB": None}
    log = tmp_path / "log"
    options = [
        "--leak-check=full",
        "--show-leak-kinds=definite",
        "--num-callers=40",
        f"--log-file={log}",
    ]
    check_workload(run("valgrind", *options, PROGRAMS / program, **cache, **changes))
    reports = re.split(r"==\d+== \n", log.read_text())
    assert "ERROR SUMMARY" in reports[-1]
    # PoCL, LLVM and the dynamic loader have findings of their own. Ours are where none is involved.
    findings = [report for report in reports if " at 0x" in report]
    assert [
        r for r in findings if not re.search(r"pocl|LLVM|clang|libOpenCL|_dl_|ze_loader", r)
    ] == []
