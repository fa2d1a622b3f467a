#!/bin/bash
# client.cpp, whose calls must all be served.
# shellcheck source=tests/mpi/lib.sh
source "$SOURCE/tests/mpi/lib.sh"
compile client c++ -pthread "$here/client.cpp"
on_tutti 3 ./client
shows '^tutti: 7 calls handled, 0 forwarded$'
