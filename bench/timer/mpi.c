/* Any MPI. Its default error handler ends the job. */
#include "contender.h"

#include <mpi.h>

const bool contender_computes = true;
static world here;
static MPI_Request recorded[MOST_RANKS][2];

void contender_open(const world *w)
{
    int rank;
    int size;
    here = *w;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    require(rank == w->rank && size == w->size, "joined another world");
}

#define FORMS(Name, name, ...)                                                                                         \
    (c->mode == PERSISTENT ? MPI_##Name##_init(__VA_ARGS__, MPI_INFO_NULL, requests)                                   \
     : requests            ? MPI_I##name(__VA_ARGS__, requests)                                                        \
                           : MPI_##Name(__VA_ARGS__))
#define EVEN(buffer) buffer, count, MPI_FLOAT
#define UNEVEN(buffer) buffer, counts, places, MPI_FLOAT
#define SUM count, MPI_FLOAT, MPI_SUM
#define WORLD MPI_COMM_WORLD

static int start_uneven(const call *c, const void *src, void *dst, MPI_Request *requests)
{
    static int counts[MOST_RANKS];
    static int places[MOST_RANKS];
    int count = (int)c->count;
    for (int rank = 0; rank < here.size; rank++) {
        counts[rank] = count;
        places[rank] = rank * count;
    }
    switch (c->kind) {
    case REDUCE_SCATTER:
        return FORMS(Reduce_scatter, reduce_scatter, src, dst, counts, MPI_FLOAT, MPI_SUM, WORLD);
    case ALLGATHER:
        return FORMS(Allgatherv, allgatherv, EVEN(src), UNEVEN(dst), WORLD);
    case GATHER:
        return FORMS(Gatherv, gatherv, EVEN(src), UNEVEN(dst), c->root, WORLD);
    case SCATTER:
        return FORMS(Scatterv, scatterv, UNEVEN(src), EVEN(dst), c->root, WORLD);
    default:
        return FORMS(Alltoallv, alltoallv, UNEVEN(src), UNEVEN(dst), WORLD);
    }
}

static int shift(const call *c, MPI_Request *requests)
{
    int count = (int)c->count;
    int next = (here.rank + 1) % here.size;
    int last = (here.rank + here.size - 1) % here.size;
    if (!requests)
        return MPI_Sendrecv(EVEN(c->src), next, 0, EVEN(c->dst), last, 0, WORLD, MPI_STATUS_IGNORE);
    (c->mode == PERSISTENT ? MPI_Recv_init : MPI_Irecv)(EVEN(c->dst), last, 0, WORLD, &requests[0]);
    return (c->mode == PERSISTENT ? MPI_Send_init : MPI_Isend)(EVEN(c->src), next, 0, WORLD, &requests[1]);
}

static int split(void)
{
    MPI_Comm part;
    MPI_Comm_split(WORLD, 0, 0, &part);
    return MPI_Comm_free(&part);
}

static inline int start(const call *c, MPI_Request *requests)
{
    int count = (int)c->count;
    bool rooted = c->kind == REDUCE || c->kind == GATHER || c->kind == SCATTER;
    bool in_place = c->mode == IN_PLACE && (!rooted || here.rank == c->root);
    const void *src = in_place && c->kind != SCATTER ? MPI_IN_PLACE : c->src;
    void *dst = in_place && c->kind == SCATTER ? MPI_IN_PLACE : c->dst;
    if (c->uneven)
        return start_uneven(c, src, dst, requests);
    switch (c->kind) {
    case ALLREDUCE:
        return FORMS(Allreduce, allreduce, src, dst, SUM, WORLD);
    case REDUCE_SCATTER:
        return FORMS(Reduce_scatter_block, reduce_scatter_block, src, dst, SUM, WORLD);
    case ALLGATHER:
        return FORMS(Allgather, allgather, EVEN(src), EVEN(dst), WORLD);
    case ALLTOALL:
        return FORMS(Alltoall, alltoall, EVEN(src), EVEN(dst), WORLD);
    case BROADCAST:
        return FORMS(Bcast, bcast, EVEN(dst), c->root, WORLD);
    case BARRIER:
        return FORMS(Barrier, barrier, WORLD);
    case REDUCE:
        return FORMS(Reduce, reduce, src, src == dst ? NULL : dst, SUM, c->root, WORLD);
    case GATHER:
        return FORMS(Gather, gather, EVEN(src), EVEN(dst), c->root, WORLD);
    case SCATTER:
        return FORMS(Scatter, scatter, EVEN(src), EVEN(dst), c->root, WORLD);
    case SCAN:
        return FORMS(Scan, scan, src, dst, SUM, WORLD);
    case EXSCAN:
        return FORMS(Exscan, exscan, src, dst, SUM, WORLD);
    case SENDRECV:
        return shift(c, requests);
    default:
        return split();
    }
}

void contender_call(const call *c)
{
    MPI_Request *requests = recorded[c->root];
    MPI_Status statuses[2];
    int request_count = c->kind == SENDRECV ? 2 : 1;
    if (c->mode == PERSISTENT) {
        MPI_Startall(request_count, requests);
    } else if (c->mode == NONBLOCKING || c->mode == GROUPED) {
        start(c, requests);
    } else {
        start(c, NULL);
        return;
    }
    if (request_count == 1 && c->mode != GROUPED)
        MPI_Wait(requests, statuses);
    else
        MPI_Waitall(request_count, requests, statuses);
}

void contender_record(const call *c)
{
    recorded[c->root][1] = MPI_REQUEST_NULL;
    start(c, recorded[c->root]);
}

void contender_drop(int root)
{
    for (int i = 0; i < 2 && recorded[root][i] != MPI_REQUEST_NULL; i++)
        MPI_Request_free(&recorded[root][i]);
}

void *contender_allocate(size_t bytes)
{
    void *memory;
    MPI_Alloc_mem((MPI_Aint)bytes, MPI_INFO_NULL, &memory);
    return memory;
}

void contender_progress(void)
{
    int found;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
}

void contender_close(void)
{
    MPI_Finalize();
}
