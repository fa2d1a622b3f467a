/* The objects behind tutti.Comm and tutti.Operator. The GIL guards their fields. */
#pragma once

#include "objects.h"

typedef struct {
    PyObject ob_base;
    tutti_comm *handle; /* null once closed, and until the group that makes it has finished */
    int rank;           /* these two are 0 until comm_check() has seen the handle */
    int size;
    int callers;         /* threads that are in the library with the handle */
    int orderers;        /* those of them whose calls take one thread at a time */
    bool is_heir;        /* of one that was collected inside a group, and has no call there */
    const void *grouper; /* the thread whose group, open or ending, has such a call */
} comm_object;

typedef struct {
    PyObject ob_base;
    comm_object *comm;
    tutti_comm *comm_handle; /* for its calls, which outlast the start of a close */
    tutti_op handle;
    tutti_type type;
    size_t element_bytes;
    PyObject *function; /* from the bytes of left and right to those of the result; null in a pre-multiplied sum */
    PyObject *error;    /* the first that it raised */
} operator_object;

/* Fails unless the communicator is open. */
static inline bool comm_check(comm_object *comm)
{
    if (!comm->handle)
        return refuse("the communicator is closed, or the group that makes it has not finished");
    if (!comm->size) {
        comm->rank = tutti_rank(comm->handle);
        comm->size = tutti_size(comm->handle);
    }
    return true;
}
