/* Where a call goes: into its request, into the thread's open group, or straight into the library. */
#pragma once

#include "request.h"

typedef enum {
    ANY_THREAD, /* messages, and calls with no communicator */
    ONE_THREAD, /* at a time */
} call_rule;

/* Fails unless this thread may make such a call now. */
bool launch_check(comm_object *comm, call_rule rule);

/* Makes a call whose hold is on the stack, and still needs closing afterwards. Its communicator and its request, which
 * may be null, were checked with no Python code run since. */
bool launch(hold *h, PyObject *request, call_rule rule, deed call);

extern PyMethodDef group_functions[];
