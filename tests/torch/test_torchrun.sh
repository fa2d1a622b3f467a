#!/bin/bash
# Runs training.py under torchrun, on the hosts of hosts.sh.
# Usage: test_torchrun.sh RANKS_PER_HOST
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

launchers=()
for ((host = 0; host < HOST_COUNT; host++)); do
    TUTTI_LOG=1 "$HOSTS" on $host torchrun --nnodes "$HOST_COUNT" --node-rank $host --nproc-per-node "$1" \
        --master-addr 10.77.0.1 --master-port 29500 --local-addr 10.77.0.$((host + 1)) \
        "$(dirname "$0")/training.py" "$scratch/checkpoint" "$HOST_COUNT" >"$scratch/$host.log" 2>&1 &
    launchers+=($!)
done
status=0
for launcher in "${launchers[@]}"; do
    wait "$launcher" || status=$?
done
grep --no-filename --invert-match '^tutti: ' "$scratch"/*.log
((status == 0))
[[ $(grep --count 'matches one process' "$scratch/0.log") == 7 ]]
grep --quiet "world.: $HOST_COUNT host" "$scratch/0.log"
