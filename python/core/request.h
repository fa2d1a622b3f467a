/* tutti.Request. */
#pragma once

#include "turn.h"

/* A call of the library with all but its last argument. It runs without the GIL. */
typedef struct {
    tutti_status (*function)(const void *arguments, tutti_request *request);
    const void *arguments;
} deed;

bool request_init(PyObject *module);

/* Fails unless `given` is a Request that can carry another call. */
bool request_check_idle(PyObject *given);

/* Makes a call with a request that has been checked, which takes the holds even on failure. */
bool request_carry(PyObject *request, hold *holds, const ordering *order, deed call);

/* The library's statistics, as a tutti.Stats. */
PyObject *stats_object(const tutti_stats *stats);
