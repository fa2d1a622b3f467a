#include "errors.h"

enum { MOST_BLAMED_RANKS = 256 };

static PyObject *error_for;

PyObject *import_from(const char *module, const char *name)
{
    PyObject *imported = PyImport_ImportModule(module);
    PyObject *found = imported ? PyObject_GetAttrString(imported, name) : NULL;
    Py_XDECREF(imported);
    return found;
}

bool errors_init(void)
{
    error_for = import_from("tutti._errors", "error_for");
    return error_for;
}

/* Takes the reference to `message`. */
static bool raise_error(tutti_status status, PyObject *message, const int *ranks, int rank_count)
{
    Py_ssize_t bytes = rank_count * (Py_ssize_t)sizeof *ranks;
    PyObject *error = PyObject_CallFunction(error_for, "iNy#", status, message, ranks, bytes);
    if (error)
        exception_restore(error);
    return false;
}

bool raise_failure(tutti_status status)
{
    if (PyErr_Occurred())
        return false;
    int ranks[MOST_BLAMED_RANKS];
    int rank_count = tutti_last_error_ranks(MOST_BLAMED_RANKS, ranks);
    return raise_error(status, PyUnicode_FromFormat("%s", tutti_last_error()), ranks, rank_count);
}

bool refuse(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    PyObject *message = PyUnicode_FromFormatV(format, arguments);
    va_end(arguments);
    return raise_error(TUTTI_INVALID_ARGUMENT, message, &(int){0}, 0);
}

bool refuse_type(const char *name, const char *expected, PyObject *given)
{
    PyErr_Clear();
    PyObject *type = PyType_GetName(Py_TYPE(given));
    if (type)
        PyErr_Format(PyExc_TypeError, "`%s` must be %s, not %U", name, expected, type);
    Py_XDECREF(type);
    return false;
}

PyObject *exception_take(void)
{
    PyObject *type;
    PyObject *exception;
    PyObject *traceback;
    PyErr_Fetch(&type, &exception, &traceback);
    if (!type)
        return NULL;
    PyErr_NormalizeException(&type, &exception, &traceback);
    if (traceback)
        PyException_SetTraceback(exception, traceback);
    Py_DECREF(type);
    Py_XDECREF(traceback);
    return exception;
}

void exception_restore(PyObject *exception)
{
    if (exception) {
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
        Py_DECREF(exception);
    }
}
