/* Tutti, through its shared library and with its defaults. */
#include "contender.h"

#include <tutti.h>

const bool contender_computes = true;
static world here;
static tutti_comm *comm;
static tutti_request *reused;
static tutti_request *recorded[MOST_RANKS];

static void check(tutti_status status)
{
    if (status != TUTTI_OK)
        require(false, tutti_last_error());
}

void contender_open(const world *w)
{
    here = *w;
    check(tutti_comm_from_env(NULL, &comm));
    check(tutti_request_create(comm, NULL, &reused));
    require(tutti_rank(comm) == w->rank && tutti_size(comm) == w->size, "joined another world");
}

static tutti_status start_uneven(const call *c, tutti_type type, tutti_request *request)
{
    size_t counts[MOST_RANKS];
    for (int rank = 0; rank < here.size; rank++)
        counts[rank] = c->count;
    switch (c->kind) {
    case REDUCE_SCATTER:
        return tutti_reduce_scatterv(comm, c->src, c->dst, counts, type, TUTTI_SUM, request);
    case ALLGATHER:
        return tutti_allgatherv(comm, c->src, c->count, c->dst, counts, NULL, type, request);
    case GATHER:
        return tutti_gatherv(comm, c->src, c->count, c->dst, counts, NULL, type, c->root, request);
    case SCATTER:
        return tutti_scatterv(comm, c->src, counts, NULL, c->dst, c->count, type, c->root, request);
    default:
        return tutti_alltoallv(comm, c->src, counts, NULL, c->dst, counts, NULL, type, request);
    }
}

/* With no request, the send borrows one. */
static tutti_status shift(const call *c, tutti_type type, tutti_request *request)
{
    bool grouped = request || c->mode == GROUPED;
    if (grouped)
        tutti_group_start();
    check(tutti_send(comm, c->src, c->count, type, (here.rank + 1) % here.size, 0, grouped ? NULL : reused));
    check(tutti_recv(comm, c->dst, c->count, type, (here.rank + here.size - 1) % here.size, 0, NULL, NULL));
    return grouped ? tutti_group_end(request) : tutti_request_wait(reused);
}

static tutti_status split(void)
{
    tutti_comm *part;
    check(tutti_comm_split(comm, 0, 0, &part));
    return tutti_comm_destroy(part);
}

static inline tutti_status start(const call *c, tutti_request *request)
{
    tutti_type type = c->bf16 ? TUTTI_BF16 : TUTTI_F32;
    if (c->uneven)
        return start_uneven(c, type, request);
    switch (c->kind) {
    case ALLREDUCE:
        return tutti_allreduce(comm, c->src, c->dst, c->count, type, TUTTI_SUM, request);
    case REDUCE_SCATTER:
        return tutti_reduce_scatter(comm, c->src, c->dst, c->count, type, TUTTI_SUM, request);
    case ALLGATHER:
        return tutti_allgather(comm, c->src, c->dst, c->count, type, request);
    case ALLTOALL:
        return tutti_alltoall(comm, c->src, c->dst, c->count, type, request);
    case BROADCAST:
        return tutti_broadcast(comm, c->dst, c->dst, c->count, type, c->root, request);
    case BARRIER:
        return tutti_barrier(comm, request);
    case REDUCE:
        return tutti_reduce(comm, c->src, c->dst, c->count, type, TUTTI_SUM, c->root, request);
    case GATHER:
        return tutti_gather(comm, c->src, c->dst, c->count, type, c->root, request);
    case SCATTER:
        return tutti_scatter(comm, c->src, c->dst, c->count, type, c->root, request);
    case SCAN:
        return tutti_scan(comm, c->src, c->dst, c->count, type, TUTTI_SUM, request);
    case EXSCAN:
        return tutti_exscan(comm, c->src, c->dst, c->count, type, TUTTI_SUM, request);
    case SENDRECV:
        return shift(c, type, request);
    default:
        return split();
    }
}

void contender_call(const call *c)
{
    if (c->mode == NONBLOCKING) {
        check(start(c, reused));
        check(tutti_request_wait(reused));
    } else if (c->mode == PERSISTENT) {
        check(tutti_request_start(recorded[c->root]));
        check(tutti_request_wait(recorded[c->root]));
    } else if (c->mode == GROUPED) {
        tutti_group_start();
        check(start(c, NULL));
        check(tutti_group_end(NULL));
    } else {
        check(start(c, NULL));
    }
}

void contender_record(const call *c)
{
    tutti_request_options options = TUTTI_REQUEST_OPTIONS_INIT;
    options.mode = TUTTI_PERSISTENT;
    check(tutti_request_create(comm, &options, &recorded[c->root]));
    check(start(c, recorded[c->root]));
}

void contender_drop(int root)
{
    check(tutti_request_destroy(recorded[root]));
}

void *contender_allocate(size_t bytes)
{
    void *memory;
    check(tutti_alloc(comm, bytes, &memory));
    return memory;
}

void contender_progress(void)
{
}

void contender_close(void)
{
    check(tutti_request_destroy(reused));
    check(tutti_comm_destroy(comm));
}
