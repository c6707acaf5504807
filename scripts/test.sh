#!/usr/bin/env bash
# Installs what the tests need, then lints, builds and tests everything.
#   scripts/test.sh                  every stack that runs without a GPU
#   scripts/test.sh --quick          only the Rust tests and the short cases on PoCL
#   scripts/test.sh --intel-current  Intel's newest driver, simulated
#   scripts/test.sh --hardware       the machine's own Level Zero GPU, then the benchmark
# Further arguments go to ctest.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"
cd "$root"

leave_out() {
    echo "Leaving out $1" >&2
    [ -z "${CI:-}" ] || { echo "CI must run every stack." >&2 && exit 1; }
}

set_up_stacks() {
    stacks=pocl old_halides=19
    once halide19 pip install --quiet --upgrade --no-deps --target "$tools/halide19" halide==19.0.0
    if ! grep -qx VERSION_CODENAME=bookworm /etc/os-release; then
        leave_out "Intel's stacks and Halide 14, which are packages of Debian 12."
        return
    fi
    install_packages libhalide14-0-dev
    set_up_intel_22
    once halide14-python unpack halide14-python apt_get download python3-halide
    stacks+=";intel-22" old_halides+=";14"
    if [ -n "$conda" ]; then
        set_up_intel_cpu
        stacks+=";intel-cpu"
    else
        leave_out "Intel's CPU OpenCL and cargo-deny, which need micromamba, mamba or conda."
    fi
}

lint() {
    cargo fmt --all --check
    cargo clippy --quiet --locked --workspace --all-targets -- -D warnings
    cargo clippy --quiet --locked --package halide-ze-bridge --features testing -- -D warnings
    if command -v cargo-deny >/dev/null; then cargo deny --log-level error check bans licenses sources; fi
    ruff check --quiet .
    ruff format --quiet --check .
    mypy --strict python bench
    shellcheck -x scripts/*.sh .ci/run
}

set_up_tests
old_halides='' targets=(all) chosen=()
case ${1:-} in
--quick)
    shift
    stacks=pocl targets=(conformance conformance_on_cl test_bridge)
    chosen=(--tests-regex '^pocl\.case\.' --exclude-regex '^pocl\.case\.(faults_|stress|soak)')
    cargo test --quiet --locked --workspace
    ;;
--hardware)
    shift
    stacks=hardware
    ;;
--intel-current)
    shift
    stacks=intel-current
    set_up_intel_current
    ;;
*)
    set_up_stacks
    lint
    cargo test --quiet --locked --workspace
    ;;
esac

configure -DBUILD_TESTING=ON -DHALIDE_ZE_STACKS="$stacks" -DHALIDE_ZE_OLD_HALIDES="$old_halides"
cmake --build "$build" --parallel "$(nproc)" --target "${targets[@]}"
if [ "$stacks" = hardware ]; then "$build/bin/halide-ze" devices; fi
# One more than the cores, since the tests of the tuner mostly wait.
ctest --test-dir "$build" --parallel "$(($(nproc) + 1))" --output-on-failure --no-tests=error "${chosen[@]}" "$@"
if [ "$stacks" = hardware ]; then exec scripts/bench.sh; fi
