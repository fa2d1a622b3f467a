#!/bin/bash
# Holds the library and its header against NVIDIA's, and runs the other tests again as clients of NVIDIA's header.
# Usage: test_abi.sh OBJECT..., those of the harness
source "$(dirname "$0")/../cli/lib.sh"
wanted=nvidia-nccl-cu13==2.32.7
real=$SOURCE/build/clients/$wanted
ours=$SOURCE/nccl/include
lib=$BUILD/lib

exported() {
    nm --dynamic --defined-only "$1" | awk '{ print $3 }' | sort
}

# Of NVIDIA's library only the list of symbols is kept. Its header needs just two names from CUDA's.
fetch() {
    python3 -m venv tools && tools/bin/pip --quiet --disable-pip-version-check download --no-deps $wanted || return
    python3 -c 'import sys, zipfile; zipfile.ZipFile(sys.argv[1]).extractall("wheel", sys.argv[2:])' ./*.whl \
        nvidia/nccl/{include/nccl.h,lib/libnccl.so.2}
    mkdir kept
    cp wheel/nvidia/nccl/include/nccl.h kept
    exported wheel/nvidia/nccl/lib/libnccl.so.2 >kept/symbols
    printf '#include <stddef.h>\ntypedef struct CUstream_st *cudaStream_t;\ntypedef struct CUevent_st *cudaEvent_t;\n' \
        >kept/cuda_runtime.h
    touch kept/cuda_fp16.h
    mkdir -p "$(dirname "$real")"
    mv kept "$real"
}

if [[ ! -d $real ]] && ! fetch; then
    [[ ${CI:-} != true ]] || fail "$wanted could not be installed"
    exit 77
fi

# Every symbol, and nothing but NCCL's. NVIDIA's have no versions, so no client asks for one.
exported "$lib/tutti/nccl/libnccl.so.2" >symbols
expect 0 comm -23 "$real/symbols" symbols
lacks .
expect 1 grep -vE '^p?nccl[A-Za-z0-9]+$' symbols
expect 0 readelf --dynamic "$lib/tutti/nccl/libnccl.so.2"
shows 'soname: \[libnccl\.so\.2\]'

# Every constant, type, field, initializer and prototype.
python3 "$SOURCE/tests/nccl/facts.py" -I"$real" >facts.cpp
expect 0 c++ -w -I"$real" facts.cpp -o real_facts
expect 0 c++ -w -I"$ours" facts.cpp -o our_facts
./our_facts >ours.txt
expect 0 ./real_facts
for fact in 'ncclBfloat16 = 9' 'pncclAllReduce' 'offsetof\(ncclConfigExt_t, val\.raw\)' 'INITIALIZER\)\.psk' 'NOCOLOR'; do
    shows "$fact"
done
diff output ours.txt >differences || fail "the headers differ: $(cat differences)"

# Tutti's header alone, and beside CUDA's types.
for compiler in 'gcc -x c -std=c11' 'clang++ -x c++ -std=c++11'; do
    for first in /dev/null "$real/cuda_runtime.h"; do
        # shellcheck disable=SC2086
        expect 0 $compiler -Wall -Wextra -Wpedantic -Werror -fsyntax-only -include "$first" -include "$ours/nccl.h" /dev/null
    done
done

here=$SOURCE/tests/nccl
flags=(-w -D_GNU_SOURCE -DSANITIZED=0 -I"$real" -I"$SOURCE/include" -I"$SOURCE/tests")
expect 0 cc "${flags[@]}" -c "$here"/{client,matrix}.c
for client in 'calls *' 'values matches*' 'comms [abjns]*'; do
    expect 0 cc "${flags[@]}" "$here/test_${client% *}.c" client.o matrix.o "$@" -o client \
        -L"$lib" -L"$lib/tutti/nccl" -lnccl -ltutti -lcmocka -lm
    expect 0 env LD_LIBRARY_PATH="$lib/tutti/nccl:$lib" ./client local "${client#* }"
done
