/* Memory from the shared heap, as an object with the buffer protocol. */
#pragma once

#include "objects.h"

bool heap_init(PyObject *module);

extern PyMethodDef heap_methods[]; /* of Comm */
