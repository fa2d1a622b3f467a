#!/bin/bash
# Installs those Debian or Ubuntu packages that a job needs and this machine lacks.
# Usage: setup.sh JOB, which is one of the cases below
set -euo pipefail

case ${1-} in
build) packages=(gcc libc6-dev cmake ninja-build pkg-config libhwloc-dev libsodium-dev libucx-dev) ;;
test) packages=(g++ clang python3 python3-dev python3-venv libcmocka-dev git ccache) ;;
bench) packages=(g++ python3 python3-dev python3-venv) ;;
lint) packages=(clang-format clang-tidy shellcheck python3-venv) ;;
root-tests) packages=(iproute2 nftables util-linux slurm-wlm munge openmpi-bin gfortran libpmix-dev spin libclang-rt-dev
    bash-completion zsh mandoc dpkg-dev file) ;;
deb) packages=(dpkg-dev file) ;;
debian) packages=(debootstrap git) ;;
aarch64) packages=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user) ;;
avx512) packages=(bochs bochs-term bochsbios vgabios isolinux syslinux-common genisoimage cpio) ;;
*)
    echo "usage: $0 JOB, which is one of: $(sed -nE 's/^([a-z0-9-]+)\) .*/\1/p' "$0" | xargs)" >&2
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
    if ! sudo -p "Password of %p, to install ${missing[*]}: " true; then
        echo "Packages are missing, and sudo cannot install them. As root, run: apt-get install ${missing[*]}" >&2
        exit 1
    fi
    apt=(sudo "${apt[@]}")
fi
echo "Installing with apt-get: ${missing[*]}"
"${apt[@]}" update
"${apt[@]}" install -y --no-install-recommends "${missing[@]}"
