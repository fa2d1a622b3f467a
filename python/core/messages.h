/* Send and receive, as methods of Comm, and tutti.Envelope. */
#pragma once

#include "objects.h"

bool messages_init(PyObject *module);

extern PyMethodDef message_methods[];
