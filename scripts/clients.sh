#!/bin/bash
# Unpacks outside MPI programs into build/clients/NAME, unless they are there. Nothing is installed.
# Usage: clients.sh debian|mpi4py...
#   debian   hpcc, the BLAS that it needs, and the headers of the system's Open MPI
#   mpi4py   its wheel, NumPy, and the tests from its source distribution
# A failure ends with 77, which skips a test, unless CI is true.
set -euo pipefail
mkdir -p "$(dirname "$0")/../build/clients"
cd "$(dirname "$0")/../build/clients"
trap '[[ ${CI:-} == true ]] || exit 77' ERR
set -o errtrace

fetch_debian() {
    apt-get -qq -o APT::Sandbox::User=root download hpcc libblas3 libopenmpi-dev
    for package in ./*.deb; do
        dpkg --extract "$package" .
    done
}

fetch_mpi4py() {
    python3 -m venv tools
    local pip=(tools/bin/pip --quiet --disable-pip-version-check) wanted=mpi4py==4.1.2
    "${pip[@]}" install --only-binary :all: --target . $wanted numpy
    "${pip[@]}" download --no-deps --no-binary mpi4py $wanted
    tar --extract --file mpi4py-*.tar.gz --strip-components 1 --wildcards 'mpi4py-*/test' --no-wildcards-match-slash
    rm -r tools
}

for name; do
    [[ ! -d $name ]] || continue
    echo "Unpacking into build/clients/$name"
    rm -rf "$name.part"
    mkdir "$name.part"
    cd "$name.part"
    "fetch_$name"
    cd ..
    mv "$name.part" "$name"
done
