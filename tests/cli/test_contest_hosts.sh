#!/bin/bash
# The driver of `make bench` between hosts.
source "$(dirname "$0")/lib.sh"
"$SOURCE/scripts/hosts.sh" run 1 true
unset TUTTI_INTERFACE

expect 0 env PYTHONPATH="$SOURCE" python3 -B -m bench --build "$BUILD" --json results.json -r 1 --budget-ms 0.5 \
    -w tutti,floor -l 2x1,3+2,2x2@1gbit -s 8,1M
shows '^layout 2x1 +floor +11 '
shows '^reduce_scatter +blocking +bf16 +1Mi '
shows '^tutti: f32 allreduce 1Mi in layout 2x1 moves 1\.0. times the least bytes$'
shows "^tutti: f32 allreduce 1Mi in layout 2x2@1gbit moves .* times a plain TCP stream's time"
