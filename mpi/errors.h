/* Failures, in MPI's terms. Each function returns an error code whose string is the whole message. */
#pragma once

#include "native.h"
#include "tutti.h"

int error_code(int class, const char *message);

/* For the thread's last call into Tutti, which returned `status`. */
int error_of_failure(tutti_status status);

static inline int error_of(tutti_status status)
{
    return status == TUTTI_OK ? MPI_SUCCESS : error_of_failure(status);
}

/* For a call that this rank alone cannot make: the others have chosen Tutti, and must not wait. */
int error_abort(tutti_comm *comm, const char *problem);

/* Calls the error handler of `comm`; or that of the world, if `comm` is null because it has been freed. */
int error_raise(MPI_Comm comm, int code);

/* Raises that the MPI underneath has no MPI_`name`. */
int error_missing(MPI_Comm comm, const char *name);
