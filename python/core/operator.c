#include "operator.h"

#include "arguments.h"
#include "dtypes.h"
#include "turn.h"

static PyTypeObject *operator_type;
static PyObject *built_in; /* from names to numbers */

static bool read_built_in(PyObject *given, tutti_op *op)
{
    *op = TUTTI_SUM;
    if (!is_given(given))
        return true;
    if (!PyUnicode_Check(given))
        return refuse_type("op", "an Op, such as tutti.SUM, or an Operator", given);
    PyObject *number = PyDict_GetItem(built_in, given);
    if (!number)
        return refuse("`op` is %R, which is not the value of a tutti.Op, such as 'sum' or 'max'", given);
    *op = (tutti_op)PyLong_AsLong(number);
    return true;
}

bool read_op(PyObject *given, const buffer *b, hold *h, tutti_op *op)
{
    if (!given || !Py_IS_TYPE(given, operator_type)) {
        if (b->type == TUTTI_OPAQUE)
            return refuse("no built-in operator knows these elements of %zu bytes: make one with create_op()",
                          b->element_bytes);
        return read_built_in(given, op);
    }
    h->op = (operator_object *)given;
    *op = h->op->handle;
    if (h->op->type != b->type || h->op->element_bytes != b->element_bytes)
        return refuse("the operator was made for %s of %zu bytes, but the array holds %s of %zu",
                      tutti_type_name(h->op->type), h->op->element_bytes, tutti_type_name(b->type), b->element_bytes);
    return true;
}

static bool call_function(const operator_object *o, const void *left, void *right, Py_ssize_t bytes)
{
    /* Copies, since Python may keep them. */
    PyObject *result = PyObject_CallFunction(o->function, "y#y#", left, bytes, right, bytes);
    const char *folded;
    Py_ssize_t folded_bytes;
    bool ok = result && PyArg_Parse(result, "y#", &folded, &folded_bytes) &&
              (folded_bytes == bytes || refuse("the operator gave %zd bytes for %zd", folded_bytes, bytes));
    if (ok)
        memcpy(right, folded, (size_t)bytes);
    Py_XDECREF(result);
    return ok;
}

/* Tells the other ranks what the operator raised. */
static void abort_for_error(const operator_object *o)
{
    PyObject *words = PyUnicode_FromFormat("its operator raised %A", o->error);
    const char *reason = words ? PyUnicode_AsUTF8AndSize(words, NULL) : NULL;
    PyErr_Clear();
    tutti_comm_abort(o->comm_handle, reason ? reason : "its operator raised an exception");
    Py_XDECREF(words);
}

static void apply(const void *left, void *right, size_t count, void *context)
{
    operator_object *o = context;
    if (!Py_IsInitialized()) {
        tutti_comm_abort(o->comm_handle, "Python is exiting, so its operator cannot run");
        return;
    }
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *pending = exception_take();
    bool was_folding = this_thread.folding;
    this_thread.folding = true;
    if (!o->error && !call_function(o, left, right, (Py_ssize_t)(count * o->element_bytes)))
        o->error = exception_take();
    if (o->error)
        abort_for_error(o);
    this_thread.folding = was_folding;
    exception_restore(pending);
    PyGILState_Release(state);
}

static operator_object *operator_new(comm_object *comm, tutti_type type, size_t element_bytes)
{
    operator_object *o = (operator_object *)PyType_GenericAlloc(operator_type, 0);
    if (!o)
        return NULL;
    o->comm = (comm_object *)Py_NewRef((PyObject *)comm);
    o->comm_handle = comm->handle;
    o->type = type;
    o->element_bytes = element_bytes;
    if (!turn_check(comm, ONE_THREAD))
        Py_CLEAR(o);
    return o;
}

static PyObject *create_op(comm_object *comm, PyObject *arguments)
{
    PyObject *function;
    PyObject *dtype;
    element e;
    if (!PyArg_ParseTuple(arguments, "OO", &function, &dtype) || !element_of_dtype(dtype, "dtype", &e))
        return NULL;
    operator_object *o = operator_new(comm, e.type, e.bytes);
    if (!o)
        return NULL;
    o->function = Py_NewRef(function);
    if (!succeeded(tutti_op_create(comm->handle, apply, o, o->element_bytes, &o->handle)))
        Py_CLEAR(o);
    return (PyObject *)o;
}

static PyObject *premul_sum(comm_object *comm, PyObject *scalar)
{
    hold h;
    hold_init(&h, comm);
    operator_object *o = NULL;
    if (buffer_open(scalar, "scalar", ACCESS_READ, &h.order, &h.src) &&
        ((h.src.count == 1 && !ordering_uses_device(&h.order)) || refuse("`scalar` must be one element on the host")))
        o = operator_new(comm, h.src.type, h.src.element_bytes);
    if (o && !succeeded(tutti_op_create_premul_sum(comm->handle, h.src.data, o->type, &o->handle)))
        Py_CLEAR(o);
    hold_close(&h);
    return (PyObject *)o;
}

static int operator_traverse(operator_object *o, visitproc visit, void *arg)
{
    Py_VISIT(Py_TYPE((PyObject *)o));
    Py_VISIT(o->function);
    Py_VISIT(o->error);
    return 0;
}

static void operator_dealloc(operator_object *o)
{
    PyObject_GC_UnTrack(o);
    /* Beside another thread's collective it is left to its communicator's end. */
    if (o->handle && o->comm->handle && !o->comm->orderers)
        tutti_op_destroy(o->comm->handle, o->handle);
    Py_XDECREF(o->function);
    Py_XDECREF(o->error);
    Py_DECREF(o->comm);
    free_object((PyObject *)o);
}

/* ---- With no communicator ---- */

static PyObject *accepts(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *name;
    PyObject *dtype;
    tutti_op op;
    element e;
    if (!PyArg_ParseTuple(arguments, "OO", &name, &dtype) || !read_built_in(name, &op) ||
        !element_of_dtype(dtype, "dtype", &e))
        return NULL;
    return PyBool_FromLong(tutti_op_accepts(op, e.type));
}

static bool fold_arrays(PyObject *const *values, hold *h)
{
    const buffer *src = &h->src;
    const buffer *dst = &h->dst;
    tutti_op op = TUTTI_SUM;
    if (!read_stream(values[STREAM], &h->order) || !buffer_open(values[SRC], "src", ACCESS_READ, &h->order, &h->src) ||
        !buffer_open(values[DST], "dst", ACCESS_WRITE, &h->order, &h->dst) || !buffer_check_alike(src, dst) ||
        !read_op(values[OP], dst, h, &op))
        return false;
    if (h->op)
        return refuse("fold takes only the built-in operators");
    if (src->count != dst->count)
        return refuse("`src` has %zu elements, but `dst` has %zu", src->count, dst->count);
    PyThreadState *released = PyEval_SaveThread();
    tutti_status status = tutti_fold_on(src->data, src->count, 0, dst->data, dst->count, 0, dst->count, dst->type, op,
                                        h->order.memory, h->order.stream);
    if (status == TUTTI_OK)
        status = holds_unpack(h, h->order.stream);
    PyEval_RestoreThread(released);
    return succeeded(status);
}

static PyObject *fold(PyObject *Py_UNUSED(module), PyObject *const *given, Py_ssize_t count, PyObject *keywords)
{
    static const signature s = {"fold", 2, 2, {SRC, DST, OP, STREAM}};
    PyObject *values[PARAMETER_COUNT] = {0};
    hold h;
    hold_init(&h, NULL);
    bool ok = arguments_parse(&s, given, count, keywords, values) && fold_arrays(values, &h);
    hold_close(&h);
    return ok ? Py_NewRef(values[DST]) : NULL;
}

PyMethodDef operator_methods[] = {
    {"_create_op", METHOD(create_op), METH_VARARGS, NULL},
    {"_premul_sum", METHOD(premul_sum), METH_O, NULL},
    {0},
};

PyMethodDef operator_functions[] = {
    {"accepts", accepts, METH_VARARGS, NULL},
    {"fold", METHOD(fold), METH_FASTCALL | METH_KEYWORDS,
     "fold(src, dst, *, op='sum', stream=None)\n--\n\n"
     "Sets dst = dst op src, with the bits of a reduction over two ranks, and returns `dst`."},
    {0},
};

bool operator_init(PyObject *module)
{
    static PyType_Slot slots[] = {
        {Py_tp_doc, "An operator of one rank's communicator, from Comm.create_op() or Comm.premul_sum()."},
        {Py_tp_dealloc, operator_dealloc},
        {Py_tp_traverse, operator_traverse},
        {0},
    };
    static PyType_Spec spec = {"tutti.Operator", sizeof(operator_object), 0,
                               Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    built_in = PyDict_New();
    bool ok = built_in;
    for (tutti_op op = 0; ok && op < TUTTI_OP_COUNT; op++) {
        PyObject *number = PyLong_FromLong(op);
        ok = number && PyDict_SetItemString(built_in, tutti_op_name(op), number) == 0;
        Py_XDECREF(number);
    }
    return ok && add_type(module, &spec, &operator_type);
}
