/* Where a call goes: into its request, into the thread's open group, or straight into the library. */
#pragma once

#include "request.h"

/* Makes a call whose hold is on the stack, and still needs closing afterwards. Its communicator and its request, which
 * may be null, were checked with no Python code run since. */
bool launch(hold *h, PyObject *request, deed call);

extern PyMethodDef group_functions[];
