#include "comm/submit.h"

#include "comm/background.h"
#include "comm/request.h"
#include "comm/transit.h"

#include <stdlib.h>

_Thread_local int submit_group_depth;
atomic_bool submit_groups_are_used;

/* The open group's tasks in call order, each holding its communicator. */
typedef struct {
    task *first;
    task *last;
    failure refusal; /* the first */
} open_group;

static _Thread_local open_group group;

static const tutti_request_options blocking = {.mode = TUTTI_BLOCKING};

static void defer(task *t)
{
    comm_hold(t->comm);
    t->deferred = NULL;
    *(group.first ? &group.last->deferred : &group.first) = t;
    group.last = t;
    if (t->request)
        t->request->state = REQUEST_DEFERRED;
}

/* Keeps a task that owns itself. */
static tutti_status detach(task *t, task **kept)
{
    *kept = malloc(sizeof **kept);
    if (*kept && task_keep(t, *kept) == TUTTI_OK)
        return TUTTI_OK;
    free(*kept);
    return fail_memory();
}

/* ---- Refusing ---- */

tutti_status submit_failure(void)
{
    if (submit_group_depth && group.refusal.status == TUTTI_OK)
        group.refusal = *failure_last();
    return failure_last()->status;
}

static void take_number_in_vain(const task *refused, const char *reason)
{
    tutti_comm *comm = refused->comm;
    task t;
    task_init(&t, &refusal_kind, comm);
    t.call.sig = (signature){.kind = refused->call.sig.kind, .form = FORM_REFUSED};
    if (!submit_group_depth && lane_is_clear_for(&t)) {
        t.storage = (void *)reason;
        task_run(&t);
        return;
    }
    task *kept;
    if (detach(&t, &kept) != TUTTI_OK) {
        comm_fail(comm, 1, NULL);
        return;
    }
    kept->storage = strdup(reason);
    if (submit_group_depth)
        defer(kept);
    else
        lane_add(kept);
}

tutti_status submit_refusal(task *t)
{
    failure reason = *failure_last();
    tutti_comm *comm = t->comm;
    if (t->kind->is_collective)
        take_number_in_vain(t, reason.text);
    if (t->kind == &destroy_kind)
        comm->closed = false;
    free(t->storage);
    t->storage = NULL;
    failure_raise(&reason);
    failure_prefix("%s on \"%s\", rank %d",
                   t->kind->is_collective ? signature_name(&t->call.sig) : t->kind->describe(t).text,
                   comm->options.name, comm->rank);
    failure_blame(comm->rank);
    return submit_failure();
}

/* ---- Single calls ---- */

static void adopt(tutti_request *r, task *t)
{
    if (r->options.timeout_ms)
        t->timeout_ms = r->options.timeout_ms;
    if (r->options.mode == TUTTI_PERSISTENT && t->kind->is_collective)
        t->call.sig.persistent = (uint16_t)(t->comm->persistent_count++ % UINT16_MAX + 1);
}

static tutti_status check_repeats(const tutti_request *r, const task *t)
{
    if (r->options.mode == TUTTI_PERSISTENT && (!t->kind->repeats || t->request))
        return fail(TUTTI_INVALID_ARGUMENT, "a persistent group takes only collectives and messages with no request");
    return TUTTI_OK;
}

static tutti_status carry(tutti_request *r, task *t)
{
    TRY(request_check(r, t->comm));
    request_clear(r);
    TRY(request_cover(r, t->comm));
    TRY(task_keep(t, &r->own));
    r->tasks = &r->own;
    r->own.request = r;
    TRY(transit_aim(&r->own, &r->options));
    r->recorded = r->options.mode == TUTTI_PERSISTENT;
    adopt(r, &r->own);
    return TUTTI_OK;
}

/* As fast as a call with no request. */
static tutti_status run_here(tutti_request *r, task *t)
{
    request_record(t, (t->kind == &collective_kind ? collective_run(t) : task_run(t)) == TUTTI_OK);
    request_announce(t);
    return request_launch(r);
}

static tutti_status run(tutti_request *r)
{
    int count = 1;
    for (task *t = r->tasks; t; t = t->sibling)
        count++;
    request_expect(r, count);
    bool single = r->tasks == &r->own;
    if (single && r->options.mode == TUTTI_BLOCKING && !submit_group_depth && lane_is_clear_for(&r->own))
        return run_here(r, &r->own);
    for (task *t = r->tasks; t; t = t->sibling) {
        t->request = r;
        t->group = NULL;
        if (submit_group_depth)
            defer(t);
        else
            lane_add(t);
    }
    if (!single)
        request_count_down(r);
    return submit_group_depth ? TUTTI_OK : request_launch(r);
}

tutti_status submit_kept(task *t, tutti_request *request)
{
    if (request) {
        if (carry(request, t) != TUTTI_OK)
            return submit_refusal(t);
        return request->recorded ? TUTTI_OK : run(request);
    }
    if (submit_group_depth) {
        task *kept;
        if (detach(t, &kept) != TUTTI_OK)
            return submit_refusal(t);
        defer(kept);
        return TUTTI_OK;
    }
    tutti_request temporary;
    request_init(&temporary, &blocking);
    tutti_status status = submit_kept(t, &temporary);
    request_clear(&temporary);
    return status;
}

tutti_status submit_again(tutti_request *request)
{
    TRY(request_check(request, NULL));
    if (!request->recorded)
        return fail(TUTTI_INVALID_ARGUMENT, "the request has not recorded a call: only a persistent one can start");
    for (int i = 0; i < request->comm_count; i++)
        if (request->comms[i]->closed || comm_is_inherited(request->comms[i]))
            return fail(TUTTI_INVALID_ARGUMENT, "the request's communicator \"%s\" is gone",
                        request->comms[i]->options.name);
    for (task *t = request->tasks; t; t = t->sibling)
        TRY(transit_aim(t, &request->options));
    return run(request);
}

/* ---- Groups ---- */

static tutti_status cover_group(tutti_request *r, task *first, const failure *refusal)
{
    TRY(request_check(r, NULL));
    if (r->options.mode == TUTTI_PERSISTENT && refusal->status != TUTTI_OK)
        return failure_raise(refusal);
    for (task *t = first; t; t = t->deferred) {
        TRY(request_check(r, t->comm));
        TRY(check_repeats(r, t));
        TRY(transit_aim(t, &(t->request ? t->request : r)->options));
    }
    request_clear(r);
    for (const task *t = first; t; t = t->deferred)
        TRY(request_cover(r, t->comm));
    return TUTTI_OK;
}

/* A group that cannot start refuses each of its calls. */
static tutti_status refuse_group(task *first)
{
    failure reason = *failure_last();
    for (task *t = first, *next; t; t = next) {
        tutti_comm *comm = t->comm;
        next = t->deferred;
        failure_raise(&reason);
        if (t->kind == &refusal_kind) {
            lane_add(t);
        } else {
            /* A persistent request keeps what it has recorded. */
            void *storage = t->storage;
            t->storage = NULL;
            submit_refusal(t);
            t->storage = storage;
            request_record(t, false);
            request_announce(t);
        }
        comm_release(comm);
    }
    failure_raise(&reason);
    return failure_prefix("group");
}

static tutti_status end_group(tutti_request *r, task *first, const failure *refusal)
{
    if (cover_group(r, first, refusal) != TUTTI_OK)
        return refuse_group(first);
    int count = 1;
    task **owned = &r->tasks;
    for (task *t = first; t; t = t->deferred, count++) {
        comm_release(t->comm);
        if (t->request) {
            t->request->state = REQUEST_RUNNING;
        } else {
            adopt(r, t);
            *owned = t;
            owned = &t->sibling;
        }
    }
    r->recorded = r->options.mode == TUTTI_PERSISTENT;
    if (r->recorded)
        return TUTTI_OK;

    request_expect(r, count);
    if (refusal->status != TUTTI_OK)
        r->failure = *refusal;
    for (task *t = first, *next; t; t = next) {
        next = t->deferred;
        t->group = r;
        lane_add(t);
    }
    request_count_down(r);
    return request_launch(r);
}

void submit_outside_group(void (*callback)(tutti_status, void *), tutti_status status, void *context)
{
    if (!submit_is_grouped()) {
        callback(status, context);
        return;
    }
    int depth = submit_group_depth;
    open_group open = group;
    submit_group_depth = 0;
    group = (open_group){0};
    callback(status, context);
    submit_group_depth = depth;
    group = open;
}

void submit_group_start(void)
{
    if (!submit_groups_are_used)
        submit_groups_are_used = true;
    submit_group_depth++;
}

tutti_status submit_group_end(tutti_request *request)
{
    if (submit_group_depth == 0)
        return fail(TUTTI_INVALID_ARGUMENT, "this thread has no open group");
    if (submit_group_depth > 1 && request) {
        fail(TUTTI_INVALID_ARGUMENT, "only the outermost end of a group takes a request");
        submit_group_depth--;
        return submit_failure();
    }
    if (--submit_group_depth)
        return TUTTI_OK;

    /* A callback may open the next group. */
    task *first = group.first;
    failure refusal;
    refusal.status = TUTTI_OK;
    if (group.refusal.status != TUTTI_OK)
        refusal = group.refusal;
    group.first = NULL;
    group.refusal.status = TUTTI_OK;
    if (request)
        return end_group(request, first, &refusal);
    tutti_request temporary;
    request_init(&temporary, &blocking);
    tutti_status status = end_group(&temporary, first, &refusal);
    request_clear(&temporary);
    return status;
}
