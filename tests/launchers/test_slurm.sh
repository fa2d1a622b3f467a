#!/bin/bash
# A Slurm cluster of the two hosts, with all its state in the scratch folder. Its daemons end with the hosts.
# shellcheck source=tests/launchers/lib.sh
source "$SOURCE/tests/launchers/lib.sh"
needs munged mungekey slurmctld slurmd srun sinfo

printf '127.0.0.1 localhost\n10.77.0.1 host0\n10.77.0.2 host1\n10.77.0.254 %s\n' "$(hostname)" >hosts
mount --bind hosts /etc/hosts
mkdir state host0 host1
export SLURM_CONF=$PWD/slurm.conf
cat >slurm.conf <<END
ClusterName=test
SlurmctldHost=$(hostname -s)(10.77.0.254)
SlurmUser=root
AuthInfo=socket=$PWD/munge.socket
StateSaveLocation=$PWD/state
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdSpoolDir=$PWD/%n
SlurmdPidFile=$PWD/%n.pid
TmpFS=$PWD/%n
ProctrackType=proctrack/pgid
TaskPlugin=task/none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
MailProg=/bin/true
NodeName=host[0-1] CPUs=4
PartitionName=all Nodes=ALL Default=YES
END
echo CgroupPlugin=cgroup/v1 >cgroup.conf

mungekey --create --keyfile munge.key
munged --force --socket "$PWD/munge.socket" --key-file "$PWD/munge.key" --pid-file "$PWD/munge.pid" \
    --log-file "$PWD/munge.log" --seed-file "$PWD/munge.seed"
slurmctld -D >slurmctld.log 2>&1 &
"$HOSTS" on 0 slurmd -D >host0.log 2>&1 &
"$HOSTS" on 1 slurmd -D >host1.log 2>&1 &
both_are_idle() {
    tail ./*.log >output
    [[ $(sinfo --noheader --states=idle --responding --format=%D 2>&1) == 2 ]]
}
eventually both_are_idle

expect 0 srun --mpi=pmix -N 1 -n 3 "$PROBE"
joined 3
lacks ' port'
expect 0 srun --mpi=pmix -N 2 -n 5 --distribution=cyclic "$PROBE"
joined 5
shows ' port'
expect 1 srun --mpi=none -N 2 -n 2 "$PROBE"
shows "use srun --mpi=pmix"
TUTTI_ROOT=host0:29500 TUTTI_SECRET=open-sesame expect 0 srun --mpi=none -N 2 -n 4 "$PROBE"
joined 4
