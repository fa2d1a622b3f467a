#include "request.h"

#include "arguments.h"

#include <stdatomic.h>

typedef struct {
    PyObject ob_base;
    tutti_request *handle;
    tutti_mode mode;
    PyObject *callback;
    hold *holds;
    ordering order;
    bool recorded;          /* `holds` are those of a persistent call */
    bool running;           /* it was started, and nobody has collected its outcome */
    bool in_library;        /* a thread is in the library with the handle */
    atomic_bool finished;   /* the run's callback is done with the fields above */
    tutti_status unpacking; /* of the last run's outputs */
} request_object;

static PyTypeObject *request_type;
static PyObject *stats_type;

/* Running requests, so that one which its user drops keeps its buffers, and need not be waited for. */
static PyObject *in_flight;

PyObject *stats_object(const tutti_stats *s)
{
    return PyObject_CallFunction(stats_type, "sskkkkk", s->algorithm, s->transport, s->calls, s->steps, s->bytes_sent,
                                 s->bytes_received, s->folds);
}

/* ---- The end of a run, on any thread ---- */

static int raise_again(void *exception)
{
    exception_restore(exception);
    return -1;
}

/* A callback has no caller to raise to. But a signal's handler may have run inside it, and Ctrl-C must not be lost. */
static void report_failure(PyObject *callback)
{
    bool ends_program = !PyErr_ExceptionMatches(PyExc_Exception);
    PyObject *exception = exception_take();
    if (ends_program && Py_AddPendingCall(raise_again, exception) == 0)
        return;
    exception_restore(exception);
    PyErr_WriteUnraisable(callback);
}

static void call_back(request_object *r, tutti_status status)
{
    thread_state interrupted = this_thread;
    this_thread = (thread_state){.calling_back = r};
    PyObject *pending = exception_take();
    PyObject *error = holds_succeeded(r->holds, status) ? Py_NewRef(Py_None) : exception_take();
    PyObject *result = PyObject_CallFunctionObjArgs(r->callback, error, NULL);
    if (!result)
        report_failure(r->callback);
    Py_XDECREF(result);
    Py_DECREF(error);
    exception_restore(pending);
    this_thread = interrupted;
}

static void on_finish(tutti_status status, void *context)
{
    request_object *r = context;
    /* After a failure too, since the other calls of a group may have succeeded. */
    r->unpacking = holds_unpack(r->holds, r->order.stream);
    if (r->callback && Py_IsInitialized()) {
        PyGILState_STATE state = PyGILState_Ensure();
        call_back(r, r->unpacking ? r->unpacking : status);
        PyGILState_Release(state);
    }
    /* Gives the holds back; pairs with the acquire in has_finished(). */
    atomic_store_explicit(&r->finished, true, memory_order_release);
}

static bool has_finished(const request_object *r)
{
    /* Pairs with the release in on_finish(). */
    return atomic_load_explicit(&r->finished, memory_order_acquire);
}

static void drop_holds(request_object *r)
{
    hold *holds = r->holds;
    r->holds = NULL;
    holds_release(holds);
}

static void land(request_object *r)
{
    r->running = false;
    if (!r->recorded)
        drop_holds(r);
    PySet_Discard(in_flight, (PyObject *)r);
}

/* Lets go of those that have finished, each time that their number has doubled. */
static bool sweep(void)
{
    static Py_ssize_t due = 1;
    Py_ssize_t count = PySet_Size(in_flight);
    if (count < due) {
        due = due < 2 * count + 1 ? due : 2 * count + 1;
        return true;
    }
    PyObject *requests = PySequence_Tuple(in_flight);
    if (!requests)
        return false;
    for (Py_ssize_t i = 0; i < PyTuple_Size(requests); i++)
        if (has_finished((request_object *)PyTuple_GetItem(requests, i)))
            PySet_Discard(in_flight, PyTuple_GetItem(requests, i));
    Py_DECREF(requests);
    due = 2 * PySet_Size(in_flight) + 1;
    return true;
}

/* ---- Running ---- */

static bool check_free(const request_object *r)
{
    if (!turn_check_outside_operator())
        return false;
    if (this_thread.calling_back == r)
        return refuse("a callback cannot use its own request");
    return !r->in_library || refuse("another thread is using the request");
}

/* Raises the outcome of a run that has finished. */
static bool collect(request_object *r, tutti_status status)
{
    bool ok = holds_succeeded(r->holds, status);
    if (ok && r->unpacking)
        ok = PyErr_Format(PyExc_OSError, "the result could not be copied back to its array on the device");
    land(r);
    return ok;
}

static tutti_status wait_for(request_object *r, int64_t timeout_ms)
{
    tutti_status status;
    r->in_library = true;
    WITHOUT_GIL(status = tutti_request_wait_for(r->handle, timeout_ms));
    r->in_library = false;
    return status;
}

bool request_check_idle(PyObject *given)
{
    if (!Py_IS_TYPE(given, request_type))
        return refuse_type("request", "a Request", given);
    request_object *r = (request_object *)given;
    if (!check_free(r))
        return false;
    if (r->running && !has_finished(r))
        return refuse("the request is still running: wait for it first");
    if (r->running) {
        wait_for(r, TUTTI_FOREVER);
        land(r);
    }
    return !PyErr_Occurred();
}

static tutti_status make(request_object *r, deed call)
{
    tutti_status status = tutti_request_set_stream(r->handle, r->order.memory, r->order.stream);
    return status ? status : call.function(call.arguments, r->handle);
}

/* A callback may come at any moment of the call, so the request is running before it. */
static bool launch_run(request_object *r, deed call)
{
    if (PySet_Add(in_flight, (PyObject *)r))
        return false;
    atomic_store_explicit(&r->finished, false, memory_order_relaxed);
    r->running = r->in_library = true;
    r->unpacking = TUTTI_OK;
    tutti_status status;
    WITHOUT_GIL(status = make(r, call));
    r->in_library = false;
    bool over = status != TUTTI_OK || (r->mode == TUTTI_BLOCKING && !this_thread.group.depth);
    return over ? collect(r, status) : !PyErr_Occurred();
}

bool request_carry(PyObject *request, hold *holds, const ordering *order, deed call)
{
    request_object *r = (request_object *)request;
    hold *before = r->holds;
    r->holds = holds;
    r->order = *order;
    r->recorded = false;
    bool ok;
    if (r->mode == TUTTI_PERSISTENT) {
        tutti_status status;
        r->in_library = true;
        WITHOUT_GIL(status = make(r, call));
        r->in_library = false;
        ok = r->recorded = succeeded(status);
    } else {
        ok = launch_run(r, call);
    }
    holds_release(before);
    return ok && sweep();
}

static tutti_status start_recorded(const void *arguments, tutti_request *handle)
{
    const request_object *r = arguments;
    tutti_status status = holds_pack(r->holds, r->order.stream);
    return status ? status : tutti_request_start(handle);
}

static bool start_in_turn(request_object *r)
{
    for (const hold *h = r->holds; h; h = h->next)
        turn_begin(h);
    bool made = launch_run(r, (deed){start_recorded, r});
    for (const hold *h = r->holds; h; h = h->next)
        made = turn_end(h, made);
    return made;
}

/* ---- Methods ---- */

static PyObject *request_start(request_object *r, PyObject *const *given, Py_ssize_t count, PyObject *keywords)
{
    static const signature s = {"start", 0, 0, {STREAM}};
    PyObject *values[PARAMETER_COUNT] = {0};
    if (!arguments_parse(&s, given, count, keywords, values) || !request_check_idle((PyObject *)r) ||
        !read_stream(values[STREAM], &r->order))
        return NULL;
    if (!r->recorded)
        return none_if(refuse("the request has not recorded a call: only a persistent one can start"));
    for (const hold *h = r->holds; h; h = h->next)
        if (!turn_check(h->comm, h->rule))
            return NULL;
    return none_if(start_in_turn(r) && sweep());
}

static PyObject *finish_within(request_object *r, int64_t timeout_ms)
{
    if (!check_free(r))
        return NULL;
    tutti_status status = wait_for(r, timeout_ms);
    if (status == TUTTI_PENDING)
        return PyErr_Occurred() ? NULL : Py_NewRef(Py_False);
    /* A request that waits for its group's end, or that a forked child has, is refused and stays as it was. */
    bool ok = r->running && has_finished(r) ? collect(r, status) : succeeded(status);
    return ok ? Py_NewRef(Py_True) : NULL;
}

static PyObject *request_wait(request_object *r, PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {"timeout", NULL};
    PyObject *timeout = NULL;
    int64_t timeout_ms = TUTTI_FOREVER;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|O:wait", names, &timeout) ||
        !read_timeout_ms(timeout, &timeout_ms))
        return NULL;
    return finish_within(r, timeout_ms);
}

static PyObject *request_test(request_object *r, PyObject *Py_UNUSED(nothing))
{
    return finish_within(r, 0);
}

static PyObject *request_stats(request_object *r, PyObject *Py_UNUSED(nothing))
{
    tutti_stats stats;
    return check_free(r) && succeeded(tutti_request_stats(r->handle, &stats)) ? stats_object(&stats) : NULL;
}

/* ---- The type ---- */

static PyObject *request_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {"persistent", "blocking", "timeout", "callback", NULL};
    int persistent = false;
    int blocking = false;
    PyObject *timeout = NULL;
    PyObject *callback = NULL;
    tutti_request_options options = TUTTI_REQUEST_OPTIONS_INIT;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|$ppOO:Request", names, &persistent, &blocking, &timeout,
                                     &callback) ||
        !read_limit_ms(timeout, &options.timeout_ms))
        return NULL;
    if (persistent && blocking)
        return none_if(refuse("a request is persistent or blocking, but not both"));
    if (is_given(callback) && !PyCallable_Check(callback))
        return none_if(refuse_type("callback", "a function", callback));
    request_object *r = (request_object *)PyType_GenericAlloc(type, 0);
    if (!r)
        return NULL;
    r->callback = is_given(callback) ? Py_NewRef(callback) : NULL;
    r->mode = options.mode = persistent ? TUTTI_PERSISTENT : blocking ? TUTTI_BLOCKING : TUTTI_NONBLOCKING;
    options.callback = on_finish;
    options.callback_context = r;
    if (!succeeded(tutti_request_create(NULL, &options, &r->handle)))
        Py_CLEAR(r);
    return (PyObject *)r;
}

static int request_traverse(request_object *r, visitproc visit, void *arg)
{
    Py_VISIT(Py_TYPE((PyObject *)r));
    Py_VISIT(r->callback);
    return 0;
}

static void request_dealloc(request_object *r)
{
    PyObject_GC_UnTrack(r);
    WITHOUT_GIL(tutti_request_destroy(r->handle));
    drop_holds(r);
    Py_XDECREF(r->callback);
    free_object((PyObject *)r);
}

static PyMethodDef methods[] = {
    {"start", METHOD(request_start), METH_FASTCALL | METH_KEYWORDS,
     "start($self, /, *, stream=None)\n--\n\nRuns what a persistent request has recorded, on `stream` from now on."},
    {"wait", METHOD(request_wait), METH_VARARGS | METH_KEYWORDS,
     "wait($self, /, timeout=None)\n--\n\nWaits for the call, and raises its failure. Returns False, and leaves it "
     "running, if `timeout` passes first."},
    {"test", METHOD(request_test), METH_NOARGS,
     "test($self, /)\n--\n\nWhether the call has finished. Raises its failure."},
    {"stats", METHOD(request_stats), METH_NOARGS, "stats($self, /)\n--\n\nThis rank's part in the last finished run."},
    {0},
};

bool request_init(PyObject *module)
{
    static PyType_Slot slots[] = {
        {Py_tp_doc,
         "Request(*, persistent=False, blocking=False, timeout=None, callback=None)\n--\n\n"
         "Carries one call or group at a time, which then starts and returns.\n\n"
         "A persistent request records its call for start(). A blocking one waits, for the sake of its own `timeout`\n"
         "or statistics. `callback` gets None or the exception at the end of each run, on any thread, and must not\n"
         "wait."},
        {Py_tp_new, request_new},
        {Py_tp_dealloc, request_dealloc},
        {Py_tp_traverse, request_traverse},
        {Py_tp_methods, methods},
        {0},
    };
    static PyType_Spec spec = {"tutti.Request", sizeof(request_object), 0, Py_TPFLAGS_HAVE_GC, slots};
    stats_type = import_from("tutti._types", "Stats");
    in_flight = stats_type ? PySet_New(NULL) : NULL;
    return in_flight && add_type(module, &spec, &request_type);
}
