#!/usr/bin/env bash
# Installs what the benchmark needs, builds it and runs it. Try --help.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

set_up_basics
configure -DHALIDE_ZE_EXAMPLES=ON
cmake --build "$build" --parallel "$(nproc)" --target bench >&2
exec python "$root/bench/run.py" "$build" "$@"
