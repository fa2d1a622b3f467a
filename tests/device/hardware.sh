#!/bin/bash
# Runs the tests of CUDA buffers on real GPUs: all of them, and then the oracle under compute-sanitizer.
# Usage: hardware.sh TUTTI PROGRAM...
set -euo pipefail
tutti=$1
shift
export TUTTI_INTERFACE=lo

sanitizer=$(PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin command -v compute-sanitizer) || sanitizer=

set -x
"$tutti" bench all -n 3 --memory cuda -b 1M -e 1M
for program in "$@"; do
    "$program" local
done
"$tutti" bench allreduce -n 2 --memory cuda -b 256M -e 256M
TUTTI_CUDA_DIRECT=off "$tutti" bench allreduce broadcast -n 2 --memory cuda -b 256M -e 256M
set +x

if [[ -z $sanitizer ]]; then
    echo "The tests passed, but compute-sanitizer is missing: put the CUDA toolkit's bin folder on the PATH." >&2
    exit 1
fi
# Some errors of the driver are answers, such as that a peer's memory is mapped already.
for tests in 'every_type_and_operator: [1-7],*' 'all_on_devices: [23],*' 'mixed_kinds: 3,*'; do
    "$sanitizer" --tool memcheck --target-processes all --report-api-errors no --error-exitcode 1 "$1" local "$tests"
done
