#!/bin/bash
# mpi4py's own tests of collectives and requests. It loads its MPI privately, long after the layer.
# shellcheck source=tests/mpi/lib.sh
source "$SOURCE/tests/mpi/lib.sh"
exists "$clients/mpi4py/test/main.py"
export PYTHONPATH=$clients/mpi4py MPI4PY_LIBMPI=$library LD_LIBRARY_PATH=${library%/*}

on_tutti 2 python3 -B "$clients/mpi4py/test/main.py" -i 'test_cco_' -i 'test_request' -e _ngh_
shows '^OK'
for call in Allreduce Bcast Alltoallv Reduce_scatter_block Iallreduce Igatherv Allreduce_init Scatterv_init; do
    counted $call '[0-9]+' handled
done
