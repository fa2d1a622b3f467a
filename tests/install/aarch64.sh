#!/bin/bash
# Cross-builds for AArch64 into build/aarch64, and runs the kernels' tests and the oracle under qemu-user.
# Usage: aarch64.sh [PATTERN], which chooses among the oracle's worlds
set -euo pipefail
cd "$(dirname "$0")/../.."
build=$PWD/build/aarch64
root=$build/root

# The machine's own packages and their lists stay as they are.
if [[ ! -e $root/complete ]]; then
    mkdir -p "$root/lists/partial"
    apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
        -o Dir::State::Lists="$root/lists" -o Dir::State::Status=/dev/null -o Dir::Cache="$root")
    "${apt[@]}" update
    (cd "$root" && "${apt[@]}" download libhwloc{15,-dev} libudev1 libcap2 libsodium{23,-dev} libcmocka{0,-dev} libucx-dev)
    for package in "$root"/*.deb; do
        dpkg --extract "$package" "$root"
    done
    touch "$root/complete"
fi

libraries=$root/usr/lib/aarch64-linux-gnu:$root/lib/aarch64-linux-gnu
# hwloc's own dependencies are wanted only by a static link.
sed -i '/^Requires.private:/d' "$root/usr/lib/aarch64-linux-gnu/pkgconfig/hwloc.pc"
PKG_CONFIG_SYSROOT_DIR=$root PKG_CONFIG_LIBDIR=$root/usr/lib/aarch64-linux-gnu/pkgconfig \
    cmake -S . -B "$build" -G Ninja --log-level=WARNING -DTUTTI_TESTS=ON -DTUTTI_WERROR=ON -DTUTTI_PYTHON=OFF \
    -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc \
    -DCMAKE_FIND_ROOT_PATH="$root" -DCMAKE_C_FLAGS="-isystem $root/usr/include -isystem $root/usr/include/aarch64-linux-gnu" \
    -DTUTTI_CUDA_KERNELS=OFF -DCMAKE_EXE_LINKER_FLAGS="-Wl,-rpath-link,$libraries"
cmake --build "$build" --target tutti_command test_fold_kernels api_oracle

emulated() {
    TUTTI_INTERFACE=lo qemu-aarch64 -L /usr/aarch64-linux-gnu -E LD_LIBRARY_PATH="$libraries" "$build/bin/$1" "${@:2}"
}

emulated tutti info | grep '^Instruction set *neon$'
emulated test_fold_kernels
emulated api_oracle local "${1:-*}"
