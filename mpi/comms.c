#include "comms.h"

#include "handles.h"
#include "settings.h"

#include <stdlib.h>

/* A communicator that was refused a team asks again after this many blocking calls, which cost about as much. */
enum { PROVING_CALLS = 1024 };

typedef struct {
    handle_link link;
    team *team;
    reason why;     /* it has none */
    unsigned calls; /* that may block, since it was first seen */
} entry;

/* The communicators that this thread is freeing. The program's attribute callbacks may still make calls on them. */
typedef struct doomed {
    MPI_Comm comm;
    struct doomed *outer;
} doomed;

static handle_table entries;
static int keyval;
static _Thread_local doomed *freeing;

int comm_copy_nothing(MPI_Comm comm, int key, void *state, void *value, void *copy, int *copied)
{
    (void)comm, (void)key, (void)state, (void)value, (void)copy;
    *copied = false;
    return MPI_SUCCESS;
}

static int forget(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)state;
    entry *e = value;
    /* MPI_Finalize frees communicators after the teams have gone. */
    if (e->team && settings.refusal == HANDLED) {
        e->team->served = native.comm_null;
        team_release(e->team);
    }
    e->team = NULL;
    e->why = NOT_SET_UP;
    e->calls = 0;
    return MPI_SUCCESS;
}

static APART reason set_up(MPI_Comm comm, entry *e, team **out)
{
    for (const doomed *d = freeing; d; d = d->outer)
        if (d->comm == comm)
            return NOT_SET_UP;
    int is_inter;
    if (!comm || comm == native.comm_null || native.Comm_test_inter(comm, &is_inter) != MPI_SUCCESS)
        return BAD_ARGUMENT;
    if (!e) {
        if (!(e = malloc(sizeof *e)))
            return SET_UP_FAILED;
        *e = (entry){.why = NOT_SET_UP};
        handle_add(&entries, (uintptr_t)comm, &e->link);
    }
    if (!e->calls)
        native.Comm_set_attr(comm, keyval, e);
    if (e->calls++ % PROVING_CALLS == 0)
        e->why = is_inter ? INTERCOMMUNICATOR : team_acquire(comm, e->calls > 1, &e->team);
    *out = e->team;
    return e->why;
}

reason comm_find_team(MPI_Comm comm, bool may_block, team **out)
{
    entry *e = handle_find(&entries, (uintptr_t)comm);
    if (!e || e->why == NOT_SET_UP)
        return may_block ? set_up(comm, e, out) : NOT_SET_UP;
    *out = e->team;
    return e->why;
}

void comms_open(void)
{
    native.Comm_create_keyval(comm_copy_nothing, forget, &keyval, NULL);
}

void comms_close(void)
{
    native.Comm_free_keyval(&keyval);
}

/* Ranks may run their attribute callbacks in different orders, so MPI gets the calls of all, before forget() too. */
static int free_with(int (*function)(MPI_Comm *), MPI_Comm *comm)
{
    doomed d = {comm ? *comm : native.comm_null, freeing};
    entry *e = handle_find(&entries, (uintptr_t)d.comm);
    bool is_served = e && e->team;
    if (is_served)
        e->why = NOT_SET_UP;
    freeing = &d;
    int code = function(comm);
    freeing = d.outer;
    if (code != MPI_SUCCESS && is_served && e->team)
        e->why = HANDLED;
    return code;
}

static int comm_free(MPI_Comm *comm)
{
    native_bind();
    return free_with(native.Comm_free, comm);
}
EXPORT_BOTH(Comm_free, comm_free);

static int comm_disconnect(MPI_Comm *comm)
{
    native_bind();
    return free_with(native.Comm_disconnect, comm);
}
EXPORT_BOTH(Comm_disconnect, comm_disconnect);
