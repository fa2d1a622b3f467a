#include "messages.h"

#include "arguments.h"
#include "launch.h"

typedef struct {
    PyObject ob_base;
    tutti_envelope envelope;
    size_t units; /* that the library counts in an element */
} envelope_object;

typedef struct {
    tutti_comm *comm;
    void *data;
    size_t count;
    tutti_type type;
    int peer;
    uint64_t tag;
    tutti_envelope *envelope; /* null in a send */
} message;

static PyTypeObject *envelope_type;

static tutti_status post(const void *arguments, tutti_request *request)
{
    const message *m = arguments;
    if (m->envelope)
        return tutti_recv(m->comm, m->data, m->count, m->type, m->peer, m->tag, m->envelope, request);
    return tutti_send(m->comm, m->data, m->count, m->type, m->peer, m->tag, request);
}

/* Receives if the hold has an envelope. */
static bool exchange(PyObject *const *values, hold *h)
{
    envelope_object *envelope = (envelope_object *)h->result;
    parameter array = envelope ? DST : SRC;
    buffer *b = envelope ? &h->dst : &h->src;
    long long peer = TUTTI_ANY_SOURCE;
    message m = {.envelope = envelope ? &envelope->envelope : NULL};
    PyObject *request = is_given(values[REQUEST]) ? values[REQUEST] : NULL;
    if (!envelope && !is_given(values[PEER]))
        return refuse_type("peer", "a rank", values[PEER]);
    if (!read_integer(values[PEER], "peer", INT_MIN, INT_MAX, &peer) || !read_tag(values[TAG], &m.tag) ||
        !read_stream(values[STREAM], &h->order) ||
        !buffer_open(values[array], parameter_names[array], envelope ? ACCESS_WRITE : ACCESS_READ, &h->order, b) ||
        (request && !request_check_idle(request)) || !turn_check(h->comm, h->rule))
        return false;
    m.comm = h->comm->handle;
    m.data = b->data;
    m.count = b->count * buffer_moved_units(b);
    m.type = buffer_moved_type(b);
    m.peer = (int)peer;
    if (envelope)
        envelope->units = buffer_moved_units(b);
    return launch(h, request, (deed){post, &m});
}

static bool call_message(const signature *s, comm_object *comm, PyObject *envelope, PyObject *const *given,
                         Py_ssize_t count, PyObject *keywords)
{
    PyObject *values[PARAMETER_COUNT] = {0};
    hold h;
    hold_init(&h, comm);
    h.result = envelope;
    h.rule = ANY_THREAD;
    bool ok = arguments_parse(s, given, count, keywords, values) && exchange(values, &h);
    hold_close(&h);
    return ok;
}

static PyObject *send_method(comm_object *comm, PyObject *const *given, Py_ssize_t count, PyObject *keywords)
{
    static const signature s = {"send", 2, 2, {SRC, PEER, TAG, REQUEST, STREAM}};
    return none_if(call_message(&s, comm, NULL, given, count, keywords));
}

static PyObject *recv_method(comm_object *comm, PyObject *const *given, Py_ssize_t count, PyObject *keywords)
{
    static const signature s = {"recv", 1, 2, {DST, PEER, TAG, REQUEST, STREAM}};
    envelope_object *e = (envelope_object *)PyType_GenericAlloc(envelope_type, 0);
    if (!e)
        return NULL;
    e->envelope.source = TUTTI_ANY_SOURCE;
    if (!call_message(&s, comm, (PyObject *)e, given, count, keywords))
        Py_CLEAR(e);
    return (PyObject *)e;
}

static size_t element_count(const envelope_object *e)
{
    return e->units ? e->envelope.count / e->units : 0;
}

static PyObject *get_source(envelope_object *e, void *Py_UNUSED(closure))
{
    return PyLong_FromLong(e->envelope.source);
}

static PyObject *get_count(envelope_object *e, void *Py_UNUSED(closure))
{
    return PyLong_FromSize_t(element_count(e));
}

static PyObject *envelope_repr(envelope_object *e)
{
    return PyUnicode_FromFormat("Envelope(source=%d, count=%zu)", e->envelope.source, element_count(e));
}

PyMethodDef message_methods[] = {
    {"send", METHOD(send_method), METH_FASTCALL | METH_KEYWORDS,
     "send($self, /, src, peer, *, tag=0, request=None, stream=None)\n--\n\n"
     "Sends `src` to a rank. It may wait for the receive, so give one of a pair a request, or group them."},
    {"recv", METHOD(recv_method), METH_FASTCALL | METH_KEYWORDS,
     "recv($self, /, dst, peer=None, *, tag=0, request=None, stream=None)\n--\n\n"
     "Takes a message that fits in `dst`, from `peer` or from any rank. The Envelope is filled once it has come."},
    {0},
};

bool messages_init(PyObject *module)
{
    static PyGetSetDef properties[] = {
        {"source", (getter)get_source, NULL, "The rank that sent the message, or -1 until it has come.", NULL},
        {"count", (getter)get_count, NULL, "The number of elements that were sent.", NULL},
        {0},
    };
    static PyType_Slot slots[] = {
        {Py_tp_doc, "Who sent a message, and how long it was."},
        {Py_tp_getset, properties},
        {Py_tp_repr, envelope_repr},
        {0},
    };
    static PyType_Spec spec = {"tutti.Envelope", sizeof(envelope_object), 0, Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    return add_type(module, &spec, &envelope_type);
}
