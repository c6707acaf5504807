#!/usr/bin/env bash
# Runs the tests and the benchmark of the archive that scripts/pack.sh makes, on this machine's GPU.
#   ./run-tests.sh            everything; it also writes report.txt in the current folder
#   ./run-tests.sh NAME...    only the cases whose names begin so
#   --bridge, given first     uses an OpenCL device, through the bridge, in place of Level Zero's
set -uo pipefail
here=$(cd "$(dirname "$0")" && pwd)
export LD_LIBRARY_PATH=$here/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} HL_ZE_FALLBACK=0
if [ "${1:-}" = --bridge ]; then
    export ZE_ENABLE_ALT_DRIVERS=$here/lib/libhalide_ze_bridge.so
    shift
fi
# A cache of this run's own, so that every kernel is compiled by this machine's driver, once.
HL_ZE_CACHE_DIR=$(mktemp -d)
export HL_ZE_CACHE_DIR
trap 'rm -r "$HL_ZE_CACHE_DIR"' EXIT

failed=()
step() {
    local name=$1
    shift
    printf '\n== %s\n' "$name"
    "$@" || failed+=("$name")
}

# The cases with settings of their own need the bridge's test build, and are for the repository alone.
one_device='--test-suite-exclude=*=*,*two_devices*'

run_chosen() {
    local way
    for way in auto immediate batched; do
        step "$*, $way" env HL_ZE_SUBMIT=$way "$here/bin/conformance" "$@"
    done
}

run_everything() {
    local way
    step doctor "$here/bin/halide-ze" doctor
    step selftest "$here/bin/halide-ze" selftest
    for way in auto immediate batched; do
        step "suite, $way" env HL_ZE_SUBMIT=$way "$here/bin/conformance" "$one_device"
    done
    step "suite, HL_ZE_SAFE=1" env HL_ZE_SAFE=1 "$here/bin/conformance" "$one_device,*unless_safe*"
    step "suite, through the cl* functions" "$here/bin/conformance_on_cl" '--test-suite=*both_fronts*' "$one_device"
    step "suite, under Halide's generic layer" "$here/bin/conformance_under_halide" "$one_device,*our_generic_layer*"
    # A GPU is so quick that a few cycles would show no race, and end while the pool is still filling.
    step "stress and soak" env STRESS_SECONDS="${STRESS_SECONDS:-15}" SOAK_SECONDS="${SOAK_SECONDS:-30}" "$here/bin/conformance" stress soak
    step benchmark python3 -B "$here/bench/run.py" "$here"
    step "realistic pipelines" python3 -B "$here/bench/real.py" "$here" --runtime linked --runtime preloaded
}

run_and_sum_up() {
    if [ $# = 0 ]; then run_everything; else run_chosen "$@"; fi
    [ ${#failed[@]} != 0 ] || { printf '\nEvery step passed.\n' && return 0; }
    printf '\n'
    printf 'FAILED: %s\n' "${failed[@]}"
    return 1
}

run_and_sum_up "$@" 2>&1 | tee report.txt
