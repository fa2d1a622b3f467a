#include "launch.h"

/* Only a request can name a stream, so a call on a device gets one. */
static bool block_on(const hold *holds, const ordering *order, deed call)
{
    tutti_request *request = NULL;
    if (ordering_uses_device(order)) {
        tutti_request_options options = TUTTI_REQUEST_OPTIONS_INIT;
        options.mode = TUTTI_BLOCKING;
        options.memory = order->memory;
        options.stream = order->stream;
        if (!succeeded(tutti_request_create(NULL, &options, &request)))
            return false;
    }
    PyThreadState *released = PyEval_SaveThread();
    tutti_status status = call.function(call.arguments, request);
    tutti_status unpacking = holds_unpack(holds, order->stream);
    PyEval_RestoreThread(released);
    bool ok = holds_succeeded(holds, unpacking ? unpacking : status);
    if (request)
        WITHOUT_GIL(tutti_request_destroy(request));
    return ok;
}

static bool defer(open_group *g, hold *h, deed call)
{
    if (h->order.has_stream && g->order.has_stream && h->order.stream != g->order.stream)
        return refuse("the calls of a group share one stream, except those with a request of their own");
    hold *kept = hold_keep(h);
    if (!kept)
        return false;
    kept->next = g->holds;
    g->holds = kept;
    ordering_add(&g->order, kept->order.memory);
    if (kept->order.has_stream) {
        g->order.has_stream = true;
        g->order.stream = kept->order.stream;
    }
    tutti_status status;
    WITHOUT_GIL(status = call.function(call.arguments, NULL));
    return succeeded(status);
}

static bool dispatch(hold *h, PyObject *request, deed call)
{
    open_group *g = &this_thread.group;
    if (!request && !g->depth)
        return block_on(h, &h->order, call);
    if (!request)
        return defer(g, h, call);
    hold *kept = hold_keep(h);
    return kept && request_carry(request, kept, &h->order, call);
}

bool launch(hold *h, PyObject *request, deed call)
{
    if (!h->comm)
        return dispatch(h, request, call);
    turn_begin(h);
    return turn_end(h, dispatch(h, request, call));
}

/* ---- Groups ---- */

static PyObject *group_start(PyObject *Py_UNUSED(module), PyObject *request)
{
    open_group *g = &this_thread.group;
    if (!turn_check_outside_operator())
        return NULL;
    if (is_given(request) && g->depth)
        return none_if(refuse("only the outermost group takes a request"));
    if (is_given(request) && !request_check_idle(request))
        return NULL;
    if (!g->depth) {
        g->comms = PyList_New(0);
        if (!g->comms)
            return NULL;
        tutti_group_start();
    }
    g->depth++;
    return Py_NewRef(Py_None);
}

/* Calls cannot be taken back, and those that they would meet may never be made. */
static void abort_calls(const open_group *g)
{
    for (Py_ssize_t i = 0; i < PyList_Size(g->comms); i++) {
        const comm_object *comm = (comm_object *)PyList_GetItem(g->comms, i);
        if (comm->handle && !comm->is_heir)
            tutti_comm_abort(comm->handle, "an exception left its group unfinished");
    }
}

static tutti_status end_group(const void *Py_UNUSED(arguments), tutti_request *request)
{
    return tutti_group_end(request);
}

static void abandon(const open_group *g)
{
    PyObject *cause = exception_take();
    abort_calls(g);
    if (!block_on(g->holds, &g->order, (deed){end_group, NULL}))
        PyErr_Clear();
    holds_release(g->holds);
    exception_restore(cause);
}

static PyObject *group_end(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *request;
    int failed;
    if (!PyArg_ParseTuple(arguments, "Op", &request, &failed))
        return NULL;
    open_group g = this_thread.group;
    if (!g.depth)
        return none_if(refuse("this thread has no open group"));
    if (--this_thread.group.depth)
        return Py_NewRef(Py_None);
    this_thread.group = (open_group){0};
    if (failed || (is_given(request) && !request_check_idle(request))) {
        abandon(&g);
    } else if (is_given(request)) {
        request_carry(request, g.holds, &g.order, (deed){end_group, NULL});
    } else {
        block_on(g.holds, &g.order, (deed){end_group, NULL});
        holds_release(g.holds);
    }
    turn_end_group(&g);
    return none_if(!PyErr_Occurred());
}

static PyObject *is_grouped(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    return PyBool_FromLong(this_thread.group.depth);
}

PyMethodDef group_functions[] = {
    {"group_start", group_start, METH_O, NULL},
    {"group_end", group_end, METH_VARARGS, NULL},
    {"is_grouped", is_grouped, METH_NOARGS, NULL},
    {0},
};
