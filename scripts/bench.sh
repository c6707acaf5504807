#!/usr/bin/env bash
# Installs what the benchmark needs, builds it and runs it. Try --help, also after --pipelines or --start.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

set_up_basics
# The workers are built with valgrind's header, so it has to be there before any of them is.
install_packages valgrind
target=bench script=run.py
for argument; do
    case $argument in
    --pipelines) script=real.py ;;
    --start)
        script=starting.py
        set_up_intel_current
        ;;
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
[ "$script" = run.py ] || target=bench_pipelines
configure -DHALIDE_ZE_EXAMPLES=ON
cmake --build "$build" --parallel "$(nproc)" --target "$target" >&2
exec python -B "$root/bench/$script" "$build" --tools "$tools" "$@"
