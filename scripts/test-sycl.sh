#!/usr/bin/env bash
# Tests halide_ze_sycl.hpp with Intel's SYCL runtime, which is a download of about 900 MB.
#   scripts/test-sycl.sh             on Intel's simulated drivers, which check calls and execute nothing
#   scripts/test-sycl.sh --hardware  on the machine's own Level Zero GPU, with the example
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

install_sycl() {
    python3 -m venv "$tools/sycl"
    "$tools/sycl/bin/pip" install --quiet "$@"
}

# Receivers 1 and 5 stay inside the process. Never use 2 or 4, which open a socket to a simulator.
simulated() {
    env TEST_SIMULATED=1 NEOReadDebugKeys=1 HL_ZE_CACHE_DIR="$build/tests-c/kernel-cache" "$@"
}

# SYCL crashes with Debian 12's loader, so this takes conda-forge's.
on_intel_22() {
    echo "Intel's driver 22.43 as $1"
    simulated ProductFamilyOverride="$1" SetCommandStreamReceiver=1 AUBDumpCaptureFileName=/dev/null \
        LD_LIBRARY_PATH="$tools/conda/lib:$tools/sycl/lib:$tools/intel-22/usr/lib/x86_64-linux-gnu" \
        "${@:2}" "$test"
}

# SYCL's second Level Zero adapter does not start on a simulated device.
on_intel_current() {
    local libraries=$tools/intel-current/usr/lib/x86_64-linux-gnu memory=()
    [ "$1" = mtl ] || mapfile -t memory <"$root/tests-c/intel/xe2-memory.env"
    echo "Intel's newest driver as $1"
    simulated "${memory[@]}" ProductFamilyOverride="$1" SetCommandStreamReceiver=5 UseAubStream=0 \
        HardwareInfoOverride=1x4x8 UseExternalAllocatorForSshAndDsh=0 EnableImmediateCmdListHeapSharing=0 \
        NEO_CACHE_PERSISTENT=0 SYCL_UR_USE_LEVEL_ZERO_V2=0 ZE_ENABLE_ALT_DRIVERS="$libraries/libze_intel_gpu.so.1" \
        "$libraries/ld-linux-x86-64.so.2" --library-path "$libraries:$tools/sycl/lib" "$test"
}

case ${1:-} in
"" | --hardware) ;;
*) echo "usage: scripts/test-sycl.sh [--hardware]" >&2 && exit 2 ;;
esac

set_up_tests
once sycl install_sycl intel-sycl-rt==2026.2.1
configure -DHALIDE_ZE_EXAMPLES=ON -DHALIDE_ZE_SYCL_ROOT="$tools/sycl"
cmake --build "$build" --parallel "$(nproc)" --target sycl_example sycl_header
test=$build/tests-c/sycl/sycl_header
export ONEAPI_DEVICE_SELECTOR='level_zero:*' HL_ZE_FALLBACK=0

if [ "${1:-}" = --hardware ]; then
    "$test"
    exec "$build/examples/sycl_example"
fi
[ -n "$conda" ] || { echo "The simulated drivers need micromamba, mamba or conda." >&2 && exit 1; }
set_up_intel_22
set_up_intel_cpu
set_up_intel_current
on_intel_22 tgllp
on_intel_22 dg2 HardwareInfoOverride=1x4x16
for product in bmg lnl mtl; do on_intel_current $product; done
