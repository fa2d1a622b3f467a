/* The module tutti._core, put together from its parts. */
#include "arguments.h"
#include "collectives.h"
#include "comm.h"
#include "dtypes.h"
#include "heap.h"
#include "launch.h"
#include "messages.h"
#include "operator.h"

static PyObject *create_id(PyObject *Py_UNUSED(module), PyObject *local)
{
    tutti_id id;
    tutti_status status;
    WITHOUT_GIL(status = local == Py_True ? tutti_id_create_local(&id) : tutti_id_create(&id));
    return succeeded(status) ? PyBytes_FromStringAndSize(id.internal, sizeof id.internal) : NULL;
}

static PyObject *block(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *given;
    long long length = 0;
    int parts;
    int index;
    size_t offset;
    size_t count;
    if (!PyArg_ParseTuple(arguments, "Oii", &given, &parts, &index) ||
        !read_integer(given, "length", 0, LLONG_MAX, &length) ||
        !succeeded(tutti_block((size_t)length, parts, index, &offset, &count)))
        return NULL;
    return Py_BuildValue("kk", offset, count);
}

static PyMethodDef functions[] = {
    {"create_id", create_id, METH_O, NULL},
    {"block", block, METH_VARARGS, NULL},
    {0},
};

static bool add_to_comm(PyMethodDef *methods)
{
    bool ok = true;
    for (PyMethodDef *m = methods; ok && m->ml_name; m++) {
        PyObject *method = PyDescr_NewMethod(comm_type, m);
        ok = method && PyObject_SetAttrString((PyObject *)comm_type, m->ml_name, method) == 0;
        Py_XDECREF(method);
    }
    return ok;
}

static bool fill(PyObject *module)
{
    return errors_init() && arguments_init() && dtypes_init() && dlpack_init() && buffer_init() &&
           request_init(module) && operator_init(module) && messages_init(module) && heap_init(module) &&
           comm_init(module) && add_to_comm(collective_methods) && add_to_comm(message_methods) &&
           add_to_comm(operator_methods) && add_to_comm(heap_methods) &&
           PyModule_AddFunctions(module, group_functions) == 0 &&
           PyModule_AddFunctions(module, operator_functions) == 0 &&
           PyModule_AddStringConstant(module, "version", tutti_version()) == 0;
}

PyMODINIT_FUNC PyInit__core(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "tutti._core", .m_size = -1,
                                     .m_methods = functions};
    PyObject *module = PyModule_Create(&definition);
    if (module && !fill(module))
        Py_CLEAR(module);
    return module;
}
