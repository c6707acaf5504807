#!/usr/bin/env bash
# Installs what the other scripts need on Debian or Ubuntu, and defines how they configure.
# Source it. System packages go through apt; everything else goes into $tools.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
tools=${HALIDE_ZE_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/halide-ze-dev}
build=$root/build
export PATH=$tools/venv/bin:$tools/conda/bin:$PATH:$HOME/.cargo/bin
conda=$(command -v micromamba || command -v mamba || command -v conda || true)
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

# Unpacks packages without installing them, since that would add an OpenCL platform to the machine.
unpack() {
    local folder=$tools/$1 package
    shift
    rm -rf "$folder"
    mkdir -p "$folder/packages"
    (cd "$folder/packages" && "$@")
    for package in "$folder"/packages/*.deb; do dpkg -x "$package" "$folder"; done
    rm -r "$folder/packages"
}

# Downloads packages and their dependencies from Debian unstable, with an apt state of its own.
download_from_unstable() {
    local mirror
    apt_get check
    # shellcheck disable=SC2016  # apt expands the variable
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    [ -n "$mirror" ] || { echo "Intel's newest driver needs a Debian mirror among apt's sources" >&2 && exit 1; }
    mkdir -p lists/partial partial
    touch status
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror unstable main" >sources.list
    local apt=(apt-get -qq -y -o "Dir::State::lists=$PWD/lists" -o "Dir::State::status=$PWD/status"
        -o "Dir::Etc::sourcelist=$PWD/sources.list" -o Dir::Etc::sourceparts=- -o "Dir::Cache=$PWD"
        -o "Dir::Cache::archives=$PWD" -o Debug::NoLocking=1 -o "APT::Sandbox::User=$(id -un)")
    "${apt[@]}" update
    "${apt[@]}" install --download-only --no-install-recommends "$@"
}

make_venv() {
    python3 -m venv "$tools/venv"
    "$tools/venv/bin/pip" install --quiet "$@"
}

# Enough to build and run the examples and the benchmark.
set_up_basics() {
    install_packages build-essential ninja-build pkg-config python3-venv libpng-dev libze1 \
        ocl-icd-libopencl1 pocl-opencl-icd
    once venv make_venv halide==21.0.0 'cmake>=3.28,<5' 'mypy>=1.18,<3' 'pytest>=8,<10' 'ruff>=0.14,<0.17' \
        'scikit-build-core>=1.1,<2' 'auditwheel>=6,<7' patchelf pillow
}

set_up_tests() {
    set_up_basics
    install_packages doctest-dev libze-dev ocl-icd-opencl-dev python3-dev clinfo shellcheck valgrind file git ffmpeg
}

# Debian 12's Intel GPU driver.
set_up_intel_22() {
    install_packages libllvm14 libclang-cpp14
    once intel-22 unpack intel-22 apt_get download intel-opencl-icd libigc1 libigdfcl1 libigdgmm12 \
        libopencl-clang14 libllvmspirvlib14
}

# Intel's OpenCL for CPUs, a recent loader and cargo-deny. It needs $conda.
set_up_intel_cpu() {
    once conda "$conda" create --quiet --yes --prefix "$tools/conda" --override-channels \
        --channel conda-forge level-zero=1.33.1 intel-opencl-rt cargo-deny
}

# Intel's newest GPU drivers, for Level Zero and for OpenCL, with the newest headers, and its last for Gen9.
set_up_intel_current() {
    once intel-current unpack intel-current download_from_unstable libze-intel-gpu1 intel-ocloc \
        libigc2 libigdfcl2 libze1 libze-dev intel-opencl-icd
    once intel-legacy unpack intel-legacy download_from_unstable libze-intel-gpu-legacy1-1 \
        intel-ocloc-legacy libigc1 libigdfcl1 libze1
}

configure() {
    local packages
    packages=$(python -c 'import sysconfig; print(sysconfig.get_path("platlib"))')/halide/lib64/cmake
    cmake -S "$root" -B "$build" -G Ninja --log-level=WARNING -DHALIDE_ZE_TOOLS="$tools" \
        -DHalide_DIR="$packages/Halide" -DHalideHelpers_DIR="$packages/HalideHelpers" "$@" >/dev/null
}
