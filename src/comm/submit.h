/* Where a checked call goes: onto this thread's stack, into a request, or into the thread's open group. */
#pragma once

#include "comm/lane.h"

extern _Thread_local int submit_group_depth;

/* A shared library pays a call to find a thread's variables, which a program without groups is spared. */
extern atomic_bool submit_groups_are_used;

tutti_status submit_kept(task *t, tutti_request *request);

static ALWAYS_INLINE bool submit_is_grouped(void)
{
    return atomic_load_explicit(&submit_groups_are_used, memory_order_relaxed) && submit_group_depth;
}

/* Takes over the task's storage. */
static ALWAYS_INLINE tutti_status submit(task *t, tutti_request *request)
{
    if (unlikely(request || submit_is_grouped() || !lane_is_clear_for(t) || t->storage))
        return submit_kept(t, request);
    return task_run(t);
}

static ALWAYS_INLINE tutti_status submit_collective(task *t, tutti_request *request)
{
    if (unlikely(request || submit_is_grouped() || !lane_is_clear(&t->comm->lane) ||
                 (t->comm->suspects_devices && comm_finds_devices(t->comm))))
        return submit_kept(t, request);
    return collective_run(t);
}

/* Turns a call away for the reason in the thread's last failure, and returns that. A collective still takes its
 * number, so that ranks which made it hear why they wait. */
COLD tutti_status submit_refusal(task *t);

/* The same for a call that has no task. */
COLD tutti_status submit_failure(void);

/* Runs what a persistent request has recorded. */
tutti_status submit_again(tutti_request *request);

/* Runs a request's callback, whose calls are no part of a group that this thread happens to have open. */
void submit_outside_group(void (*callback)(tutti_status, void *), tutti_status status, void *context);

void submit_group_start(void);
tutti_status submit_group_end(tutti_request *request);
