#!/bin/bash
# Builds typed.c as C11 and C++11, with gcc and with clang, without a warning; runs it; and sees its misuses refused.
# Usage: typed.sh INCLUDE_FOLDER LIBRARY
set -euo pipefail

source=$(dirname "$0")/typed.c
program=$(mktemp)
trap 'rm -f "$program"' EXIT

for compiler in "gcc -std=c11" "clang -std=c11" "g++ -x c++ -std=c++11" "clang++ -x c++ -std=c++11"; do
    read -ra compile <<<"$compiler -I$1"
    "${compile[@]}" -Wall -Wextra -pedantic -Wconversion -Werror "$source" -x none "$2" -o "$program"
    LD_LIBRARY_PATH=$(dirname "$2") "$program"
    for misuse in 1 2 3 4; do
        if "${compile[@]}" -fsyntax-only -DREFUSED=$misuse "$source" 2>/dev/null; then
            echo "$compiler accepted misuse $misuse"
            exit 1
        fi
    done
done
