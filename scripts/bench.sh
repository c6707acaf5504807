#!/usr/bin/env bash
# Installs what the benchmark needs, builds it and runs it. Try --help.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

set_up_basics
# The workers are built with valgrind's header, so it has to be there before any of them is.
install_packages valgrind
target=bench
for argument; do
    case $argument in
    --intel)
        install_packages libze-dev
        set_up_intel_current
        target=bench_intel
        ;;
    --intel-cpu)
        [ -n "$conda" ] || { echo "--intel-cpu needs micromamba, mamba or conda" >&2 && exit 1; }
        set_up_intel_cpu
        ;;
    esac
done
configure -DHALIDE_ZE_EXAMPLES=ON
cmake --build "$build" --parallel "$(nproc)" --target "$target" >&2
exec python -B "$root/bench/run.py" "$build" --tools "$tools" "$@"
