#include "comm/request.h"

#include "base/clock.h"
#include "base/wait.h"
#include "comm/background.h"
#include "comm/submit.h"

#include <stdlib.h>

/* A call of this size runs long enough to pay for waking the background at once, if that has a core to run on. */
#define URGENT_BYTES MIB

void request_init(tutti_request *r, const tutti_request_options *options)
{
    memset(r, 0, offsetof(tutti_request, failure));
    r->options = *options;
    r->comms = &r->only_comm;
    r->comm_capacity = 1;
    r->stats = (tutti_stats){.algorithm = "none", .transport = "none"};
    r->failure.status = TUTTI_OK;
}

void request_clear(tutti_request *r)
{
    for (task *t = r->tasks, *next; t; t = next) {
        next = t->sibling;
        if (t->storage)
            free(t->storage);
        if (t != &r->own)
            free(t);
    }
    r->tasks = NULL;
    r->recorded = false;
    while (r->comm_count)
        comm_release(r->comms[--r->comm_count]);
    if (r->comms != &r->only_comm) {
        free(r->comms);
        r->comms = &r->only_comm;
        r->comm_capacity = 1;
    }
}

tutti_status request_check(const tutti_request *r, const tutti_comm *comm)
{
    if (unlikely(r->state != REQUEST_IDLE))
        return fail(TUTTI_INVALID_ARGUMENT, "the request is still running: wait for it first");
    if (unlikely(comm && r->comm_serial && r->comm_serial != comm->serial))
        return fail(TUTTI_INVALID_ARGUMENT, "the request was made for another communicator than \"%s\" of rank %d",
                    comm->options.name, comm->rank);
    return TUTTI_OK;
}

tutti_status request_cover(tutti_request *r, tutti_comm *comm)
{
    for (int i = r->comm_count - 1; i >= 0; i--)
        if (r->comms[i] == comm)
            return TUTTI_OK;
    if (r->options.mode != TUTTI_BLOCKING)
        TRY(background_adopt(comm));
    if (r->comm_count == r->comm_capacity) {
        tutti_comm **more = calloc(4 * (size_t)r->comm_capacity, sizeof(tutti_comm *));
        if (!more)
            return fail_memory();
        memcpy(more, r->comms, (size_t)r->comm_count * sizeof(tutti_comm *));
        if (r->comms != &r->only_comm)
            free(r->comms);
        r->comms = more;
        r->comm_capacity *= 4;
    }
    comm_hold(comm);
    r->comms[r->comm_count++] = comm;
    return TUTTI_OK;
}

void request_expect(tutti_request *r, int count)
{
    r->stats = (tutti_stats){.algorithm = "none", .transport = "none"};
    r->failure.status = TUTTI_OK;
    atomic_store_explicit(&r->remaining, count, memory_order_relaxed);
    atomic_store_explicit(&r->state, REQUEST_RUNNING, memory_order_relaxed);
}

/* ---- The end of a task ---- */

static void record(tutti_request *r, const task *t, bool succeeded)
{
    bool shared = t != &r->own;
    if (shared)
        latch_close(&r->lock);
    if (succeeded) {
        r->stats.algorithm = t->algorithm_name;
        r->stats.transport = t->transport;
        r->stats.calls++;
        r->stats.steps += t->tally.steps;
        r->stats.bytes_sent += t->tally.bytes_sent;
        r->stats.bytes_received += t->tally.bytes_received;
        r->stats.folds += t->tally.folds;
    } else if (r->failure.status == TUTTI_OK) {
        r->failure = *failure_last();
    }
    if (shared)
        latch_open(&r->lock);
}

void request_record(task *t, bool succeeded)
{
    if (t->request)
        record(t->request, t, succeeded);
    if (t->group)
        record(t->group, t, succeeded);
}

static tutti_status outcome(const tutti_request *r)
{
    return likely(r->failure.status == TUTTI_OK) ? TUTTI_OK : failure_raise(&r->failure);
}

static void finish(tutti_request *r)
{
    /* Hands the request back, with its outcome and buffers; pairs with the acquire in is_running(). */
    atomic_store_explicit(&r->state, REQUEST_IDLE, memory_order_release);
}

static void call_back(const tutti_request *r)
{
    submit_outside_group(r->options.callback, outcome(r), r->options.callback_context);
}

/* A request that a callback starts may finish at once. Its own callback then waits its turn, so that a chain of them
 * needs no stack, and each finds the one before it finished. */
static void finish_in_turn(tutti_request *r)
{
    static _Thread_local tutti_request *last_due;
    tutti_request *before = last_due;
    r->next_due = NULL;
    last_due = r;
    if (before) {
        before->next_due = r;
        return;
    }
    for (tutti_request *next; r; r = next) {
        call_back(r);
        next = r->next_due;
        finish(r);
    }
    last_due = NULL;
}

void request_count_down(tutti_request *r)
{
    if (r->tasks != &r->own && atomic_fetch_sub(&r->remaining, 1) != 1)
        return;
    if (r->options.callback && r->options.mode != TUTTI_BLOCKING) {
        finish_in_turn(r);
        return;
    }
    if (r->options.callback)
        call_back(r);
    finish(r);
}

void request_announce(task *t)
{
    tutti_request *request = t->request;
    tutti_request *group = t->group;
    if (request)
        request_count_down(request);
    if (group)
        request_count_down(group);
    if (!request && !group) {
        free(t->storage);
        free(t);
    }
}

/* ---- Waiting ---- */

static bool is_running(const tutti_request *r)
{
    /* Pairs with the release in request_count_down(). */
    return atomic_load_explicit(&r->state, memory_order_acquire) != REQUEST_IDLE;
}

static bool drive(tutti_request *r, bool watch)
{
    bool moved = false;
    for (int i = 0; i < r->comm_count; i++)
        moved |= lane_advance(r->comms[i], watch);
    return moved;
}

static void count_driver(tutti_request *r, int change)
{
    for (int i = 0; i < r->comm_count; i++)
        atomic_fetch_add_explicit(&r->comms[i]->lane.driver_count, change, memory_order_relaxed);
}

static void rest(tutti_request *r, waiter *w, wait_stage stage, int64_t deadline_ns)
{
    tutti_comm *busy = r->comms[0];
    bool interrupted = false;
    for (int i = r->comm_count - 1; i >= 0 && !interrupted; i--)
        if (r->comms[i]->lane.task_count) {
            busy = r->comms[i];
            interrupted = comm_idle(busy);
        }
    for (int i = 0; interrupted && i < r->comm_count; i++)
        if (r->comms[i]->lane.task_count)
            comm_interrupt(r->comms[i]);
    w->restless = busy->options.restless;
    if (stage == WAIT_TIRED)
        comm_sleep(busy, w, lane_bell(busy), deadline_ns);
}

static void drive_until(tutti_request *r, int64_t deadline_ns)
{
    waiter w = waiter_start(r->comms[0]->crowded);
    wait_stage stage = WAIT_SPUN;
    count_driver(r, 1);
    for (;;) {
        bool moved = drive(r, stage == WAIT_TIRED);
        if (!is_running(r) || (deadline_ns != NEVER_NS && clock_now_ns() >= deadline_ns))
            break;
        if (moved)
            waiter_refresh(&w);
        stage = moved ? WAIT_SPUN : waiter_pause(&w);
        if (stage != WAIT_SPUN)
            rest(r, &w, stage, deadline_ns);
    }
    count_driver(r, -1);
}

/* The background skips a lane while it is driven, and may have dozed off meanwhile. */
static void hand_back(const tutti_request *r, bool urgent)
{
    for (int i = 0; i < r->comm_count; i++)
        if (atomic_load_explicit(&r->comms[i]->lane.task_count, memory_order_relaxed)) {
            background_notify(urgent && r->comms[i]->has_spare_core);
            return;
        }
}

tutti_status request_wait(tutti_request *r, int64_t deadline_ns)
{
    if (is_running(r)) {
        if (r->state == REQUEST_DEFERRED)
            return fail(TUTTI_INVALID_ARGUMENT, "the request cannot finish before its group has ended");
        if (comm_is_inherited(r->comms[0]))
            return fail(TUTTI_INVALID_ARGUMENT, "the request belongs to the process that forked this one");
        if (deadline_ns)
            drive_until(r, deadline_ns);
        else
            drive(r, true);
        hand_back(r, false);
        if (is_running(r))
            return TUTTI_PENDING;
    }
    if (!r->recorded)
        request_clear(r);
    return outcome(r);
}

static bool is_long(const task *t)
{
    /* The task may be running, and rewriting the sizes in its signature. */
    const call *c = &t->call;
    if (t->kind->is_urgent)
        return true;
    if (t->kind == &collective_kind)
        return c->count * (c->fold ? c->fold->element_bytes : fold_types[c->sig.type].bytes) >= URGENT_BYTES;
    return t->kind->is_message && t->message.letter.bytes >= URGENT_BYTES;
}

tutti_status request_launch(tutti_request *r)
{
    if (r->options.mode == TUTTI_BLOCKING)
        return request_wait(r, NEVER_NS);
    hand_back(r, r->tasks && is_long(r->tasks));
    return TUTTI_OK;
}
