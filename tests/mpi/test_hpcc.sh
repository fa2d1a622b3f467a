#!/bin/bash
# Debian's binary of the HPC Challenge, which verifies its own results.
# shellcheck source=tests/mpi/lib.sh
source "$SOURCE/tests/mpi/lib.sh"
exists "$clients/debian/usr/bin/hpcc"
sed -E 's/^[0-9]+( +Ns)/300\1/' "$clients/debian/usr/share/doc/hpcc/examples/_hpccinf.txt" >hpccinf.txt
blas=("$clients"/debian/usr/lib/*/blas)

on_tutti 4 env LD_LIBRARY_PATH="${library%/*}:${blas[0]}" "$clients/debian/usr/bin/hpcc"
shows '^tutti: [0-9]{3,} calls handled'
counted Alltoall '[0-9]+' handled
mv hpccoutf.txt output
shows '^Success=1$'
shows '1 tests completed and passed residual checks'
shows '^MPIRandomAccess_Errors=0$'
shows '^MPIFFT_maxErr=[0-9.]+e-1[0-9]$'
lacks 'FAILED|[1-9][0-9]* tests completed and failed'
