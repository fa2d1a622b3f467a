#!/bin/bash
# The driver of `make bench`, with the contenders that need no peer.
source "$(dirname "$0")/lib.sh"
export PYTHONPATH=$SOURCE
contest=(python3 -B -m bench --build "$BUILD" --json results.json -r 3 --budget-ms 0.5)

expect 0 "${contest[@]}" -w tutti,floor -l 2,3,4/2 -s 8,100,20000,3M --also 'portable TUTTI_ISA=portable'
shows '^one host +floor +63 '
shows '^one host, reductions +portable +24 '

# Every call in every mode, each checked.
expect 0 "${contest[@]}" -w tutti -l 3 -s 100k -x 116 -r 1
shows '^layout 3 +tutti +116 '
shows '^scatterv +persistent '

expect 1 "${contest[@]}" -w floor -l 2 -s 64 --also "faulty LD_PRELOAD=$BUILD/lib/libfaulty.so"
shows '^allgather '
shows 'faulty gave a wrong result.*alltoall'
expect 1 "${contest[@]}" -w floor -l 2 -s 64 --also 'broken TUTTI_TIMEOUT=soon'
shows 'broken ended in layout 2'
expect 2 "${contest[@]}" -s 4X
shows 'expected sizes'

# Ratios pair the rounds. In the first cell Open MPI has the lowest median time, but MPICH the lowest median ratio.
cat >rounds.json <<'END'
{"machine": "", "versions": {}, "cells": [
 {"layout": "2", "collective": "allreduce", "bytes": 8, "type": "f32", "mode": "blocking", "link_bytes": {},
  "microseconds": {"tutti": [1, 2, 10], "openmpi": [5, 10, 50], "mpich": [4, 30, 40]}},
 {"layout": "2", "collective": "alltoall", "bytes": 4096, "type": "f32", "mode": "blocking", "link_bytes": {},
  "microseconds": {"tutti": [2, 2, 2], "openmpi": [0.5, 0.5, 9], "mpich": [7, 7]}}]}
END
expect 0 "${contest[@]}" --replay rounds.json -w tutti,openmpi,mpich
shows '^allreduce +blocking +f32 +8 +2.00 +10.00 +30.00 +4.00$'
shows '^one host +tutti +2 +1.00 +0.25 at alltoall 4Ki in layout 2$'
shows '^one host, reductions +tutti +1 +4.00 '
