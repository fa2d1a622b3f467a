#!/bin/bash
# `tutti plan`, against figures that can be worked out by hand.
source "$(dirname "$0")/lib.sh"

# 2 x 63/64 of the vector crosses each link, which takes 42.3 ms at 25 Gbit/s.
expect 0 tutti plan allreduce --hosts 64 --ranks 4096 --size 64M
shows '^\* [a-z]+ +owners +[0-9]+ rails .* 126 MiB'
shows 'Lower bound +126 MiB +42.3 ms'
shows 'ring .* other bits'

expect 0 tutti plan All-Reduce -H 64 -n 4096 -s 8 -d i32 --latency "1.5 ms"
shows 'links of 1.5 ms'
shows '^\* doubling +all +leader'
lacks 'other bits'

for rate in 8Gbit/s "8 gbps" 8Gb/s 1GB/s 8000Mbit; do
    expect 0 tutti plan broadcast -s 1000000000 --bandwidth "$rate"
    shows 'Lower bound +954 MiB +1 s'
done

# Round-robin ranks fold no floats within a host, but they do fold integers.
expect 0 tutti plan -H 2 -n 4 -s 64M --placement round_robin
shows '^\*.* 96 MiB'
expect 0 tutti plan -H 2 -n 4 -s 64M --placement round_robin --type i64
shows '^\*.* 64 MiB'

TUTTI_TUNE=alltoall=bruck expect 0 tutti plan alltoall -H 7
shows '^\* bruck +owners +none +3 '
expect 0 tutti plan scan -H 5 --tune "bruck, ring"
shows '^\* ring +prefix +none +4 '
expect 0 tutti plan barrier -H 1 -n 4
shows 'On one host'

expect 2 tutti plan alreduce
shows 'did you mean allreduce'
expect 2 tutti plan -H 8 -n 4
shows '4 is too few for 8 hosts'
expect 2 tutti plan --latency 10
shows 'with its unit'
expect 2 tutti plan --bandwidth -1GB/s
expect 2 tutti plan reduce --root 2
expect 2 tutti plan -s 6
expect 2 tutti plan -H 65537
expect 1 tutti plan --op band
shows 'band.*f32|f32.*band'
expect 1 tutti plan --tune rign
shows 'did you mean ring'
