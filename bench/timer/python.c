/* A library through Python. bench/python_rank.py loads this timer into its interpreter, and supplies the calls. */
#include <Python.h>

#include "contender.h"

const bool contender_computes = true;
static PyObject *library;

static PyObject *checked(PyObject *result)
{
    if (!result)
        PyErr_Print();
    require(result, "a call of Python failed");
    return result;
}

void contender_open(const world *w)
{
    (void)w;
    library = checked(PyObject_CallMethod(PyImport_AddModule("__main__"), "open_library", NULL));
}

/* A cell has a function with no arguments for each root. */
void contender_call(const call *c)
{
    static call last;
    static PyObject *functions;
    if (!functions || c->kind != last.kind || c->count != last.count) {
        last = *c;
        Py_XDECREF(functions);
        functions = checked(PyObject_CallMethod(library, "functions", "inkk", c->kind, c->count, c->src, c->dst));
    }
    Py_DECREF(checked(PyObject_CallNoArgs(PyList_GetItem(functions, c->root))));
}

void contender_progress(void)
{
    Py_DECREF(checked(PyObject_CallMethod(library, "progress", NULL)));
}

void contender_close(void)
{
    Py_DECREF(checked(PyObject_CallMethod(library, "close", NULL)));
}
