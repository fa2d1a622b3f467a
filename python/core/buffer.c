#include "buffer.h"

#include "dtypes.h"

#include <stdlib.h>

_Static_assert(sizeof(Py_ssize_t) == sizeof(int64_t), "all protocols' shapes are read as one type");

/* The start of an ndarray, which is part of the binary interface of NumPy 1 and 2. Reading it takes a tenth of the
 * buffer protocol's time, and also serves dtypes that have no format there, such as bfloat16. */
typedef struct {
    PyObject ob_base;
    char *data;
    int axis_count;
    Py_ssize_t *shape;
    Py_ssize_t *strides;
    PyObject *base;
    PyObject *dtype;
    int flags;
} ndarray;

enum { NDARRAY_WRITEABLE = 0x400 };

static PyTypeObject *ndarray_type;

bool buffer_init(void)
{
    ndarray_type = (PyTypeObject *)import_from("numpy", "ndarray");
    return ndarray_type;
}

static bool borrow_ndarray(const ndarray *array, const char *name, layout *out)
{
    element e;
    if (!element_of_dtype(array->dtype, name, &e))
        return false;
    *out = (layout){array->data,  e.type,         e.bytes,           array->axis_count,
                    array->shape, array->strides, .stride_bytes = 1, .read_only = !(array->flags & NDARRAY_WRITEABLE)};
    return true;
}

static bool describe_view(PyObject *array, const Py_buffer *view, const char *name, layout *out)
{
    element e;
    if (!element_of_buffer(array, view, name, &e))
        return false;
    *out = (layout){view->buf,   e.type,        e.bytes,           view->ndim,
                    view->shape, view->strides, .stride_bytes = 1, .read_only = view->readonly};
    return true;
}

static bool borrow(PyObject *array, const char *name, ordering *order, buffer *b, layout *out)
{
    if (PyObject_TypeCheck(array, ndarray_type)) {
        b->ndarray = Py_NewRef(array);
        return borrow_ndarray((ndarray *)array, name, out);
    }
    if (PyObject_CheckBuffer(array)) {
        if (PyObject_GetBuffer(array, &b->view, PyBUF_RECORDS_RO) == 0)
            return describe_view(array, &b->view, name, out);
        /* Some types have the protocol, but only for their arrays on the host. */
        PyObject *reason = exception_take();
        b->view.obj = NULL;
        if (!dlpack_is_offered(array)) {
            exception_restore(reason);
            return false;
        }
        Py_DECREF(reason);
    }
    return dlpack_borrow(array, name, order, &b->loan, out);
}

/* In a slice or a transpose, each axis steps over all that the finer ones reach. */
static bool overlaps_itself(const layout *l)
{
    for (int i = 0; l->strides && i < l->axis_count; i++) {
        int64_t step = llabs(l->strides[i]);
        int64_t reach = 0;
        for (int finer = 0; finer < l->axis_count; finer++)
            if (finer != i && llabs(l->strides[finer]) <= step)
                reach += (l->shape[finer] - 1) * llabs(l->strides[finer]);
        if (l->shape[i] > 1 && (step - reach) * l->stride_bytes < (int64_t)l->element_bytes)
            return true;
    }
    return false;
}

static bool substitute(const layout *l, const char *name, void *stream, buffer *b)
{
    if (b->is_output && overlaps_itself(l))
        return refuse("`%s` is an expanded view or a sliding window, whose elements share their memory", name);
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
    Py_XDECREF(b->ndarray);
    if (b->view.obj)
        PyBuffer_Release(&b->view);
}

/* The library sees only the size of such elements as dates, but their unit matters too. */
static bool check_dtypes(const ndarray *src, const ndarray *dst)
{
    int equal = PyObject_RichCompareBool(src->dtype, dst->dtype, Py_EQ);
    return equal > 0 || (equal == 0 && refuse("`src` holds %S, but `dst` holds %S", src->dtype, dst->dtype));
}

bool buffer_check_alike(const buffer *src, const buffer *dst)
{
    if (src->type != dst->type)
        return refuse("`src` holds %s, but `dst` holds %s", tutti_type_name(src->type), tutti_type_name(dst->type));
    if (src->element_bytes != dst->element_bytes)
        return refuse("an element of `src` has %zu bytes, but one of `dst` has %zu", src->element_bytes,
                      dst->element_bytes);
    return src->type != TUTTI_OPAQUE || !src->ndarray || !dst->ndarray ||
           check_dtypes((ndarray *)src->ndarray, (ndarray *)dst->ndarray);
}
