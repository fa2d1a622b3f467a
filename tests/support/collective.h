/* Every collective as a row of a table, behind one function. */
#pragma once

#include "support/calls.h"

typedef enum {
    BARRIER,
    BROADCAST,
    ALLGATHER,
    ALLGATHERV,
    GATHER,
    GATHERV,
    SCATTER,
    SCATTERV,
    ALLTOALL,
    ALLTOALLV,
    REDUCE, /* from here on they fold */
    ALLREDUCE,
    SCAN,
    EXSCAN,
    REDUCE_SCATTER,
    REDUCE_SCATTERV,
    COLLECTIVE_COUNT,
    FIRST_FOLD = REDUCE,
} collective;

typedef struct {
    const char *name;
    bool from_root; /* only the root has a `src` */
    bool to_root;
    bool src_blocks; /* `src` holds a block per rank */
    bool dst_blocks;
    bool varies; /* a `v` form */
} shape;

extern const shape shapes[COLLECTIVE_COUNT];

/* A collective takes what it has a use for. */
typedef struct {
    collective kind;
    const void *src;
    void *dst;
    size_t count;
    tutti_type type;
    tutti_op op;
    int root;
    const size_t *src_counts;
    const size_t *src_offsets;
    const size_t *dst_counts;
    const size_t *dst_offsets;
} arguments;

tutti_status collective_call(tutti_comm *comm, const arguments *a, tutti_request *request);

/* A call of any collective with blocks of `count` zeros of i32, summed, on root 0. It has room for twice the count,
 * and for elements twice as large. */
arguments collective_plain(collective kind, int size, size_t count);
void collective_free(arguments *a);
