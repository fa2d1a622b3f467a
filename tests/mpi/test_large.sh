#!/bin/bash
# large.c, whose calls must all be served.
# shellcheck source=tests/mpi/lib.sh
source "$SOURCE/tests/mpi/lib.sh"
compile large cc -rdynamic "$here/large.c"
on_tutti 2 ./large
shows '^tutti: [1-9] calls handled, 0 forwarded$'
