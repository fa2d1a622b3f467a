#include "hold.h"

void hold_close(hold *h)
{
    /* A producer's deleter may run Python. */
    PyObject *pending = h->src.loan.managed || h->dst.loan.managed ? exception_take() : NULL;
    buffer_close(&h->src);
    buffer_close(&h->dst);
    exception_restore(pending);
}

hold *hold_keep(hold *h)
{
    hold *kept = PyMem_Malloc(sizeof *kept);
    if (!kept)
        return (hold *)PyErr_NoMemory();
    *kept = *h;
    Py_XINCREF((PyObject *)h->comm);
    Py_XINCREF((PyObject *)h->op);
    Py_XINCREF(h->result);
    buffer_clear(&h->src);
    buffer_clear(&h->dst);
    return kept;
}

void holds_release(hold *first)
{
    for (hold *h = first, *next; h; h = next) {
        next = h->next;
        hold_close(h);
        Py_XDECREF(h->result);
        Py_XDECREF((PyObject *)h->op);
        Py_XDECREF((PyObject *)h->comm);
        PyMem_Free(h);
    }
}

tutti_status holds_pack(const hold *first, void *stream)
{
    tutti_status status = TUTTI_OK;
    for (const hold *h = first; h && status == TUTTI_OK; h = h->next) {
        if (h->src.stand_in)
            status = strided_pack(h->src.stand_in, stream);
        if (h->dst.stand_in && status == TUTTI_OK)
            status = strided_pack(h->dst.stand_in, stream);
    }
    return status;
}

tutti_status holds_unpack(const hold *first, void *stream)
{
    tutti_status status = TUTTI_OK;
    for (const hold *h = first; h && status == TUTTI_OK; h = h->next)
        if (h->dst.stand_in && h->dst.is_output)
            status = strided_unpack(h->dst.stand_in, stream);
    return status;
}

bool holds_succeeded(const hold *first, tutti_status status)
{
    for (const hold *h = first; h; h = h->next)
        if (h->op && h->op->error && !PyErr_Occurred()) {
            exception_restore(Py_NewRef(h->op->error));
            return false;
        }
    return succeeded(status);
}
