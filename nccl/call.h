/* A collective or a message on its way to Tutti. */
#pragma once

#include "batch.h"

/* The numbers of NCCL's types and built-in operators are Tutti's. */
_Static_assert((int)ncclFloat8e5m2 == TUTTI_F8E5M2 && (int)ncclAvg == TUTTI_AVG, "the enumerations have drifted apart");

typedef enum { ALLREDUCE, REDUCE, REDUCE_SCATTER, BROADCAST, ALLGATHER, ALLTOALL, GATHER, SCATTER, SEND, RECV } motion;

typedef struct {
    motion motion;
    const void *src;
    void *dst;
    size_t count;
    ncclDataType_t type;
    ncclRedOp_t op;
    int peer; /* or root */
} call;

/* A receive needs an `envelope`, for call_check_envelope(). */
static ALWAYS_INLINE tutti_status call_start(tutti_comm *core, call c, tutti_envelope *envelope, tutti_request *request)
{
    tutti_type type = (tutti_type)c.type;
    switch (c.motion) {
    case ALLREDUCE:
        return tutti_allreduce(core, c.src, c.dst, c.count, type, c.op, request);
    case REDUCE:
        return tutti_reduce(core, c.src, c.dst, c.count, type, c.op, c.peer, request);
    case REDUCE_SCATTER:
        return tutti_reduce_scatter(core, c.src, c.dst, c.count, type, c.op, request);
    case BROADCAST:
        return tutti_broadcast(core, c.src, c.dst, c.count, type, c.peer, request);
    case ALLGATHER:
        return tutti_allgather(core, c.src, c.dst, c.count, type, request);
    case ALLTOALL:
        return tutti_alltoall(core, c.src, c.dst, c.count, type, request);
    case GATHER:
        return tutti_gather(core, c.src, c.dst, c.count, type, c.peer, request);
    case SCATTER:
        return tutti_scatter(core, c.src, c.dst, c.count, type, c.peer, request);
    case SEND:
        return tutti_send(core, c.src, c.count, type, c.peer, 0, request);
    default:
        return tutti_recv(core, c.dst, c.count, type, c.peer, 0, envelope, request);
    }
}

/* Tutti lets a message be shorter than its receive, and NCCL does not. */
ncclResult_t call_check_envelope(size_t count, const tutti_envelope *envelope);

/* Takes over the caller's entry into `comm`. */
ncclResult_t call_in_batch(const char *function, ncclComm_t comm, call c, cudaStream_t stream,
                           const ncclCollConfig_t *config);

/* Whether Tutti reads these arguments as NCCL does. It has more types and operators, and receives from any rank. */
static ALWAYS_INLINE bool call_is_plain(call c)
{
    return (unsigned)c.type < ncclNumTypes && (unsigned)c.op < ncclNumOps && (c.motion != RECV || c.peer >= 0);
}

static ALWAYS_INLINE ncclResult_t call_submit(const char *function, ncclComm_t comm, call c, cudaStream_t stream,
                                              const ncclCollConfig_t *config)
{
    if (unlikely(handle_enter(function, comm) != ncclSuccess))
        return batch_note(ncclInvalidArgument);
    if (unlikely(stream || config || !call_is_plain(c) || !comm->blocking || comm->state != HANDLE_READY ||
                 batch_group_depth))
        return call_in_batch(function, comm, c, stream, config);
    tutti_envelope envelope;
    ncclResult_t result = result_of(call_start(comm->core, c, &envelope, NULL));
    if (c.motion == RECV && result == ncclSuccess)
        result = call_check_envelope(c.count, &envelope);
    return handle_leave(comm, result);
}
