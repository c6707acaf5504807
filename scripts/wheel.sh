#!/usr/bin/env bash
# Builds the Python package as a manylinux wheel in build/wheels. auditwheel checks which C library it
# needs, and names it for that. Further arguments go to `pip wheel`.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

set_up_basics
plain=$(mktemp -d)
trap 'rm -r "$plain"' EXIT
pip wheel --quiet --no-deps --no-build-isolation --wheel-dir "$plain" "$@" "$root"
auditwheel repair --wheel-dir "$build/wheels" "$plain"/*.whl
