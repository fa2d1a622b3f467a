/* MPI's collectives, as one table from which every form of each is made. */
#pragma once

#include "native.h"

/* The arguments before the communicator: their sort, and the field of `call` that takes them. */
/* clang-format off */
#define SRC(arg) arg(INPUT, src, start)
#define DST(arg) arg(OUTPUT, dst, start)
#define EVEN(arg, side) arg(COUNT, side, count) arg(TYPE, side, type)
#define UNEVEN(arg, side) arg(COUNTS, side, counts) arg(PLACES, side, places) arg(TYPE, side, type)
#define OP(arg) arg(OP, all, op)
#define ROOT(arg) arg(RANK, all, root)

#define BARRIER_ARGUMENTS(arg)
#define BCAST_ARGUMENTS(arg)                DST(arg) EVEN(arg, dst) ROOT(arg)
#define GATHER_ARGUMENTS(arg)               SRC(arg) EVEN(arg, src) DST(arg) EVEN(arg, dst) ROOT(arg)
#define GATHERV_ARGUMENTS(arg)              SRC(arg) EVEN(arg, src) DST(arg) UNEVEN(arg, dst) ROOT(arg)
#define SCATTER_ARGUMENTS                   GATHER_ARGUMENTS
#define SCATTERV_ARGUMENTS(arg)             SRC(arg) UNEVEN(arg, src) DST(arg) EVEN(arg, dst) ROOT(arg)
#define ALLGATHER_ARGUMENTS(arg)            SRC(arg) EVEN(arg, src) DST(arg) EVEN(arg, dst)
#define ALLGATHERV_ARGUMENTS(arg)           SRC(arg) EVEN(arg, src) DST(arg) UNEVEN(arg, dst)
#define ALLTOALL_ARGUMENTS                  ALLGATHER_ARGUMENTS
#define ALLTOALLV_ARGUMENTS(arg)            SRC(arg) UNEVEN(arg, src) DST(arg) UNEVEN(arg, dst)
#define REDUCE_ARGUMENTS(arg)               SRC(arg) DST(arg) EVEN(arg, src) OP(arg) ROOT(arg)
#define ALLREDUCE_ARGUMENTS(arg)            SRC(arg) DST(arg) EVEN(arg, src) OP(arg)
#define REDUCE_SCATTER_ARGUMENTS(arg)       SRC(arg) DST(arg) arg(COUNTS, src, counts) arg(TYPE, src, type) OP(arg)
#define REDUCE_SCATTER_BLOCK_ARGUMENTS      ALLREDUCE_ARGUMENTS
#define SCAN_ARGUMENTS                      ALLREDUCE_ARGUMENTS
#define EXSCAN_ARGUMENTS                    ALLREDUCE_ARGUMENTS

enum {
    FOLDS = 1,
    FROM_ROOT = 2,   /* only the root has a source */
    TO_ROOT = 4,     /* only the root has a destination */
    SRC_BLOCKS = 8,  /* the source has a block for each rank */
    DST_BLOCKS = 16,
    V_FORM = 32,     /* blocks have their own counts */
};

#define EACH_COLLECTIVE(row) row(BARRIER, Barrier, barrier, 0) EACH_COUNTED_COLLECTIVE(row)
#define EACH_COUNTED_COLLECTIVE(row)                                                                                   \
    row(BCAST, Bcast, bcast, FROM_ROOT)                                                                                \
    row(GATHER, Gather, gather, TO_ROOT | DST_BLOCKS)                                                                  \
    row(GATHERV, Gatherv, gatherv, TO_ROOT | DST_BLOCKS | V_FORM)                                                      \
    row(SCATTER, Scatter, scatter, FROM_ROOT | SRC_BLOCKS)                                                             \
    row(SCATTERV, Scatterv, scatterv, FROM_ROOT | SRC_BLOCKS | V_FORM)                                                 \
    row(ALLGATHER, Allgather, allgather, DST_BLOCKS)                                                                   \
    row(ALLGATHERV, Allgatherv, allgatherv, DST_BLOCKS | V_FORM)                                                       \
    row(ALLTOALL, Alltoall, alltoall, SRC_BLOCKS | DST_BLOCKS)                                                         \
    row(ALLTOALLV, Alltoallv, alltoallv, SRC_BLOCKS | DST_BLOCKS | V_FORM)                                             \
    row(REDUCE, Reduce, reduce, FOLDS | TO_ROOT)                                                                       \
    row(ALLREDUCE, Allreduce, allreduce, FOLDS)                                                                        \
    row(REDUCE_SCATTER, Reduce_scatter, reduce_scatter, FOLDS | SRC_BLOCKS | V_FORM)                                   \
    row(REDUCE_SCATTER_BLOCK, Reduce_scatter_block, reduce_scatter_block, FOLDS | SRC_BLOCKS)                          \
    row(SCAN, Scan, scan, FOLDS)                                                                                       \
    row(EXSCAN, Exscan, exscan, FOLDS)
/* clang-format on */

#define COLLECTIVE_KIND(KIND, Name, name, shape) KIND,
typedef enum { EACH_COLLECTIVE(COLLECTIVE_KIND) KIND_COUNT } call_kind;
typedef enum { BLOCKING, NONBLOCKING, PERSISTENT, MODE_COUNT } call_mode;

/* One buffer, as MPI describes it. */
typedef struct {
    const void *start;
    MPI_Count count;
    const void *counts; /* int, or in a large call MPI_Count */
    const void *places; /* int, or in a large call MPI_Aint */
    MPI_Datatype type;
} side;

/* Only the fields that its kind has arguments for are set. */
typedef struct {
    call_kind kind;
    call_mode mode;
    bool large;
    side src;
    side dst;
    struct {
        MPI_Op op;
        int root;
    } all;
} call;

/* Why a call goes to the MPI underneath. Every rank finds the same reason, unless its arguments are wrong. */
typedef enum {
    HANDLED,
    NOT_STARTED,
    TURNED_OFF,
    DEVICE_MEMORY,
    INTERCOMMUNICATOR,
    ONE_RANK,
    SPANS_HOSTS,
    NOT_SET_UP,
    SET_UP_FAILED,
    UNKNOWN_OP,
    UNKNOWN_TYPE,
    BAD_ARGUMENT,
    REASON_COUNT
} reason;
