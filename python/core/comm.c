#include "comm.h"

#include "arguments.h"
#include "launch.h"

#include <time.h>
#include <unistd.h>

enum { SIGNAL_PERIOD_MS = 20 };

PyTypeObject *comm_type;

/* Runs Python's signal handlers while the main thread waits. One that raises, as Ctrl-C's does, ends the call. */
static bool run_signal_handlers(void *Py_UNUSED(context))
{
    static _Thread_local int64_t due_ms;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    int64_t now_ms = now.tv_sec * 1000 + now.tv_nsec / 1000000;
    if (now_ms < due_ms)
        return false;
    due_ms = now_ms + SIGNAL_PERIOD_MS;
    if (gettid() != getpid() || !Py_IsInitialized())
        return false;
    PyGILState_STATE state = PyGILState_Ensure();
    bool raised = PyErr_Occurred() || Py_MakePendingCalls();
    PyGILState_Release(state);
    return raised;
}

/* ---- Making ---- */

/* The arguments of every call that makes a communicator, each of which uses a few. */
typedef struct {
    tutti_options options;
    tutti_id id;
    int rank;
    int size;
    int color;
    int key;
    const int *excluded;
    int excluded_count;
    tutti_comm *parent;
    tutti_comm **made;
} making;

static int read_options(PyObject *given, void *out)
{
    tutti_options *options = out;
    PyObject *timeout;
    *options = (tutti_options)TUTTI_OPTIONS_INIT;
    options->idle = run_signal_handlers;
    return PyArg_Parse(given, "(zOz)", &options->name, &timeout, &options->tune) &&
           read_limit_ms(timeout, &options->timeout_ms);
}

static tutti_status join(const void *arguments, tutti_request *Py_UNUSED(request))
{
    const making *m = arguments;
    return tutti_comm_join(&m->id, m->rank, m->size, &m->options, m->made);
}

static tutti_status join_from_env(const void *arguments, tutti_request *Py_UNUSED(request))
{
    const making *m = arguments;
    return tutti_comm_from_env(&m->options, m->made);
}

static tutti_status split(const void *arguments, tutti_request *Py_UNUSED(request))
{
    const making *m = arguments;
    return tutti_comm_split(m->parent, m->color, m->key, m->made);
}

static tutti_status shrink(const void *arguments, tutti_request *Py_UNUSED(request))
{
    const making *m = arguments;
    return tutti_comm_shrink(m->parent, m->excluded, m->excluded_count, m->made);
}

/* The object exists before its handle, which a group stores only at its end. */
static PyObject *make(PyTypeObject *type, comm_object *parent, tutti_status (*function)(const void *, tutti_request *),
                      making *m)
{
    hold h;
    hold_init(&h, parent);
    h.result = PyType_GenericAlloc(type, 0);
    if (!h.result)
        return NULL;
    m->parent = parent ? parent->handle : NULL;
    m->made = &((comm_object *)h.result)->handle;
    if ((parent && !turn_check(parent, ONE_THREAD)) || !launch(&h, NULL, (deed){function, m}))
        Py_CLEAR(h.result);
    return h.result;
}

static PyObject *comm_join(PyTypeObject *type, PyObject *arguments)
{
    making m;
    const char *id;
    Py_ssize_t id_bytes;
    if (!PyArg_ParseTuple(arguments, "y#iiO&", &id, &id_bytes, &m.rank, &m.size, read_options, &m.options))
        return NULL;
    if (id_bytes != sizeof m.id)
        return none_if(refuse("an id has %zu bytes, not %zd", sizeof m.id, id_bytes));
    memcpy(&m.id, id, sizeof m.id);
    return make(type, NULL, join, &m);
}

static PyObject *comm_from_env(PyTypeObject *type, PyObject *options)
{
    making m;
    return read_options(options, &m.options) ? make(type, NULL, join_from_env, &m) : NULL;
}

static PyObject *comm_local(PyTypeObject *type, PyObject *arguments)
{
    int size;
    tutti_options options;
    if (!PyArg_ParseTuple(arguments, "iO&", &size, read_options, &options))
        return NULL;
    tutti_comm **handles = PyMem_Calloc(size > 0 && size <= TUTTI_MAX_RANKS ? (size_t)size : 1, sizeof(tutti_comm *));
    if (!handles)
        return PyErr_NoMemory();
    tutti_status status;
    WITHOUT_GIL(status = tutti_comm_local(size, &options, handles));
    PyObject *comms = succeeded(status) ? PyList_New(size) : NULL;
    for (int rank = 0; status == TUTTI_OK && rank < size; rank++) {
        PyObject *comm = comms ? PyType_GenericAlloc(type, 0) : NULL;
        if (comm) {
            ((comm_object *)comm)->handle = handles[rank];
            PyList_SetItem(comms, rank, comm);
        } else {
            tutti_comm_destroy(handles[rank]);
            Py_CLEAR(comms);
        }
    }
    PyMem_Free(handles);
    return comms;
}

static PyObject *comm_split(comm_object *comm, PyObject *arguments)
{
    making m;
    return PyArg_ParseTuple(arguments, "ii", &m.color, &m.key) ? make(Py_TYPE((PyObject *)comm), comm, split, &m)
                                                               : NULL;
}

static PyObject *comm_shrink(comm_object *comm, PyObject *packed_ranks)
{
    making m;
    Py_ssize_t bytes;
    if (!PyArg_Parse(packed_ranks, "y#", &m.excluded, &bytes))
        return NULL;
    m.excluded_count = (int)((size_t)bytes / sizeof(int));
    return make(Py_TYPE((PyObject *)comm), comm, shrink, &m);
}

/* ---- Failing and ending ---- */

typedef struct {
    tutti_comm *handle;
    int64_t *value;
} agreement;

static tutti_status agree(const void *arguments, tutti_request *Py_UNUSED(request))
{
    const agreement *a = arguments;
    return tutti_comm_agree(a->handle, a->value);
}

static PyObject *comm_agree(comm_object *comm, PyObject *given)
{
    int64_t value;
    if (!PyArg_Parse(given, "l", &value) || !turn_check(comm, ONE_THREAD))
        return NULL;
    if (this_thread.group.depth)
        return none_if(refuse("agree() returns its result, so it cannot be part of a group"));
    hold h;
    hold_init(&h, comm);
    return launch(&h, NULL, (deed){agree, &(agreement){comm->handle, &value}}) ? PyLong_FromLong(value) : NULL;
}

static PyObject *comm_abort(comm_object *comm, PyObject *given)
{
    const char *reason;
    if (!PyArg_Parse(given, "z", &reason))
        return NULL;
    return none_if(!comm->handle || succeeded(tutti_comm_abort(comm->handle, reason)));
}

static PyObject *comm_check_health(comm_object *comm, PyObject *Py_UNUSED(nothing))
{
    return none_if(comm_check(comm) && succeeded(tutti_comm_check(comm->handle)));
}

static bool destroy(comm_object *comm)
{
    comm_check(comm);
    tutti_comm *handle = comm->handle;
    comm->handle = NULL;
    tutti_status status;
    WITHOUT_GIL(status = tutti_comm_destroy(handle));
    return succeeded(status);
}

static PyObject *comm_close(comm_object *comm, PyObject *Py_UNUSED(nothing))
{
    if (!turn_check_outside_operator())
        return NULL;
    if (comm->callers || (comm->handle && turn_is_taken(comm)))
        return none_if(refuse("another thread is in a call of this communicator, or a signal handler has interrupted "
                              "one: abort() ends that"));
    return none_if(!comm->handle || destroy(comm));
}

/* The collector can run inside a group, which the destroy must not join: an heir keeps the handle until the end. */
static bool bequeath(comm_object *comm)
{
    comm_object *heir = (comm_object *)PyType_GenericAlloc(comm_type, 0);
    bool kept = heir && PyList_Append(this_thread.group.comms, (PyObject *)heir) == 0;
    if (kept) {
        heir->handle = comm->handle;
        heir->is_heir = true;
    }
    Py_XDECREF((PyObject *)heir);
    return kept;
}

static void comm_dealloc(comm_object *comm)
{
    PyObject *pending = exception_take();
    if (comm->handle && !(this_thread.group.depth ? bequeath(comm) : destroy(comm)))
        PyErr_WriteUnraisable((PyObject *)comm_type);
    exception_restore(pending);
    free_object((PyObject *)comm);
}

/* ---- Asking ---- */

static PyObject *comm_stats(comm_object *comm, PyObject *Py_UNUSED(nothing))
{
    tutti_stats stats;
    return comm_check(comm) && succeeded(tutti_comm_stats(comm->handle, &stats)) ? stats_object(&stats) : NULL;
}

static PyObject *get_rank(comm_object *comm, void *Py_UNUSED(closure))
{
    return comm->size || comm_check(comm) ? PyLong_FromLong(comm->rank) : NULL;
}

static PyObject *get_size(comm_object *comm, void *Py_UNUSED(closure))
{
    return comm->size || comm_check(comm) ? PyLong_FromLong(comm->size) : NULL;
}

static PyObject *get_host_count(comm_object *comm, void *Py_UNUSED(closure))
{
    return comm_check(comm) ? PyLong_FromLong(tutti_host_count(comm->handle)) : NULL;
}

static PyObject *get_closed(comm_object *comm, void *Py_UNUSED(closure))
{
    return PyBool_FromLong(!comm->handle);
}

static PyMethodDef methods[] = {
    {"_join", METHOD(comm_join), METH_VARARGS | METH_CLASS, NULL},
    {"_from_env", METHOD(comm_from_env), METH_O | METH_CLASS, NULL},
    {"_local", METHOD(comm_local), METH_VARARGS | METH_CLASS, NULL},
    {"_split", METHOD(comm_split), METH_VARARGS, NULL},
    {"_shrink", METHOD(comm_shrink), METH_O, NULL},
    {"_abort", METHOD(comm_abort), METH_O, NULL},
    {"agree", METHOD(comm_agree), METH_O,
     "agree($self, value, /)\n--\n\nThe least of the survivors' integers. Works on a failed communicator."},
    {"check", METHOD(comm_check_health), METH_NOARGS,
     "check($self, /)\n--\n\nRaises the failure that has ended the communicator, if one has."},
    {"close", METHOD(comm_close), METH_NOARGS,
     "close($self, /)\n--\n\nFinishes this rank's pending calls and frees the communicator. Waits for no other rank."},
    {"stats", METHOD(comm_stats), METH_NOARGS, "stats($self, /)\n--\n\nThe totals of this rank's finished calls."},
    {0},
};

static PyGetSetDef properties[] = {
    {"rank", (getter)get_rank, NULL, "This rank, from 0.", NULL},
    {"size", (getter)get_size, NULL, "The number of ranks.", NULL},
    {"host_count", (getter)get_host_count, NULL, "The number of hosts that hold the ranks.", NULL},
    {"closed", (getter)get_closed, NULL, "Whether it has been closed, or is not yet made.", NULL},
    {0},
};

bool comm_init(PyObject *module)
{
    static PyType_Slot slots[] = {
        {Py_tp_dealloc, comm_dealloc},
        {Py_tp_methods, methods},
        {Py_tp_getset, properties},
        {0},
    };
    static PyType_Spec spec = {"tutti._core.Comm", sizeof(comm_object), 0,
                               Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    return add_type(module, &spec, &comm_type);
}
