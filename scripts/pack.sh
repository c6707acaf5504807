#!/usr/bin/env bash
# Packs the test suite and the benchmark into one archive, for a machine with no Rust, Halide or network.
#   scripts/pack.sh                 builds them, and writes build/halide-ze-tests.tar.gz
#   scripts/pack.sh BUILD ARCHIVE   packs what the folder BUILD holds already
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

programs=(conformance conformance_on_cl conformance_under_halide)
case $# in
0)
    set_up_tests
    configure -DBUILD_TESTING=ON -DHALIDE_ZE_STACKS=hardware -DHALIDE_ZE_OLD_HALIDES=
    cmake --build "$build" --parallel "$(nproc)" --target "${programs[@]}" bench bench_pipelines
    archive=$build/halide-ze-tests.tar.gz
    ;;
2) build=$1 archive=$2 ;;
*) echo "usage: scripts/pack.sh [BUILD ARCHIVE]" >&2 && exit 2 ;;
esac

stage=$(mktemp -d)
trap 'rm -r "$stage"' EXIT
packed=$stage/halide-ze-tests
install -Dt "$packed" "$root/scripts/run-tests.sh"
install -Dt "$packed/bin" "$build/bin/halide-ze" "${programs[@]/#/$build/tests-c/programs/}"
install -Dt "$packed/lib" "$build"/lib/libhalide_ze{.so.0,_bridge.so}
ln -s libhalide_ze.so.0 "$packed/lib/libhalide_ze.so"
# The workers that have been built, with the modules of the realistic pipelines.
find "$build/bench" -maxdepth 1 -type f \( -name '*worker_*' -o -name 'pipeline_*.so' \) -exec install -Dt "$packed/bench" {} +
install -Dt "$packed/bench" "$root"/bench/*.py
install -Dt "$packed/bench/intel" "$root"/bench/intel/*.py
tar --create --gzip --owner=0 --group=0 --file "$archive" --directory "$stage" halide-ze-tests
echo "$archive"
