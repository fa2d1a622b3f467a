#!/bin/bash
# The frame of the command, and `tutti info`.
source "$(dirname "$0")/lib.sh"

expect 0 tutti --version
shows '^tutti [0-9]+\.[0-9]+\.[0-9]+$'
expect 2 tutti
shows 'Commands:'
expect 2 tutti bnech
shows 'did you mean bench\?'

expect 0 tutti --help
commands=$(sed -nE '/Commands:/,/Options:/s/^  ([a-z]+) .*/\1/p' output)
[[ $commands == *bench*info*run* ]] || fail "commands are missing"
for command in $commands; do
    expect 0 tutti "$command" --help
    shows "^Usage: tutti $command"
    shows '^Examples:'
    shows "^  .*tutti $command"
    while read -r flag; do
        grep -qF -- "$flag" "$SOURCE"/docs/*.md || fail "the docs lack $command $flag"
    done < <(sed -nE 's/^  (-., |    )(--[a-z_-]+).*/\2/p' output | grep -vE '^--(help|usage)$')
    expect 2 tutti "$command" --no-such-flag
    shows "^tutti $command: unrecognized option"
done

expect 0 env TUTTI_TIMEOUT=' 90 s ' TUTTI_SECRET=opensesame TUTTI_ID=c0ffee TUTTI_ISA=portable tutti info
shows '^Instruction set +portable$'
shows '^Topology .* [0-9]+ cores?, '
shows '^Transports +shm, tcp'
shows '^  TUTTI_TIMEOUT=90 s$'
shows '^  TUTTI_WARN_AFTER=60s \(default\)$'
shows '^  TUTTI_SECRET=\(hidden\)$'
lacks 'opensesame|c0ffee'

expect 0 env HWLOC_SYNTHETIC='package:2 numa:1 l3:2 core:8 pu:2' tutti info
shows '2 packages, 2 NUMA nodes, 4 L3 caches, 32 cores, 64 hardware threads'

expect 1 env TUTTI_TIMEOUT=soon tutti info
shows 'TUTTI_TIMEOUT="soon": expected a duration'
expect 1 env TUTTI_TUNE=allreduce=rnig tutti info
shows 'rnig'
expect 0 env TUTTI_TIMOUT=5s tutti info
shows 'did you mean TUTTI_TIMEOUT'
expect 1 sh -c 'tutti info >/dev/full'
shows 'cannot write'
