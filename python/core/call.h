/* From the arguments of a collective to those of the library's function. */
#pragma once

#include "arguments.h"
#include "launch.h"

/* How many elements a buffer holds: one block, one for each rank, or as its counts say. */
typedef enum { ONE_BLOCK, EVEN_BLOCKS, UNEVEN_BLOCKS } extent;

enum {
    FOLDS = 1,
    FROM_ROOT = 2,  /* only the root has a source */
    TO_ROOT = 4,    /* only the root has a result */
    SKIPS_FIRST = 8 /* rank 0 has no result */
};

typedef struct {
    signature parameters;
    extent src;
    extent dst;
    int flags;
    tutti_status (*function)(const void *call, tutti_request *request);
} collective;

typedef struct {
    void *data;
    size_t count; /* of a block */
    size_t *counts;
    size_t *offsets;
} side;

typedef struct {
    tutti_comm *comm;
    side src;
    side dst;
    tutti_type type;
    tutti_op op;
    int root;
} call;

/* Returns the array that holds the result, or None on a rank that gets none. */
PyObject *call_collective(const collective *kind, comm_object *comm, PyObject *const *given, Py_ssize_t given_count,
                          PyObject *keywords);
