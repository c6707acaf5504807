#!/usr/bin/env bash
# Installs what the other scripts need on Debian or Ubuntu, and defines how they configure.
# Source it. System packages go through apt; everything else goes into $tools.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
tools=${HALIDE_ZE_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/halide-ze-dev}
build=$root/build
export PATH=$tools/venv/bin:$tools/conda/bin:$PATH:$HOME/.cargo/bin
mkdir -p "$tools"

apt_get() {
    local sudo=()
    [ "$(id -u)" = 0 ] || sudo=(sudo)
    if [ -z "${lists_are_fresh:-}" ]; then
        "${sudo[@]}" apt-get update -qq
        lists_are_fresh=1
    fi
    [ "$1" = install ] || sudo=()
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -y --no-install-recommends "$@" >/dev/null
}

install_packages() {
    local package missing=()
    for package; do
        [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
    done
    [ ${#missing[@]} = 0 ] || apt_get install "${missing[@]}"
}

# Runs a command that fills $tools/NAME, unless it has succeeded before with the same arguments.
once() {
    local stamp=$tools/$1.done
    shift
    [ "$(cat "$stamp" 2>/dev/null)" != "$*" ] || return 0
    "$@"
    echo "$*" >"$stamp"
}

make_venv() {
    python3 -m venv "$tools/venv"
    "$tools/venv/bin/pip" install --quiet "$@"
}

# Enough to build and run the examples and the benchmark.
set_up_basics() {
    install_packages build-essential ninja-build pkg-config python3-venv libpng-dev libze1 \
        ocl-icd-libopencl1 pocl-opencl-icd
    once venv make_venv halide==21.0.0 'cmake>=3.28,<5' 'mypy>=1.18,<3' 'pytest>=8,<10' 'ruff>=0.14,<0.17'
}

set_up_tests() {
    set_up_basics
    install_packages libze-dev ocl-icd-opencl-dev python3-dev clinfo shellcheck valgrind file git
}

configure() {
    local packages
    packages=$(python -c 'import sysconfig; print(sysconfig.get_path("platlib"))')/halide/lib64/cmake
    cmake -S "$root" -B "$build" -G Ninja --log-level=WARNING -DHALIDE_ZE_TOOLS="$tools" \
        -DHalide_DIR="$packages/Halide" -DHalideHelpers_DIR="$packages/HalideHelpers" "$@" >/dev/null
}
