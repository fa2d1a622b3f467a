#!/bin/bash
# Two ranks on each of two hosts.
# shellcheck source=tests/mpi/lib.sh
source "$SOURCE/tests/mpi/lib.sh"
compile behaviour cc -pthread "$here/behaviour.c"
export PRTE_MCA_plm_ssh_agent=$SOURCE/bench/remote.sh OMPI_MCA_btl=self,sm,tcp OMPI_MCA_btl_tcp_if_include=10.77.0.0/24
launcher+=(--host '10.77.0.1:2,10.77.0.2:2')

on_tutti 4 ./behaviour sum host
counted Allreduce 1 'spans hosts'
counted Barrier 1 handled
TUTTI_MPI_NETWORK=on on_tutti 4 ./behaviour sum host progress mixed persistent
shows '^tutti: [0-9]+ calls handled, 0 forwarded$'
