# shellcheck shell=bash
# Sourced with the name of an MPI, beside separate hosts. Sets up how to compile for it and how to launch it.
# shellcheck source=tests/launchers/lib.sh
source "$SOURCE/tests/launchers/lib.sh"
mpi=$1
export here=$SOURCE/tests/mpi
clients=$SOURCE/build/clients
prefix=$SOURCE/build/peers/$mpi
export TUTTI_MPI_REPORT=1 TMPDIR=$PWD UCX_TLS=self,sm

# exists FILE...: as `needs`.
exists() {
    for file; do
        [[ -e $file ]] || needs "$file"
    done
}

case $mpi in
openmpi*)
    abi=openmpi
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_mpi_yield_when_idle=1
    launcher=("$prefix/bin/mpirun" --oversubscribe --bind-to none)
    headers=$prefix/include
    library=$prefix/lib/libmpi.so.40
    ;;&
openmpi4)
    launcher[0]=mpirun.openmpi
    headers=$(echo "$clients"/debian/usr/lib/*/openmpi/include)
    library=$(echo /usr/lib/*/libmpi.so.40)
    ;;
mpich | impi)
    abi=mpich
    export MPIR_CVAR_CH4_NETMOD=ucx MPIR_CVAR_ENABLE_GPU=0 MPIR_CVAR_POLLS_BEFORE_YIELD=1
    export MPIR_CVAR_CH4_PROGRESS_THROTTLE=1 MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT=8
    launcher=("$prefix/bin/mpiexec.hydra" -launcher fork -iface lo -hosts localhost)
    headers=$SOURCE/build/peers/mpich/include
    library=$prefix/lib/libmpi.so.12
    ;;&
impi)
    # It is large, so only `make bench` installs it.
    CI=false exists "$library"
    unset "${!MPIR_CVAR_@}"
    export I_MPI_ROOT=$prefix I_MPI_FABRICS=shm I_MPI_PIN=0 I_MPI_WAIT_MODE=1
    ;;
esac
layer=$BUILD/lib/libtutti-mpi-$abi.so
needs "${launcher[0]}"
exists "$headers/mpi.h" "$layer"
links=("$library" "-Wl,-rpath,${library%/*}")

# compile PROGRAM COMPILER ARGUMENT...
compile() {
    expect 0 "${@:2}" -D_GNU_SOURCE -DOMPI_SKIP_MPICXX -isystem "$headers" -x none "${links[@]}" -o "$1"
}

# on_tutti RANKS PROGRAM...
on_tutti() {
    expect 0 "${launcher[@]}" -n "$1" tutti mpi "${@:2}"
}

# counted CALL COUNT OUTCOME: the report has this line.
counted() {
    shows "^  MPI_$1 +$2 (forwarded: )?$3"
}
