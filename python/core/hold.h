/* What one call needs alive until it has finished. Holds form a list, in which all but a blocking call's are on the
 * heap. */
#pragma once

#include "buffer.h"
#include "state.h"

typedef enum {
    ANY_THREAD, /* messages */
    ONE_THREAD, /* at a time */
} call_rule;

typedef struct hold {
    struct hold *next;
    comm_object *comm; /* any of these three may be null */
    operator_object *op;
    PyObject *result; /* that the library writes into: an envelope, or a new communicator */
    call_rule rule;
    ordering order;
    buffer src;
    buffer dst; /* also the source of a call in place */
} hold;

/* The references of a hold on the stack are borrowed. */
static inline void hold_init(hold *h, comm_object *comm)
{
    h->next = NULL;
    h->comm = comm;
    h->op = NULL;
    h->result = NULL;
    h->rule = ONE_THREAD;
    h->order = (ordering){0};
    buffer_clear(&h->src);
    buffer_clear(&h->dst);
}

/* Closes the buffers of a hold on the stack. */
void hold_close(hold *h);

/* Moves the buffers into a new hold on the heap. */
hold *hold_keep(hold *h);
void holds_release(hold *first);

/* Fill the copies of arrays with strides, and write those of outputs back. They need no GIL. */
tutti_status holds_pack(const hold *first, void *stream);
tutti_status holds_unpack(const hold *first, void *stream);

/* Raises what went wrong in calls that ended with `status`. An operator's exception comes before the abort it caused.
 */
bool holds_succeeded(const hold *first, tutti_status status);
