#include "dlpack.h"

#include "dlpack_abi.h"

/* By the code of a kind, and the logarithm of an element's bytes; each entry is one more than its type. */
static const unsigned char types[][5] = {
    [DL_INT] = {1 + TUTTI_I8, 1 + TUTTI_I16, 1 + TUTTI_I32, 1 + TUTTI_I64},
    [DL_UINT] = {1 + TUTTI_U8, 1 + TUTTI_U16, 1 + TUTTI_U32, 1 + TUTTI_U64},
    [DL_FLOAT] = {0, 1 + TUTTI_F16, 1 + TUTTI_F32, 1 + TUTTI_F64},
    [DL_BFLOAT] = {0, 1 + TUTTI_BF16},
    [DL_COMPLEX] = {0, 0, 0, 1 + TUTTI_C64, 1 + TUTTI_C128},
    [DL_BOOL] = {1 + TUTTI_BOOL},
    [DL_FLOAT8_E4M3FN] = {1 + TUTTI_F8E4M3},
    [DL_FLOAT8_E5M2] = {1 + TUTTI_F8E5M2},
};

/* What is known of the last type of array, since a program tends to have one. */
static struct {
    PyObject *type;
    bool offers;
    const dl_exchange *exchange;
    bool has_lazy_signs;
} last;

/* PyTorch can leave a negation or a conjugation pending, which DLPack has no way to say. */
static PyObject *is_neg;
static PyObject *is_conj;

static PyObject *method_name;

bool dlpack_init(void)
{
    is_neg = PyUnicode_InternFromString("is_neg");
    is_conj = PyUnicode_InternFromString("is_conj");
    method_name = PyUnicode_InternFromString("__dlpack__");
    return is_neg && is_conj && method_name;
}

bool dlpack_is_offered(PyObject *array)
{
    PyObject *type = (PyObject *)Py_TYPE(array);
    if (type == last.type)
        return last.offers;
    PyObject *capsule = PyObject_GetAttrString(type, "__dlpack_c_exchange_api__");
    const dl_exchange *exchange = capsule ? PyCapsule_GetPointer(capsule, "dlpack_exchange_api") : NULL;
    Py_XDECREF(capsule);
    PyErr_Clear();
    while (exchange && exchange->major != DL_MAJOR)
        exchange = exchange->older;
    bool offers = PyObject_HasAttr(type, method_name);
    bool has_lazy_signs = PyObject_HasAttr(type, is_neg) && PyObject_HasAttr(type, is_conj);
    PyObject *before = last.type;
    last.type = Py_NewRef(type);
    last.offers = offers;
    last.exchange = exchange;
    last.has_lazy_signs = has_lazy_signs;
    Py_XDECREF(before);
    return offers;
}

static bool is_cuda(int device_type)
{
    return device_type == DL_CUDA || device_type == DL_CUDA_MANAGED;
}

void dlpack_return(const dlpack_loan *loan)
{
    dl_versioned *versioned = loan->managed;
    dl_unversioned *unversioned = loan->managed;
    if (loan->versioned && versioned->deleter)
        versioned->deleter(versioned);
    if (!loan->versioned && unversioned->deleter)
        unversioned->deleter(unversioned);
}

/* Leaves `loan` empty if the array's work is on another stream than the call's, since only __dlpack__() joins two. */
static bool borrow_by_table(const dl_exchange *exchange, PyObject *array, ordering *order, dlpack_loan *loan)
{
    dl_versioned *lent;
    if (exchange->lend(array, &lent))
        return false;
    *loan = (dlpack_loan){lent, true};
    if (!is_cuda(lent->tensor.device_type))
        return true;
    void *current;
    if (exchange->current_stream(lent->tensor.device_type, lent->tensor.device_id, &current))
        return false;
    if (!order->has_stream)
        order->stream = current;
    if (order->stream != current) {
        dlpack_return(loan);
        loan->managed = NULL;
    }
    return true;
}

/* An array on the host takes no stream, and None stands for the null one. */
static PyObject *stream_argument(PyObject *array, void *stream)
{
    int device_type = DL_CPU;
    PyObject *device_id;
    PyObject *device = stream ? PyObject_CallMethod(array, "__dlpack_device__", NULL) : NULL;
    bool known = !stream || (device && PyArg_Parse(device, "(iO)", &device_type, &device_id));
    Py_XDECREF(device);
    return is_cuda(device_type) ? PyLong_FromVoidPtr(stream) : none_if(known);
}

static PyObject *ask_for_capsule(PyObject *array, void *stream)
{
    PyObject *keywords =
        Py_BuildValue("{sNs(ii)}", "stream", stream_argument(array, stream), "max_version", DL_MAJOR, DL_MINOR);
    PyObject *method = keywords ? PyObject_GetAttr(array, method_name) : NULL;
    PyObject *nothing = method ? PyTuple_New(0) : NULL;
    PyObject *capsule = nothing ? PyObject_Call(method, nothing, keywords) : NULL;
    if (nothing && !capsule && PyErr_ExceptionMatches(PyExc_TypeError)) { /* a producer from before version 1 */
        PyErr_Clear();
        PyDict_DelItemString(keywords, "max_version");
        capsule = PyObject_Call(method, nothing, keywords);
    }
    Py_XDECREF(nothing);
    Py_XDECREF(method);
    Py_XDECREF(keywords);
    return capsule;
}

static bool borrow_by_method(PyObject *array, void *stream, dlpack_loan *loan)
{
    PyObject *capsule = ask_for_capsule(array, stream);
    if (!capsule)
        return false;
    loan->versioned = PyCapsule_IsValid(capsule, "dltensor_versioned");
    loan->managed = PyCapsule_GetPointer(capsule, loan->versioned ? "dltensor_versioned" : "dltensor");
    if (loan->managed)
        PyCapsule_SetName(capsule, loan->versioned ? "used_dltensor_versioned" : "used_dltensor");
    Py_DECREF(capsule);
    return loan->managed;
}

static tutti_type type_of(const dl_tensor *t)
{
    for (size_t log = 0; t->lanes == 1 && t->code < sizeof types / sizeof *types && log < sizeof *types; log++)
        if (t->bits == 8 << log && types[t->code][log])
            return types[t->code][log] - 1;
    return TUTTI_OPAQUE;
}

static bool describe(const dlpack_loan *loan, const char *name, layout *out)
{
    const dl_versioned *versioned = loan->versioned ? loan->managed : NULL;
    if (versioned && versioned->major != DL_MAJOR)
        return refuse("`%s` speaks version %u of DLPack, not %d", name, versioned->major, DL_MAJOR);
    const dl_tensor *t = versioned ? &versioned->tensor : &((dl_unversioned *)loan->managed)->tensor;
    if (t->device_type != DL_CPU && t->device_type != DL_CUDA_HOST && !is_cuda(t->device_type))
        return refuse("`%s` is on DLPack's device type %d, which is neither the host nor CUDA", name, t->device_type);
    int bits = t->bits * t->lanes;
    if (bits % 8)
        return refuse("`%s` has elements of %d bits, which are not whole bytes", name, bits);
    *out = (layout){.start = t->data ? t->data + t->byte_offset : NULL,
                    .type = type_of(t),
                    .element_bytes = (size_t)bits / 8,
                    .axis_count = t->axis_count,
                    .shape = t->shape,
                    .strides = t->strides,
                    .stride_bytes = bits / 8,
                    .read_only = versioned && versioned->flags & (DL_READ_ONLY | DL_IS_COPIED),
                    .on_device = is_cuda(t->device_type)};
    return true;
}

static bool check_sign(PyObject *array, PyObject *question, const char *name, const char *remedy)
{
    PyObject *answer = PyObject_CallMethodObjArgs(array, question, NULL);
    bool pending = answer == Py_True;
    Py_XDECREF(answer);
    return answer && (!pending || refuse("`%s` is a view whose signs are not yet in memory: call %s()", name, remedy));
}

/* The stride of an axis of one element says nothing. */
static bool may_be_imaginary(const layout *l)
{
    for (int i = 0; i < l->axis_count; i++)
        if (l->shape[i] > 1 && (!l->strides || l->strides[i] % 2))
            return false;
    return true;
}

/* Asking is slow, so it is left out where it can be: a negated view is an imaginary part, whose strides are even. */
static bool check_signs(PyObject *array, const char *name, const layout *l)
{
    if (l->type == TUTTI_C64 || l->type == TUTTI_C128 || l->type == TUTTI_OPAQUE)
        return check_sign(array, is_conj, name, "resolve_conj");
    return !may_be_imaginary(l) || check_sign(array, is_neg, name, "resolve_neg");
}

bool dlpack_borrow(PyObject *array, const char *name, ordering *order, dlpack_loan *loan, layout *out)
{
    if (!dlpack_is_offered(array))
        return refuse_type(name, "an array with the buffer protocol or DLPack", array);
    bool has_lazy_signs = last.has_lazy_signs;
    if (last.exchange && !borrow_by_table(last.exchange, array, order, loan))
        return false;
    if ((!loan->managed && !borrow_by_method(array, order->stream, loan)) || !describe(loan, name, out))
        return false;
    order->has_stream |= out->on_device;
    return !has_lazy_signs || check_signs(array, name, out);
}

static PyObject *handle_of(PyObject *stream)
{
    if (PyIndex_Check(stream))
        return Py_NewRef(stream);
    if (!PyObject_HasAttrString(stream, "__cuda_stream__"))
        return PyObject_GetAttrString(stream, PyObject_HasAttrString(stream, "ptr") ? "ptr" : "cuda_stream");
    PyObject *version_and_handle = PyObject_CallMethod(stream, "__cuda_stream__", NULL);
    PyObject *handle = version_and_handle ? PySequence_GetItem(version_and_handle, 1) : NULL;
    Py_XDECREF(version_and_handle);
    return handle;
}

bool read_stream(PyObject *given, ordering *order)
{
    if (!is_given(given))
        return true;
    PyObject *handle = handle_of(given);
    Py_ssize_t address = handle ? PyNumber_AsSsize_t(handle, PyExc_OverflowError) : -1;
    Py_XDECREF(handle);
    if (address < 0)
        return refuse_type("stream", "a CUDA stream or its handle", given);
    order->stream = address == DL_LEGACY_STREAM ? NULL : (void *)address;
    order->has_stream = true;
    return true;
}
