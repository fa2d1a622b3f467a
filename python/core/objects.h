/* What the module's types and methods have in common. */
#pragma once

#include "errors.h"

#include <string.h>

/* Runs a statement with the GIL released. Operators and callbacks take the GIL while the library waits for them, so
 * every call that can advance a communicator needs this, and not only those that block. */
#define WITHOUT_GIL(statement)                                                                                         \
    do {                                                                                                               \
        PyThreadState *thread_ = PyEval_SaveThread();                                                                  \
        statement;                                                                                                     \
        PyEval_RestoreThread(thread_);                                                                                 \
    } while (false)

#define METHOD(function) ((PyCFunction)(void (*)(void))(function))

static inline bool is_given(const PyObject *argument)
{
    return argument && argument != Py_None;
}

static inline PyObject *none_if(bool ok)
{
    return ok ? Py_NewRef(Py_None) : NULL;
}

static inline bool add_type(PyObject *module, PyType_Spec *spec, PyTypeObject **type)
{
    *type = (PyTypeObject *)PyType_FromSpec(spec);
    return *type && PyModule_AddType(module, *type) == 0;
}

/* The last step of a deallocator. */
static inline void free_object(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF(type);
}
