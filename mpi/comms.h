/* Which team serves an MPI communicator. */
#pragma once

#include "team.h"

void comms_open(void);
void comms_close(void);

/* Sets the communicator up if the call `may_block` on all its ranks. */
reason comm_find_team(MPI_Comm comm, bool may_block, team **out);

/* MPI_COMM_NULL_COPY_FN, which is a symbol in some MPIs. */
MPI_Comm_copy_attr_function comm_copy_nothing;
