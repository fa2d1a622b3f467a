#!/bin/bash
# check.sh holds|fails MODEL [DEFINE...]: searches all states of a model with spin, and expects no error, or one.
set -euo pipefail
if ! command -v spin >/dev/null; then
    echo "skipped: spin is not installed"
    [[ ${CI:-} == true ]] && exit 1 || exit 77
fi
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp "$2" "$scratch/model.pml"
cd "$scratch"
defines=("${@:3}")
spin "${defines[@]/#/-D}" -a model.pml
cc -O1 -w -DSAFETY -DCOLLAPSE -DNOFAIR -o pan pan.c
./pan -m100000 -w22 | tee report | grep -E 'errors:|states, stored|violated|invalid end|too small'
if [[ $1 == holds ]]; then
    grep -q 'errors: 0' report && ! grep -qE 'too small|not completed' report
else
    grep -qE 'pan:1: (assertion violated|invalid end state)' report
fi
