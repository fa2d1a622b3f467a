/* Joining as a task, and worlds that need no joining. */
#include "comm/task.h"

#include <stdlib.h>

typedef struct {
    tutti_id id;
    settings settings;
    joining *joining;
} join_state;

/* Takes over the rank's hold on the job. */
static tutti_status establish_world(tutti_comm *comm, job *j, int rank)
{
    comm_layout layout = {.context = comm_context(job_identity(j)), .rank = rank, .size = job_size(j)};
    TRY(endpoint_create(j, rank, &layout.endpoint));
    int *members = calloc((size_t)layout.size, sizeof *members);
    int local_count = 0;
    for (int member = 0; members && member < layout.size; member++) {
        members[member] = member;
        local_count += job_members(j)[member].host == job_members(j)[rank].host;
    }
    layout.members = members;
    tutti_status status =
        members ? arena_find(job_arena(j), ARENA_WORLD, comm_shared_bytes(local_count), &layout.shared_offset)
                : fail_memory();
    if (status == TUTTI_OK)
        status = comm_establish(comm, &layout);
    free(members);
    endpoint_release(layout.endpoint);
    return status;
}

static progress advance(task *t)
{
    join_state *state = t->storage;
    tutti_comm *comm = t->comm;
    job *j;
    tutti_status status = joining_poll(state->joining, &j);
    if (status == TUTTI_PENDING && !comm->interrupted)
        return PROGRESS_NONE;
    if (status == TUTTI_PENDING) {
        fail_rank(TUTTI_ABORTED, comm->rank, "rank %d was interrupted", comm->rank);
        return PROGRESS_FAILED;
    }
    state->joining = NULL;
    if (status != TUTTI_OK || establish_world(comm, j, comm->rank) != TUTTI_OK)
        return PROGRESS_FAILED;
    comm_hold(comm);
    *t->life.out = comm;
    return PROGRESS_DONE;
}

static progress start(task *t)
{
    join_state *state = t->storage;
    tutti_comm *comm = t->comm;
    /* As unsigned numbers, "forever" is the longest. */
    int64_t timeout_ms = (int64_t)size_min((size_t)t->timeout_ms, (size_t)state->settings.join_timeout_ms);
    if (joining_start(&state->id, comm->rank, comm->size, tune_digest(&comm->options.tune), timeout_ms,
                      &state->settings, &comm->joined, &state->joining) != TUTTI_OK)
        return PROGRESS_FAILED;
    return advance(t);
}

static void cancel(task *t)
{
    join_state *state = t->storage;
    failure reason = *failure_last();
    if (state->joining)
        joining_cancel(state->joining);
    state->joining = NULL;
    failure_raise(&reason);
}

/* Joining keeps its own time. */
static tutti_status watch(task *t, int64_t now_ns)
{
    (void)t;
    (void)now_ns;
    return TUTTI_OK;
}

static bell *bell_of(task *t)
{
    return &t->comm->joined;
}

static task_text describe(const task *t)
{
    (void)t;
    return (task_text){"join"};
}

static const task_kind join_kind = {
    .start = start, .advance = advance, .cancel = cancel, .watch = watch, .bell = bell_of, .describe = describe};

tutti_status join_prepare(task *t, const tutti_id *id, int rank, int size, const comm_options *options,
                          const settings *s, tutti_comm **out)
{
    tutti_comm *comm;
    TRY(comm_create(options, &comm));
    comm->rank = rank;
    comm->size = size;
    task_init(t, &join_kind, comm);
    t->life.out = out;
    join_state *state = t->storage = malloc(sizeof *state);
    if (!state) {
        comm_release(comm);
        return fail_memory();
    }
    *state = (join_state){.id = *id, .settings = *s};
    return TUTTI_OK;
}

tutti_status join_local(int size, const comm_options *options, const settings *s, tutti_comm *comms[])
{
    job *j;
    TRY(job_create_local(size, s, &j));
    tutti_status status = TUTTI_OK;
    int made = 0;
    for (int rank = 0; rank < size; rank++) {
        tutti_comm *comm = NULL;
        if (status == TUTTI_OK)
            status = comm_create(options, &comm);
        if (comm)
            status = establish_world(comm, j, rank);
        else
            job_release(j, rank);
        if (status == TUTTI_OK)
            comms[made++] = comm;
        else if (comm)
            comm_release(comm);
    }
    while (status != TUTTI_OK && made--) {
        comm_leave(comms[made]);
        comm_release(comms[made]);
        comms[made] = NULL;
    }
    return status;
}
