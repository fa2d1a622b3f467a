#!/bin/bash
# `tutti bench`
source "$(dirname "$0")/lib.sh"
quick=(--iters 1 -w 0)

rows_are() {
    [[ $(grep -vc '^#' output) == "$1" ]] || fail "expected $1 rows"
    shows '^# Wrong elements: 0 OK$'
}

# Every collective and mode, with each kind of rank and memory: 16 with three sizes, and the barrier.
for how in "-n 3" "-n 4 --threads --memory heap" "-n 2 --memory heap -r 1" "-n 1"; do
    # shellcheck disable=SC2086
    expect 0 tutti bench all $how -m all -b 8 -e 128k -f 128 "${quick[@]}"
    rows_are $((4 * (16 * 3 + 1)))
done
expect 0 env TUTTI_TRANSPORT=tcp tutti bench all -n 3 -r 2 -b 100k -e 100k "${quick[@]}"
shows '3 ranks as processes on 3 hosts'
rows_are 17

expect 0 tutti bench allreduce,scan -n 3 -d all -o all -b 10k -e 10k "${quick[@]}"
shows ' f8e4m3 +avg '
shows ' f64_loc +minloc '
lacks ' f32 +band '
shows '^# Wrong elements: 0 OK$'

# Under a launcher, alone, and with the defaults
expect 0 tutti run -n 2 tutti bench Reduce-Scatter -d 'BF16, i64' -b 1KiB -e 3k -i 1k "${quick[@]}"
shows '2 ranks as processes on 1 host,'
shows '^ +3072 +768 +bf16 +sum +-1 '
rows_are 6
expect 0 tutti bench -e 8
shows 'pass -n'
expect 0 tutti bench -n 2 "${quick[@]}"
shows '^ +33554432 +8388608 +f32 +sum '
rows_are 12

expect 0 tutti bench allreduce allgather sendrecv -n 4 -b 4k -e 4k --json
python3 - <<'END' || fail "wrong JSON"
import json, math
report = json.load(open("output"))
assert (report["ranks"], report["hosts"], report["wrong"]) == (4, 1, 0)
rows = {row["collective"]: row for row in report["results"]}
for name, count, factor in ("allreduce", 1024, 1.5), ("allgather", 256, 0.75), ("sendrecv", 1024, 1):
    row, result = rows[name], rows[name]["out_of_place"]
    assert (row["bytes"], row["count"]) == (4096, count)
    assert math.isclose(result["algbw_gb_s"], 4.096 / result["time_us"], rel_tol=1e-4)
    assert math.isclose(result["busbw_gb_s"], factor * result["algbw_gb_s"], rel_tol=1e-4)
    assert (row["in_place"] is None) == (name == "sendrecv")
END

# An alltoall that moves nothing leaves all 2 x 1024 elements wrong out of place, and half of them in place.
for ranks in --threads -n2; do
    expect 1 tutti_faulty bench alltoall -n 2 $ranks -b 4k -e 4k "${quick[@]}"
    shows ' 2048 .* 1024  '
    shows '^# Wrong elements: 3072 FAILED$'
done

refuses() {
    expect 2 tutti bench "${@:2}"
    shows "$1"
}
refuses 'did you mean allreduce' all_reduce
refuses 'did you mean bf16' -d bf17
refuses 'band.*f32|f32.*band' -o band
refuses '-b 2048 is above -e 1024' -b 2k -e 1k
refuses '-b "big": expected a size' -b big
refuses '-f "1": expected a whole number from 2' -f 1
refuses 'expected a rank below 2' broadcast -n 2 -r 2
refuses '--threads needs -n' --threads
expect 1 tutti bench -n 2 -e 15T
shows 'do not fit'
