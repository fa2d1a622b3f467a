#!/bin/bash
# The scenes of oddities.c, with the counts that show who served them.
# shellcheck source=tests/mpi/lib.sh
source "$SOURCE/tests/mpi/lib.sh"
compile oddities cc -rdynamic "$here/oddities.c"

on_tutti 3 ./oddities gaps idle attributes session passive crowd patience
shows '^tutti: [0-9]+ calls handled, 2 forwarded$'
counted Allreduce 1 'not set up'
counted Iallreduce 1 operator
counted Ibarrier 1 handled

# With a limit, the same wait fails.
TUTTI_TIMEOUT=10h "${launcher[@]}" -n 3 tutti mpi ./oddities patience >output 2>&1 || true
shows '^failed: tutti: barrier .*waited'
