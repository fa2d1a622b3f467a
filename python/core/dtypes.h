/* Tutti's types for NumPy's dtypes and the buffer protocol's formats. tutti._types decides, and this remembers. */
#pragma once

#include "objects.h"

typedef struct {
    tutti_type type; /* TUTTI_OPAQUE where Tutti has none */
    size_t bytes;
} element;

bool dtypes_init(void);

/* `name` is that of the argument, for the refusal of objects and foreign byte orders. */
bool element_of_dtype(PyObject *dtype, const char *name, element *out);
bool element_of_buffer(PyObject *array, const Py_buffer *view, const char *name, element *out);
