#include "heap.h"

#include "state.h"

typedef struct {
    PyObject ob_base;
    void *memory;
    Py_ssize_t bytes;
} allocation;

static PyTypeObject *allocation_type;

static PyObject *allocate(comm_object *comm, PyObject *bytes)
{
    allocation *a = (allocation *)PyType_GenericAlloc(allocation_type, 0);
    if (a && !(PyArg_Parse(bytes, "n", &a->bytes) && comm_check(comm) &&
               succeeded(tutti_alloc(comm->handle, (size_t)a->bytes, &a->memory))))
        Py_CLEAR(a);
    return (PyObject *)a;
}

static int lend(allocation *a, Py_buffer *view, int flags)
{
    return PyBuffer_FillInfo(view, (PyObject *)a, a->memory, a->bytes, false, flags);
}

static void allocation_dealloc(allocation *a)
{
    tutti_free(a->memory);
    free_object((PyObject *)a);
}

PyMethodDef heap_methods[] = {
    {"_alloc", METHOD(allocate), METH_O, NULL},
    {0},
};

bool heap_init(PyObject *module)
{
    static PyType_Slot slots[] = {{Py_bf_getbuffer, lend}, {Py_tp_dealloc, allocation_dealloc}, {0}};
    static PyType_Spec spec = {"tutti._core.Allocation", sizeof(allocation), 0, Py_TPFLAGS_DISALLOW_INSTANTIATION,
                               slots};
    return add_type(module, &spec, &allocation_type);
}
