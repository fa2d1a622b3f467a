#!/bin/bash
# The settings, the command, and the library by itself.
# shellcheck source=tests/mpi/lib.sh
source "$SOURCE/tests/mpi/lib.sh"
compile behaviour cc -pthread "$here/behaviour.c"

expect 0 readelf --dynamic --dyn-syms --wide "$layer"
lacks 'NEEDED.*libmpi|UND +(P?MPI|ompi|OMPI)'

expect 0 "${launcher[@]}" -n 2 ./behaviour ports
ports=$(grep ports output)
TUTTI_MPI_OFF=' MPI_Ibarrier, ALLREDUCE,bcats' expect 0 "${launcher[@]}" -n 2 env LD_PRELOAD="$layer" ./behaviour ports mixed host
shows "^$ports$"
shows '"bcats" has no effect'
counted Iallreduce 9 'turned off'
counted Ibarrier 9 'turned off'
counted Barrier 1 handled

# One rank's setting counts for all.
expect 0 "${launcher[@]}" -n 1 tutti mpi ./behaviour sum : -n 1 env TUTTI_MPI_OFF=all tutti mpi ./behaviour sum
counted Allreduce 1 'turned off'

TUTTI_TUNE=nonsense on_tutti 2 ./behaviour sum host
shows 'TUTTI_TUNE="nonsense".*MPI keeps'
counted Allreduce 1 'set-up failed'
counted Barrier 1 'set-up failed'

TUTTI_TIMEOUT=2s TUTTI_MPI_REPORT=off on_tutti 2 ./behaviour timeout
shows '^handler: .*waited 2 s for rank 1'
lacks 'calls handled'

# This stands in for an MPI that takes device buffers.
cc -shared -x c - -o device.so <<<'int MPIX_Query_cuda_support(void) { return 1; }'
expect 0 "${launcher[@]}" -n 2 env LD_PRELOAD="$PWD/device.so" tutti mpi ./behaviour sum
counted Allreduce 1 'buffers may be on a device'
expect 0 "${launcher[@]}" -n 2 env LD_PRELOAD="$PWD/device.so" TUTTI_MPI_HOST_BUFFERS=Yes tutti mpi ./behaviour sum
counted Allreduce 1 handled
MV2_USE_CUDA=1 expect 0 tutti mpi ./behaviour sum
counted Allreduce 1 'buffers may be on a device'

# With no launcher the program's libraries tell. An installed copy finds its own files wherever it is moved.
expect 0 cmake --install "$BUILD" --prefix first
mv first 'moved[1]'
expect 0 'moved[1]/bin/tutti' mpi ./behaviour sum
counted Allreduce 1 'one rank'
expect 0 'moved[1]/bin/tutti' mpi --abi "$abi" cat /proc/self/maps
shows 'moved\[1\]/.*libtutti\.so'
expect 1 tutti mpi true
shows 'cannot tell which MPI'
expect 127 tutti mpi --abi "$abi" ./missing
[[ $abi == mpich ]] && other=openmpi || other=mpich
exists "$BUILD/lib/libtutti-mpi-$other.so"
expect 1 tutti mpi --abi "$other" ./behaviour
shows "does not fit .*libmpi.*, which has the $abi ABI"
