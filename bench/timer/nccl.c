/* Tutti, through NCCL's interface, on host buffers. */
#include "contender.h"

#include <nccl.h>
#include <stdatomic.h>

const bool contender_computes = true;
static ncclComm_t comm;

static void check(ncclResult_t result)
{
    if (result != ncclSuccess)
        require(false, ncclGetLastError(comm));
}

void contender_open(const world *w)
{
    struct {
        ncclUniqueId id;
        atomic_bool has_id;
    } *board = (void *)w->shared;
    if (w->rank == 0) {
        check(ncclGetUniqueId(&board->id));
        board->has_id = true;
    }
    while (!board->has_id)
        sched_yield();
    check(ncclCommInitRank(&comm, w->size, board->id, w->rank));
}

static ncclResult_t run(const call *c)
{
    ncclDataType_t type = c->bf16 ? ncclBfloat16 : ncclFloat;
    switch (c->kind) {
    case ALLREDUCE:
        return ncclAllReduce(c->src, c->dst, c->count, type, ncclSum, comm, NULL);
    case REDUCE_SCATTER:
        return ncclReduceScatter(c->src, c->dst, c->count, type, ncclSum, comm, NULL);
    case ALLGATHER:
        return ncclAllGather(c->src, c->dst, c->count, type, comm, NULL);
    case ALLTOALL:
        return ncclAlltoAll(c->src, c->dst, c->count, type, comm, NULL);
    case BROADCAST:
        return ncclBcast(c->dst, c->count, type, c->root, comm, NULL);
    default: {
        /* NCCL has no barrier, and this is what its users write. */
        int token = 0;
        return ncclAllReduce(&token, &token, 1, ncclInt, ncclSum, comm, NULL);
    }
    }
}

void contender_call(const call *c)
{
    check(run(c));
}

void contender_progress(void)
{
}

void contender_close(void)
{
    check(ncclCommDestroy(comm));
}
