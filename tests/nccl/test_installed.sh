#!/bin/bash
# An installed and moved copy: the manual's sample and commands, a client that uses dlopen, and the benchmark.
source "$(dirname "$0")/../cli/lib.sh"

block() {
    sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/{/^\`\`\`/!p}" "$SOURCE/docs/nccl.md"
}

expect 0 cmake --install "$BUILD" --prefix "$scratch/first"
export PREFIX=$scratch/moved
mv first "$PREFIX"
[[ -d $PREFIX/lib ]] || ln -s lib64 "$PREFIX/lib"
folder=$(realpath "$PREFIX/lib/tutti/nccl")

block c >sum.c
block sh >commands
expect 0 bash -e commands
[[ $(grep -c '^rank 3 has 10$' output) == 3 ]] || fail "each of the three ways must give the sum"

# shellcheck disable=SC2046
expect 0 env LD_LIBRARY_PATH="$folder" python3 "$SOURCE/tests/nccl/loader.py" "$folder/libnccl.so.2" \
    $(nm --dynamic --defined-only --format=just-symbols "$folder/libnccl.so.2")

expect 0 env PYTHONPATH="$SOURCE" python3 -B -m bench --build "$BUILD" --json results.json -r 1 --budget-ms 0.5 \
    -w tutti,as-nccl -l 3 -s 8,100k
shows '^one host +as-nccl +11 '
