#!/bin/bash
# client.F90 through mpif.h and through `use mpi_f08`.
# shellcheck source=tests/mpi/lib.sh
source "$SOURCE/tests/mpi/lib.sh"
needs gfortran

# runs CALLS ARGUMENT...
runs() {
    compile client gfortran -w -fallow-argument-mismatch "$here/client.F90" "${@:2}" -I"$headers"
    on_tutti 3 ./client
    shows "^tutti: $1 calls handled, 0 forwarded$"
}

# The MPI's modules may come from a later gfortran. What they use of the format has not changed, but its number has.
relabel_modules() {
    gfortran -c -ffree-form -x f95 - -o /dev/null <<<'module own; end module'
    local version module
    version=$(zcat own.mod | sed -nE "1s/[^']*('[0-9]+').*/\1/p")
    for module in "$headers"/*.mod; do
        zcat "$module" | sed -E "1s/'[0-9]+'/$version/" | gzip -1 >"${module##*/}"
    done
}

if [[ $abi == mpich ]]; then
    bindings=("${library%/*}/libmpifort.so.12")
else
    bindings=("${library%/*}"/libmpi_{usempif08,mpifh}.so.40)
fi
if [[ $mpi == openmpi4 ]]; then
    modules=("$clients"/debian/usr/lib/*/fortran/*/openmpi)
    runs 8 "${bindings[@]}"
    runs 8 -DF08 -I"${modules[0]}" "${bindings[@]}"
else
    relabel_modules
    runs 10 -DPERSISTENT "${bindings[@]}"
    runs 10 -DPERSISTENT -DF08 "${bindings[@]}"
fi
