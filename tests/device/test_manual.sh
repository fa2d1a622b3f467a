#!/bin/bash
# The program and the commands of docs/cuda.md, and the benchmark's checks, on the stand-in.
# shellcheck source=../cli/lib.sh
source "$SOURCE/tests/cli/lib.sh"

block() {
    sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/{/^\`\`\`/!p}" "$SOURCE/docs/cuda.md"
}

block c >sum.c
expect 0 cc -Wall -Werror sum.c -I"$SOURCE/include" -isystem "$CUDA_HEADERS" -L"$BUILD/lib" -L"$BUILD/stand-in" \
    -Wl,-rpath,"$BUILD/lib" -ltutti -lcuda -o sum
block sh | grep -E '^([A-Z_]+=[a-z0-9]+ )*tutti ' | sed 's/256M/64k/g' >commands
expect 0 bash -e commands
shows '^rank 3: 10$'
shows 'Plain copies of 65536 B, in GB/s: [0-9.]+ on the device, [0-9.]+ to pinned memory, [0-9.]+ back'
shows ' 0  kernel$'
shows ' 0  (slices|flat|exchange)$'

export STAND_IN_DEVICES=2
expect 0 tutti bench all -n 3 --memory cuda -b 5k -e 5k -m all --iters 1 -w 0
shows 'Wrong elements: 0 OK'
expect 0 tutti bench -n 2 --threads --memory cuda -e 1k --iters 1 --json
python3 -c 'import json; r = json.load(open("output")); assert r["copies"]["device_gb_s"] > 0 == r["wrong"]'

TUTTI_LOG=on STAND_IN_REFUSES=cuIpcOpenMemHandle_v2 expect 0 tutti bench -n 2 --memory cuda -e 8 --iters 1
shows 'rank 0 stages its device buffers: the memory of rank 1 is out of reach: cuIpcOpenMemHandle failed'

# A file that is no library hides any real driver.
mkdir broken
touch broken/libcuda.so.1
LD_LIBRARY_PATH=broken expect 1 tutti bench --memory cuda
shows 'CUDA memory needs a driver'
LD_LIBRARY_PATH=broken expect 0 tutti bench -e 8
