#include "buffer.h"

_Static_assert(sizeof(Py_ssize_t) == sizeof(int64_t), "both protocols' shapes are read as one type");

enum { MOST_KNOWN_DTYPES = 256 };

static PyTypeObject *ndarray;
static PyObject *dtype_name;
static PyObject *type_name_of; /* tutti._types.type_name_of */
static PyObject *dtype_of;     /* tutti._types.dtype_of */
static PyObject *known_dtypes; /* to their types */

bool buffer_init(void)
{
    ndarray = (PyTypeObject *)import_from("numpy", "ndarray");
    dtype_name = ndarray ? PyUnicode_InternFromString("dtype") : NULL;
    type_name_of = dtype_name ? import_from("tutti._types", "type_name_of") : NULL;
    dtype_of = type_name_of ? import_from("tutti._types", "dtype_of") : NULL;
    known_dtypes = dtype_of ? PyDict_New() : NULL;
    return known_dtypes;
}

static bool remember(PyObject *key, tutti_type type)
{
    if (PyDict_Size(known_dtypes) == MOST_KNOWN_DTYPES)
        PyDict_Clear(known_dtypes);
    PyObject *number = PyLong_FromLong(type);
    bool stored = number && PyDict_SetItem(known_dtypes, key, number) == 0;
    Py_XDECREF(number);
    return stored;
}

static bool recall(PyObject *key, tutti_type *type)
{
    PyObject *known = PyDict_GetItem(known_dtypes, key);
    if (known)
        *type = (tutti_type)PyLong_AsLong(known);
    return known;
}

bool buffer_type_of(PyObject *dtype, const char *name, tutti_type *type)
{
    if (recall(dtype, type))
        return true;
    PyObject *type_name = PyObject_CallFunction(type_name_of, "Os", dtype, name);
    if (!type_name)
        return false;
    for (*type = 0; *type < TUTTI_OPAQUE; ++*type)
        if (PyUnicode_CompareWithASCIIString(type_name, tutti_type_name(*type)) == 0)
            break;
    Py_DECREF(type_name);
    return remember(dtype, *type);
}

/* NumPy reads the buffer protocol's formats. Python keeps an object for each single byte, so the usual key is free. */
static bool type_of_format(PyObject *array, const char *format, const char *name, tutti_type *type)
{
    PyObject *key = PyBytes_FromString(format ? format : "B");
    if (!key)
        return false;
    bool found = recall(key, type);
    if (!found) {
        PyObject *dtype = PyObject_CallFunctionObjArgs(dtype_of, array, NULL);
        found = dtype && buffer_type_of(dtype, name, type) && remember(key, *type);
        Py_XDECREF(dtype);
    }
    Py_DECREF(key);
    return found;
}

/* A NumPy array's dtype is quicker to get than its format, and also names types that have none, such as bfloat16. */
static bool type_of_ndarray(PyObject *array, const char *name, tutti_type *type)
{
    PyObject *dtype = PyObject_GetAttr(array, dtype_name);
    bool found = dtype && buffer_type_of(dtype, name, type);
    Py_XDECREF(dtype);
    return found;
}

static bool borrow(PyObject *array, const char *name, ordering *order, buffer *b, layout *out)
{
    Py_buffer *view = &b->view;
    bool is_ndarray = PyObject_TypeCheck(array, ndarray);
    if (!is_ndarray && !PyObject_CheckBuffer(array))
        return dlpack_borrow(array, name, order, &b->loan, out);
    if (PyObject_GetBuffer(array, view, is_ndarray ? PyBUF_STRIDES : PyBUF_RECORDS_RO)) {
        /* Some types have the protocol, but only for their arrays on the host. */
        PyObject *reason = exception_take();
        view->obj = NULL;
        if (!dlpack_is_offered(array)) {
            exception_restore(reason);
            return false;
        }
        Py_DECREF(reason);
        return dlpack_borrow(array, name, order, &b->loan, out);
    }
    *out = (layout){.start = view->buf,
                    .element_bytes = (size_t)view->itemsize,
                    .axis_count = view->ndim,
                    .shape = view->shape,
                    .strides = view->strides,
                    .stride_bytes = 1,
                    .read_only = view->readonly};
    return is_ndarray ? type_of_ndarray(array, name, &out->type)
                      : type_of_format(array, view->format, name, &out->type);
}

static bool repeats_elements(const layout *l)
{
    for (int i = 0; l->strides && i < l->axis_count; i++)
        if (l->shape[i] > 1 && l->strides[i] == 0)
            return true;
    return false;
}

static bool substitute(const layout *l, const char *name, void *stream, buffer *b)
{
    if (b->is_output && repeats_elements(l))
        return refuse("`%s` is an expanded view, whose elements share their memory", name);
    if (!l->start)
        return refuse("`%s` has no memory", name);
    b->stand_in = strided_create(l, b->count);
    if (!b->stand_in)
        return PyErr_NoMemory();
    b->data = strided_copy(b->stand_in);
    /* An output too, since a call may leave parts of it as they are. */
    tutti_status status;
    WITHOUT_GIL(status = strided_pack(b->stand_in, stream));
    return succeeded(status);
}

bool buffer_open(PyObject *array, const char *name, buffer_access access, ordering *order, buffer *b)
{
    layout l;
    if (!borrow(array, name, order, b, &l))
        return false;
    if (access == ACCESS_WRITE && l.read_only)
        return refuse("`%s` is read-only, but the call writes to it", name);
    size_t count = 1;
    bool contiguous = true;
    for (int i = l.axis_count - 1; i >= 0; i--) {
        contiguous &=
            !l.strides || l.shape[i] == 1 || (size_t)(l.strides[i] * l.stride_bytes) == count * l.element_bytes;
        count *= (size_t)l.shape[i];
    }
    b->data = l.start;
    b->count = count;
    b->element_bytes = l.element_bytes;
    b->type = l.type;
    b->is_output = access == ACCESS_WRITE;
    bool direct = (contiguous && !(access == ACCESS_REWRITE && l.read_only)) || !count || !l.element_bytes;
    ordering_add(order, direct && l.on_device ? TUTTI_MEMORY_CUDA : TUTTI_MEMORY_HOST);
    return direct || substitute(&l, name, order->stream, b);
}

void buffer_close(buffer *b)
{
    if (b->stand_in)
        strided_destroy(b->stand_in);
    if (b->loan.managed)
        dlpack_return(&b->loan);
    if (b->view.obj)
        PyBuffer_Release(&b->view);
}

bool buffer_check_alike(const buffer *src, const buffer *dst)
{
    if (src->type != dst->type)
        return refuse("`src` holds %s, but `dst` holds %s", tutti_type_name(src->type), tutti_type_name(dst->type));
    return src->element_bytes == dst->element_bytes ||
           refuse("an element of `src` has %zu bytes, but one of `dst` has %zu", src->element_bytes,
                  dst->element_bytes);
}
