/* Calls on device buffers. Their tasks wrap the host's own: they run as a kernel, or as that task on a mirror. */
#pragma once

#include "comm/task.h"

extern const task_kind transit_collective_kind;
extern const task_kind transit_message_kind;

tutti_status transit_aim_at(task *t, tutti_memory memory, void *stream);

/* Before each run of a task that is off the stack: gives it the kind that its buffers need, or refuses them. */
static inline tutti_status transit_aim(task *t, const tutti_request_options *options)
{
    if (likely((options->memory <= TUTTI_MEMORY_HOST) & !comm_may_use_devices(t->comm)))
        return TUTTI_OK;
    return transit_aim_at(t, options->memory ? options->memory : t->comm->options.memory, options->stream);
}

/* At the end of a communicator. The last one to have used devices frees what the process keeps for them. */
void transit_forget(tutti_comm *comm);
