/* Failures, as the exceptions of tutti._errors. A function here that returns false has set one. */
#pragma once

#include <Python.h>
#include <tutti.h>

bool errors_init(void);

/* An attribute of a module, which is imported. */
PyObject *import_from(const char *module, const char *name);

/* Raises this thread's last failure in the library, unless Python has raised something since, such as Ctrl-C. */
bool raise_failure(tutti_status status);

/* Raises InvalidArgumentError or TypeError, with a message as of PyUnicode_FromFormat(). */
bool refuse(const char *format, ...);
bool refuse_type(const char *name, const char *expected, PyObject *given);

static inline bool succeeded(tutti_status status)
{
    return (status == TUTTI_OK && !PyErr_Occurred()) || raise_failure(status);
}

/* Clears the current exception and returns it, or null; and raises it again, taking the reference. */
PyObject *exception_take(void);
void exception_restore(PyObject *exception);
