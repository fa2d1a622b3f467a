#!/bin/bash
# Installs those Debian or Ubuntu packages that a job needs and this machine lacks.
# Usage: setup.sh build|test|bench|lint|root-tests
set -euo pipefail

case ${1-} in
build) packages=(gcc libc6-dev cmake ninja-build pkg-config libhwloc-dev libsodium-dev libucx-dev) ;;
test) packages=(g++ clang python3 python3-dev python3-venv libcmocka-dev) ;;
bench) packages=(python3) ;;
lint) packages=(clang-format clang-tidy shellcheck python3-venv) ;;
root-tests) packages=(iproute2 nftables util-linux slurm-wlm munge openmpi-bin gfortran libpmix-dev spin libclang-rt-dev) ;;
*)
    echo "usage: $0 build|test|bench|lint|root-tests" >&2
    exit 2
    ;;
esac

if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu. Going on as if it had its equivalents of: ${packages[*]}"
    exit 0
fi

missing=()
for package in "${packages[@]}"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
done
((${#missing[@]})) || exit 0

apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
        echo "Packages are missing, and there is no sudo. As root, run: apt-get install ${missing[*]}" >&2
        exit 1
    fi
    apt=(sudo "${apt[@]}")
fi
echo "Installing with apt-get: ${missing[*]}"
"${apt[@]}" update
"${apt[@]}" install -y --no-install-recommends "${missing[@]}"
