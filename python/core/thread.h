/* What the library keeps for each thread, and this module must mirror. */
#pragma once

#include "hold.h"

typedef struct {
    int depth;
    hold *holds; /* of its calls that have no request of their own */
    ordering order;
    PyObject *comms; /* a list of those that have a call in it */
} open_group;

typedef struct {
    open_group group;
    const void *calling_back; /* the request whose callback runs here, outside any group */
    bool folding;             /* an operator runs here */
} thread_state;

extern _Thread_local thread_state this_thread;
