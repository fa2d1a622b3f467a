#!/bin/bash
# The scenes of behaviour.c, with the counts that show who served them.
# shellcheck source=tests/mpi/lib.sh
source "$SOURCE/tests/mpi/lib.sh"
compile behaviour cc -pthread "$here/behaviour.c"

on_tutti 5 ./behaviour tree progress mixed persistent
shows '^tutti: [0-9]+ calls handled, 0 forwarded$'
counted Iallreduce 10 handled

on_tutti 3 ./behaviour fallbacks freeing errors
counted Scan 1 operator
counted Allreduce 1 datatype
counted Allreduce 1 'one rank'
counted Allreduce 1 intercommunicator
counted Ibarrier 1 'not set up'
counted Ibcast 1 handled
counted Bcast 1 'bad argument'
shows '^handler: .*tutti: allreduce #[0-9]+ .*rank 1 passed 2 x i32'
shows '^handler: .*rank 0 aborted: it sends itself more'

# Of the 100 that live at once, one takes over a team and 28 join; the last does once it has made 1,024 calls.
on_tutti 3 ./behaviour churn
counted Allreduce $((300 + 1 + 28 + 1101 - 1024)) handled

on_tutti 3 ./behaviour threads
counted Allreduce 200 handled
counted Iallreduce 180 handled
