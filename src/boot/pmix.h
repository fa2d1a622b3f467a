/* Meeting through the PMIx server of a launcher, such as Open MPI's mpirun or Slurm's srun --mpi=pmix. */
#pragma once

#include "base/settings.h"

/* Rank 0 creates an id and the others learn it. Blocks until all ranks have called. A size of 1 has no id. */
tutti_status pmix_share_id(const settings *s, tutti_id *id, int *rank, int *size);
