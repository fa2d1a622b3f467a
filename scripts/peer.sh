#!/bin/bash
# Installs one MPI from conda-forge, or oneCCL from PyPI, into build/peers/NAME, unless it is there.
# Usage: peer.sh openmpi|mpich|impi|oneccl
set -euo pipefail
cd "$(dirname "$0")/.."

case ${1-} in
openmpi) packages=(openmpi=5 ucx ucc) ;;
mpich) packages=(mpich=5) ;;
impi) packages=(impi_rt) ;;
oneccl)
    # Later releases need a library that their wheel lacks. The peer impi stands in for its dependencies.
    compgen -G "build/peers/oneccl/lib/*/*-packages/oneccl_cpu_devel-*" >/dev/null && exit
    exec python3 -m pip install --quiet --no-deps --ignore-installed --prefix build/peers/oneccl oneccl-cpu{,-devel}==2021.16.2
    ;;
*)
    echo "usage: $0 openmpi|mpich|impi|oneccl" >&2
    exit 2
    ;;
esac

prefix=$PWD/build/peers/$1
# The record of a package is written last, so an interrupted installation starts again.
compgen -G "$prefix/conda-meta/${packages[0]%=*}-*.json" >/dev/null && exit
if ! command -v micromamba >/dev/null; then
    echo "$1 comes from conda-forge through micromamba, which is not on PATH." >&2
    echo "It is a single program: see \"Micromamba Installation\" in the Mamba documentation." >&2
    exit 1
fi
echo "Installing into build/peers/$1: ${packages[*]}"
micromamba create --yes --quiet --root-prefix "$PWD/build/mamba" --prefix "$prefix" \
    --override-channels --channel conda-forge "${packages[@]}"
