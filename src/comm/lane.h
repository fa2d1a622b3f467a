/* A communicator's queue of tasks that did not stay on a stack. Any thread that holds the communicator may drive it. */
#pragma once

#include "comm/task.h"

static inline bool lane_is_clear(const lane *l)
{
    /* Pairs with the decrement in retire(), so that the caller sees the team as the last task left it. */
    return !atomic_load_explicit(&l->ordered_count, memory_order_acquire);
}

/* Whether a task may run on the caller's stack without overtaking. */
static inline bool lane_is_clear_for(const task *t)
{
    return !t->kind->needs_lane && (t->kind->is_message || lane_is_clear(&t->comm->lane));
}

/* Queues a task, and starts it if it is its turn. */
void lane_add(task *t);

/* Advances what can advance, unless another thread is at it; with `watch`, and now and then without, also
 * looks into what cannot. Returns whether anything moved. */
bool lane_advance(tutti_comm *comm, bool watch);

/* Where to sleep for the lane's tasks; null if it has none, or is busy. */
bell *lane_bell(tutti_comm *comm);
