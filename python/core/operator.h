/* tutti.Operator, and the reading of any operator. */
#pragma once

#include "hold.h"

bool operator_init(PyObject *module);

/* An Op, its name or an Operator, for the elements of `b`. One that is not given is a sum. */
bool read_op(PyObject *given, const buffer *b, hold *h, tutti_op *op);

extern PyMethodDef operator_methods[]; /* of Comm */
extern PyMethodDef operator_functions[];
