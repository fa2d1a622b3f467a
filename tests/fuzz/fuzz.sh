#!/bin/bash
# fuzz.sh build | NAME: builds the fuzzers into ./fuzzers, or gives one a short run that depends on $SEED alone.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
if ! compgen -G "$(clang -print-resource-dir 2>/dev/null)/lib/*/libclang_rt.fuzzer*" >/dev/null; then
    echo "skipped: fuzzing needs clang and its run-time libraries"
    [[ ${CI:-} == true ]] && exit 1 || exit 77
fi
mkdir -p fuzzers
cd fuzzers
[[ $1 == build ]] || exec "./$1" -seed="${SEED:-1}" -runs=100000 -max_len=2048 -len_control=0 -use_value_profile=1

{
    echo "flags = -std=gnu11 -D_GNU_SOURCE -O1 -g -I$here/../../include -I$here/../../src" \
        "-fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all"
    cat <<'END'
rule compile
  command = clang $flags -MD -MF $out.d -c $in -o $out
  depfile = $out.d
rule archive
  command = rm -f $out && ar rcs $out $in
rule link
  command = clang $flags $in -lsodium -o $out
END
    objects=()
    for source in "$here"/../../src/{base,memory,boot}/*.c "$here"/../../src/{comm/{agreement,vote},net/channel*,plan/call}.c; do
        objects+=("objects/${source##*/src/}.o")
        echo "build ${objects[-1]}: compile $source"
    done
    echo "build library.a: archive ${objects[*]}"
    for source in "$here"/fuzz_*.c; do
        name=$(basename "$source" .c)
        echo "build objects/$name.o: compile $source"
        echo "build $name: link objects/$name.o library.a"
    done
} >build.ninja
ninja
