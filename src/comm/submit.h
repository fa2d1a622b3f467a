/* Where a checked call goes: onto this thread's stack, into a request, or into the thread's open group. */
#pragma once

#include "comm/lane.h"

extern _Thread_local int submit_group_depth;

tutti_status submit_kept(task *t, tutti_request *request);

/* Takes over the task's storage. */
static ALWAYS_INLINE tutti_status submit(task *t, tutti_request *request)
{
    if (unlikely(request || submit_group_depth || !lane_is_clear_for(t) || t->storage))
        return submit_kept(t, request);
    return task_run(t);
}

/* Turns a call away for the reason in the thread's last failure, and returns that. A collective still takes its
 * number, so that ranks which made it hear why they wait. */
COLD tutti_status submit_refusal(task *t);

/* The same for a call that has no task. */
COLD tutti_status submit_failure(void);

/* Runs what a persistent request has recorded. */
tutti_status submit_again(tutti_request *request);

tutti_status submit_group_end(tutti_request *request);
