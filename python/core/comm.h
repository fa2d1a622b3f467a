/* tutti._core.Comm: making, asking and ending communicators. tutti.Comm adds keywords and documentation. */
#pragma once

#include "objects.h"

extern PyTypeObject *comm_type;

bool comm_init(PyObject *module);
