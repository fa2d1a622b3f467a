/* Every collective, type and operator of NCCL, against the serial oracle. */
#pragma once

#include "client.h"

/* Works on memory from ncclMemAlloc(), which is only reached by tutti_memory_copy() on `stream`. */
void matrix_run(member *me, ncclComm_t comm, cudaStream_t stream);
