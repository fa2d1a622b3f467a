/* Tutti, through its shared library and with its defaults. */
#include "contender.h"

#include <tutti.h>

const bool contender_computes = true;
static tutti_comm *comm;

static void check(tutti_status status)
{
    if (status != TUTTI_OK)
        require(false, tutti_last_error());
}

void contender_open(const world *w)
{
    check(tutti_comm_from_env(NULL, &comm));
    require(tutti_rank(comm) == w->rank && tutti_size(comm) == w->size, "joined another world");
}

static tutti_status start(const call *c)
{
    tutti_type type = c->bf16 ? TUTTI_BF16 : TUTTI_F32;
    switch (c->kind) {
    case ALLREDUCE:
        return tutti_allreduce(comm, c->src, c->dst, c->count, type, TUTTI_SUM, NULL);
    case REDUCE_SCATTER:
        return tutti_reduce_scatter(comm, c->src, c->dst, c->count, type, TUTTI_SUM, NULL);
    case ALLGATHER:
        return tutti_allgather(comm, c->src, c->dst, c->count, type, NULL);
    case ALLTOALL:
        return tutti_alltoall(comm, c->src, c->dst, c->count, type, NULL);
    case BROADCAST:
        return tutti_broadcast(comm, c->dst, c->dst, c->count, type, c->root, NULL);
    default:
        return tutti_barrier(comm, NULL);
    }
}

void contender_call(const call *c)
{
    check(start(c));
}

void contender_progress(void)
{
}

void contender_close(void)
{
    check(tutti_comm_destroy(comm));
}
