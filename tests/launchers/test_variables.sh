#!/bin/bash
# What the environment says, on one host, with no TCP port.
# shellcheck source=tests/launchers/lib.sh
source "$SOURCE/tests/launchers/lib.sh"

expect 0 "$PROBE"
joined 1
expect 0 env SLURM_NTASKS=4 SLURM_PROCID=0 WORLD_SIZE=1 "$PROBE"
joined 1

for variable in PMI_SIZE OMPI_COMM_WORLD_SIZE SLURM_STEP_NUM_TASKS WORLD_SIZE; do
    expect 1 env $variable=4 "$PROBE"
    shows "$variable=4 shows several ranks.*set TUTTI_ROOT"
done
expect 1 env TUTTI_RANK=1 "$PROBE"
shows "TUTTI_SIZE is not set"
expect 1 env TUTTI_RANK=2 TUTTI_SIZE=2 "$PROBE"
shows "TUTTI_RANK=2 and TUTTI_SIZE=2"
expect 1 env TUTTI_RANK=1 TUTTI_SIZE=2 "$PROBE"
shows "no way to meet"
expect 1 env TUTTI_RANK=1 TUTTI_SIZE=2 TUTTI_ID=5ec2e7 "$PROBE"
shows "TUTTI_ID: expected the 256 hex digits"
lacks 5ec2e7
for root in node node: :29500 node:70000 fd00::1:29500 "[::1:29500" node:http; do
    expect 1 env TUTTI_RANK=1 TUTTI_SIZE=2 "TUTTI_ROOT=$root" "$PROBE"
    shows "expected a host and a port"
done

# Without a secret, the root is only a name.
export TUTTI_ROOT=" TCP://Job-$$:29500 "
job 0 - - -
joined 3
lacks port
TUTTI_TRANSPORT=tcp job 1 - -
shows "TUTTI_SECRET"
expect 1 env TUTTI_RANK=1 TUTTI_SIZE=2 TUTTI_JOIN_TIMEOUT=200ms "$PROBE"
shows "^timeout.*rank 0 at TUTTI_ROOT is not there"

# Another launcher's variables give the rank and the size.
PMI_RANK=1 PMI_SIZE=2 "$PROBE" >second &
expect 0 env PMI_RANK=0 PMI_SIZE=2 "$PROBE"
wait $!
cat second >>output
joined 2
