#!/bin/bash
# The system's Open MPI, and the benchmark's if it is installed, on one host and on two.
# shellcheck source=tests/launchers/lib.sh
source "$SOURCE/tests/launchers/lib.sh"
needs mpirun.openmpi
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 TMPDIR=$PWD

# Stands in for ssh. A host's name is its address here.
cat >agent <<'END'
#!/bin/bash
exec "$HOSTS" on $((${1##*.} - 1)) sh -c "${*:2}"
END
chmod +x agent
export OMPI_MCA_plm_rsh_agent=$PWD/agent PRTE_MCA_plm_ssh_agent=$PWD/agent

for mpirun in "$(command -v mpirun.openmpi)" "${OPENMPI:-$SOURCE/build/peers/openmpi}/bin/mpirun"; do
    [[ -x $mpirun ]] || continue
    run=("$HOSTS" on 0 "$mpirun" --oversubscribe --bind-to none)
    "$mpirun" --version | sed -n 1p
    expect 0 "${run[@]}" -n 1 "$PROBE"
    joined 1
    expect 0 "${run[@]}" -n 4 "$PROBE"
    joined 4
    lacks ' port'
    expect 0 "${run[@]}" -n 5 --host 10.77.0.1:3,10.77.0.2:2 "$PROBE"
    joined 5
    shows ' port'
done
