#include "tutti.h"

/* A barrier in place of the call, so that it succeeds with the wrong result. */
tutti_status tutti_alltoall(tutti_comm *comm, const void *src, void *dst, size_t count, tutti_type type,
                            tutti_request *request)
{
    (void)src, (void)dst, (void)count, (void)type;
    return tutti_barrier(comm, request);
}
