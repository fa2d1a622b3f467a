#!/bin/bash
# client.F90 through mpif.h, and through `use mpi_f08` where the MPI's modules come from this gfortran.
# shellcheck source=tests/mpi/lib.sh
source "$SOURCE/tests/mpi/lib.sh"
needs gfortran

# runs CALLS ARGUMENT...
runs() {
    compile client gfortran -w -fallow-argument-mismatch -I"$headers" "$here/client.F90" "${@:2}"
    on_tutti 3 ./client
    shows "^tutti: $1 calls handled, 0 forwarded$"
}

case $mpi in
mpich) runs 8 -DPERSISTENT "${library%/*}/libmpifort.so.12" ;;
openmpi) runs 8 -DPERSISTENT "${library%/*}/libmpi_mpifh.so.40" ;;
openmpi4)
    runs 7 "${library%/*}/libmpi_mpifh.so.40"
    modules=("$clients"/debian/usr/lib/*/fortran/*/openmpi)
    runs 7 -DF08 -I"${modules[0]}" "${library%/*}"/libmpi_{usempif08,mpifh}.so.40
    ;;
esac
