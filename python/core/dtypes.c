#include "dtypes.h"

enum { KNOWN_COUNT = 16 };

static PyObject *describe_dtype; /* of tutti._types, as is the next */
static PyObject *dtype_of;

/* By identity, since NumPy has one object for each usual dtype, and Python one for each format of a single letter. */
static struct {
    PyObject *key;
    element found;
} known[KNOWN_COUNT];

bool dtypes_init(void)
{
    describe_dtype = import_from("tutti._types", "describe_dtype");
    dtype_of = describe_dtype ? import_from("tutti._types", "dtype_of") : NULL;
    return dtype_of;
}

static bool recall(const PyObject *key, element *out)
{
    for (int i = 0; i < KNOWN_COUNT; i++)
        if (known[i].key == key) {
            *out = known[i].found;
            return true;
        }
    return false;
}

static void remember(PyObject *key, element found)
{
    static unsigned turn;
    unsigned i = turn++ % KNOWN_COUNT;
    PyObject *forgotten = known[i].key;
    known[i].key = Py_NewRef(key);
    known[i].found = found;
    Py_XDECREF(forgotten);
}

static bool ask(PyObject *dtype, const char *name, element *out)
{
    const char *type_name;
    PyObject *answer = PyObject_CallFunction(describe_dtype, "Os", dtype, name);
    bool ok = answer && PyArg_Parse(answer, "(sk)", &type_name, &out->bytes);
    for (out->type = 0; ok && out->type < TUTTI_OPAQUE; out->type++)
        if (strcmp(type_name, tutti_type_name(out->type)) == 0)
            break;
    Py_XDECREF(answer);
    return ok;
}

bool element_of_dtype(PyObject *dtype, const char *name, element *out)
{
    if (recall(dtype, out))
        return true;
    if (!ask(dtype, name, out))
        return false;
    remember(dtype, *out);
    return true;
}

bool element_of_buffer(PyObject *array, const Py_buffer *view, const char *name, element *out)
{
    PyObject *format = PyBytes_FromString(view->format ? view->format : "B");
    if (!format)
        return false;
    bool ok = recall(format, out);
    if (!ok) {
        PyObject *dtype = PyObject_CallFunctionObjArgs(dtype_of, array, NULL);
        ok = dtype && element_of_dtype(dtype, name, out);
        if (ok && PyBytes_Size(format) == 1)
            remember(format, *out);
        Py_XDECREF(dtype);
    }
    Py_DECREF(format);
    if (ok && out->bytes != (size_t)view->itemsize) /* an element that is itself an array, or a string */
        *out = (element){TUTTI_OPAQUE, (size_t)view->itemsize};
    return ok;
}
