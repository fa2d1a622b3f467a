#include "support/collective.h"

#include <stdlib.h>

const shape shapes[COLLECTIVE_COUNT] = {
    [BARRIER] = {.name = "barrier"},
    [BROADCAST] = {"broadcast", .from_root = true},
    [ALLGATHER] = {"allgather", .dst_blocks = true},
    [ALLGATHERV] = {"allgatherv", .dst_blocks = true, .varies = true},
    [GATHER] = {"gather", .to_root = true, .dst_blocks = true},
    [GATHERV] = {"gatherv", .to_root = true, .dst_blocks = true, .varies = true},
    [SCATTER] = {"scatter", .from_root = true, .src_blocks = true},
    [SCATTERV] = {"scatterv", .from_root = true, .src_blocks = true, .varies = true},
    [ALLTOALL] = {"alltoall", .src_blocks = true, .dst_blocks = true},
    [ALLTOALLV] = {"alltoallv", .src_blocks = true, .dst_blocks = true, .varies = true},
    [REDUCE] = {"reduce", .to_root = true},
    [ALLREDUCE] = {.name = "allreduce"},
    [SCAN] = {.name = "scan"},
    [EXSCAN] = {.name = "exscan"},
    [REDUCE_SCATTER] = {"reduce_scatter", .src_blocks = true},
    [REDUCE_SCATTERV] = {"reduce_scatterv", .src_blocks = true, .varies = true},
};

tutti_status collective_call(tutti_comm *comm, const arguments *a, tutti_request *request)
{
    switch (a->kind) {
    case BROADCAST:
        return tutti_broadcast(comm, a->src, a->dst, a->count, a->type, a->root, request);
    case ALLGATHER:
        return tutti_allgather(comm, a->src, a->dst, a->count, a->type, request);
    case ALLGATHERV:
        return tutti_allgatherv(comm, a->src, a->count, a->dst, a->dst_counts, a->dst_offsets, a->type, request);
    case GATHER:
        return tutti_gather(comm, a->src, a->dst, a->count, a->type, a->root, request);
    case GATHERV:
        return tutti_gatherv(comm, a->src, a->count, a->dst, a->dst_counts, a->dst_offsets, a->type, a->root, request);
    case SCATTER:
        return tutti_scatter(comm, a->src, a->dst, a->count, a->type, a->root, request);
    case SCATTERV:
        return tutti_scatterv(comm, a->src, a->src_counts, a->src_offsets, a->dst, a->count, a->type, a->root, request);
    case ALLTOALL:
        return tutti_alltoall(comm, a->src, a->dst, a->count, a->type, request);
    case ALLTOALLV:
        return tutti_alltoallv(comm, a->src, a->src_counts, a->src_offsets, a->dst, a->dst_counts, a->dst_offsets,
                               a->type, request);
    case REDUCE:
        return tutti_reduce(comm, a->src, a->dst, a->count, a->type, a->op, a->root, request);
    case ALLREDUCE:
        return tutti_allreduce(comm, a->src, a->dst, a->count, a->type, a->op, request);
    case SCAN:
        return tutti_scan(comm, a->src, a->dst, a->count, a->type, a->op, request);
    case EXSCAN:
        return tutti_exscan(comm, a->src, a->dst, a->count, a->type, a->op, request);
    case REDUCE_SCATTER:
        return tutti_reduce_scatter(comm, a->src, a->dst, a->count, a->type, a->op, request);
    case REDUCE_SCATTERV:
        return tutti_reduce_scatterv(comm, a->src, a->dst, a->src_counts, a->type, a->op, request);
    default:
        return tutti_barrier(comm, request);
    }
}

arguments collective_plain(collective kind, int size, size_t count)
{
    size_t bytes = 2 * count * (size_t)size * sizeof(int64_t);
    size_t *src_counts = zeroed((size_t)size * sizeof(size_t));
    size_t *dst_counts = zeroed((size_t)size * sizeof(size_t));
    for (int rank = 0; rank < size; rank++)
        src_counts[rank] = dst_counts[rank] = count;
    return (arguments){kind,
                       zeroed(bytes),
                       zeroed(bytes),
                       count,
                       TUTTI_I32,
                       TUTTI_SUM,
                       .src_counts = src_counts,
                       .dst_counts = dst_counts};
}

void collective_free(arguments *a)
{
    free((void *)a->src);
    free(a->dst);
    free((void *)a->src_counts);
    free((void *)a->dst_counts);
}
