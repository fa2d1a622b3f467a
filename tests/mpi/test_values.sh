#!/bin/bash
# values.c, as C and in one more way: with large counts, or else as C++.
# shellcheck source=tests/mpi/lib.sh
source "$SOURCE/tests/mpi/lib.sh"

all_handled() {
    on_tutti "$@"
    shows "^tutti: $(sed -nE 's/^made ([0-9]+) calls$/\1/p' output) calls handled, 0 forwarded$"
}

compile values cc "$here/values.c"
all_handled 3 ./values
if [[ $abi == mpich ]]; then
    compile other cc -DLARGE "$here/values.c"
else
    compile other c++ -x c++ "$here/values.c"
fi
all_handled 2 ./other
