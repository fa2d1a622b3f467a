#!/bin/bash
# GPU machines often have CUDA and CMake, but no network. This carries the rest of what `make test-gpu` needs to one.
# Usage: gpu-kit.sh pack          unpacks Debian's or Ubuntu's packages into build/gpu-kit
#        gpu-kit.sh COMMAND...    runs a command, with that folder's files if it exists
set -euo pipefail
kit=$(realpath -m "$(dirname "$0")/../build/gpu-kit")

if [[ $1 == pack ]]; then
    rm -rf "$kit"
    mkdir -p "$kit"
    cd "$kit"
    apt-get -qq download libhwloc-dev libhwloc15 libudev1 libsodium-dev libsodium23 libucx-dev libcmocka-dev libcmocka0 \
        pkgconf-bin libpkgconf3
    for package in *.deb; do
        dpkg-deb --extract "$package" .
    done
    rm -r ./*.deb usr/share
    # Nothing is linked statically, and links may not survive the journey.
    find . \( -name '*.a' -o -xtype l \) -delete
    find . -type l -exec sh -c 'cp --remove-destination "$(realpath "$1")" "$1"' - {} \;
    sed -i '/^Requires.private/d' usr/lib/*/pkgconfig/*.pc
    exit
fi

if [[ -d $kit ]]; then
    platform=$(uname -m)-linux-gnu
    libraries=$kit/usr/lib/$platform
    export PKG_CONFIG=$kit/usr/bin/pkgconf PKG_CONFIG_LIBDIR=$libraries/pkgconfig PKG_CONFIG_SYSROOT_DIR=$kit
    export CMAKE_PREFIX_PATH=$kit/usr${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}
    export C_INCLUDE_PATH=$kit/usr/include/$platform${C_INCLUDE_PATH:+:$C_INCLUDE_PATH}
    export LD_LIBRARY_PATH=$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
fi
exec "$@"
