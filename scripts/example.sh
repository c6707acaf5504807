#!/usr/bin/env bash
# Installs what the example needs, builds it and runs it.
#   scripts/example.sh [INPUT.png [OUTPUT.png]]
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

set_up_basics
configure -DHALIDE_ZE_EXAMPLES=ON
cmake --build "$build" --parallel "$(nproc)" --target photo streaming video video_stock >&2
exec "$build/examples/photo" "$@"
