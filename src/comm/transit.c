#include "comm/transit.h"

#include "base/clock.h"
#include "comm/booth.h"
#include "device/staging.h"

#include <stdlib.h>

typedef enum {
    PHASE_MEETING,  /* in the booths */
    PHASE_FETCHING, /* the host's task has not begun */
    PHASE_RUNNING,
} transit_phase;

/* One run of a task. */
struct transit {
    site site;
    transit_phase phase;
    staging *staging; /* null for a rank that has nothing to order */
    size_t fetched;
    call message; /* a message's buffer, as staging takes it */
    void *message_data;
};

static atomic_int device_comm_count;

/* ---- Aiming ---- */

static call as_call(const message_state *m)
{
    return (call){.sig = {.kind = CALL_BROADCAST, .element_bytes = 1},
                  .src = m->sends ? m->letter.data : NULL,
                  .dst = m->sends ? NULL : m->letter.data,
                  .count = m->letter.bytes};
}

static tutti_status locate(const task *t, site *out)
{
    call c = t->kind->is_message ? as_call(&t->message) : t->call;
    return device_locate(t->memory, t->stream, call_src_extent(&c, t->comm->size), call_dst_extent(&c, t->comm->size),
                         out);
}

/* A rank with no data in a `v` form must not make the others stage theirs. */
static bool stands_by(const task *t)
{
    return t->call.sig.form == FORM_V && device_is_possible(t->memory) &&
           !call_src_extent(&t->call, t->comm->size).bytes && !call_dst_extent(&t->call, t->comm->size).bytes;
}

tutti_status transit_aim_at(task *t, tutti_memory memory, void *stream)
{
    tutti_comm *comm = t->comm;
    if (!t->kind->repeats)
        return TUTTI_OK;
    site where;
    t->memory = memory;
    t->stream = stream;
    TRY(locate(t, &where));
    bool is_message = t->kind->is_message;
    bool uses_device = where.queue.device || (!is_message && stands_by(t));
    if (uses_device && !comm->uses_devices && !atomic_exchange(&comm->uses_devices, true))
        device_comm_count++;
    if (is_message) /* A host's message, too, must not overtake one that waits for its stream. */
        t->kind = comm->uses_devices ? &transit_message_kind : &message_kind;
    else
        t->kind = uses_device ? &transit_collective_kind : &collective_kind;
    return TUTTI_OK;
}

void transit_forget(tutti_comm *comm)
{
    booth_destroy(comm->booth);
    if (comm->uses_devices && --device_comm_count == 0)
        mirror_trim();
}

/* ---- What collectives and messages share ---- */

static tutti_status open_transit(task *t)
{
    t->transit = calloc(1, sizeof *t->transit);
    if (!t->transit)
        return fail_memory();
    t->transit->phase = PHASE_FETCHING;
    return locate(t, &t->transit->site);
}

static tutti_status stage(task *t, call *c)
{
    transit *x = t->transit;
    x->phase = PHASE_FETCHING;
    x->fetched = x->site.queue.device ? 0 : ALL_COLUMNS;
    return x->fetched ? TUTTI_OK : staging_start(&x->site, t->comm->rank, t->comm->size, c, &x->staging);
}

static progress fetch(transit *x)
{
    size_t before = x->fetched;
    if (before != ALL_COLUMNS && staging_fetch(x->staging, &x->fetched) != TUTTI_OK)
        return PROGRESS_FAILED;
    return x->fetched > before ? PROGRESS_MADE : PROGRESS_NONE;
}

static tutti_status deliver(transit *x, size_t columns, bool last)
{
    if (!x->staging)
        return TUTTI_OK;
    TRY(staging_deliver(x->staging, columns, last));
    staging *s = x->staging;
    x->staging = last ? NULL : s;
    return last ? staging_end(s) : TUTTI_OK;
}

/* Leaves the thread's last failure alone. */
static void close_transit(task *t)
{
    if (t->transit && t->transit->staging) {
        failure reason = *failure_last();
        staging_end(t->transit->staging);
        failure_raise(&reason);
    }
    free(t->transit);
    t->transit = NULL;
}

static tutti_status watch_stream(task *t, const signature *sig, int64_t now_ns)
{
    tutti_comm *comm = t->comm;
    if (sig ? collective_is_doomed(t) : ledger_failed_from(comm->ledger) != 0)
        return comm_raise(comm, sig);
    if (now_ns < clock_after(t->stall.since_ns, t->stall.timeout_ms))
        return TUTTI_OK;
    return fail_rank(TUTTI_TIMEOUT, comm->rank, "rank %d waited %g s for earlier work on its stream", comm->rank,
                     (double)t->stall.timeout_ms / 1000);
}

/* ---- Collectives ---- */

static progress meet(task *t)
{
    bool doomed = collective_is_doomed(t);
    bool declined = false;
    progress made = booth_advance(t, &declined);
    if (declined)
        return stage(t, &t->call) == TUTTI_OK ? PROGRESS_MADE : PROGRESS_FAILED;
    if (made == PROGRESS_DONE) {
        t->algorithm_name = "kernel";
        t->transport = "device";
        collective_count(t);
    } else if (doomed && made != PROGRESS_FAILED) {
        comm_raise(t->comm, &t->call.sig);
        return PROGRESS_FAILED;
    }
    return made;
}

static size_t finished_columns(const task *t)
{
    if (t->algorithm < ALGORITHM_FIRST_SCHEDULE)
        return team_position(t->comm->team).finished;
    return runner_position(t->comm->runner);
}

/* A schedule looks at `arrived` itself. */
static bool can_run(const task *t)
{
    bool running = t->transit->phase == PHASE_RUNNING;
    if (running && t->algorithm >= ALGORITHM_FIRST_SCHEDULE)
        return true;
    size_t read = running ? team_position(t->comm->team).read : 0;
    return t->transit->fetched > read + TEAM_ROUND_BYTES / t->call.sig.element_bytes;
}

static progress run_staged(task *t)
{
    transit *x = t->transit;
    progress fetched = fetch(x);
    if (fetched == PROGRESS_FAILED || !can_run(t))
        return fetched;
    t->call.is_arriving = x->fetched != ALL_COLUMNS;
    t->call.arrived = x->fetched;
    progress made = x->phase == PHASE_RUNNING ? collective_kind.advance(t) : collective_begin(t);
    x->phase = PHASE_RUNNING;
    if (made == PROGRESS_FAILED)
        return made;
    bool done = made == PROGRESS_DONE;
    if (done)
        t->algorithm = ALGORITHM_COUNT; /* nothing is left to cancel */
    if (deliver(x, done ? ALL_COLUMNS : finished_columns(t), done) != TUTTI_OK)
        return PROGRESS_FAILED;
    return made == PROGRESS_NONE ? fetched : made;
}

static progress advance_collective(task *t)
{
    progress made = t->transit->phase == PHASE_MEETING ? meet(t) : run_staged(t);
    if (made == PROGRESS_DONE)
        close_transit(t);
    return made;
}

static progress start_collective(task *t)
{
    tutti_status status = open_transit(t);
    bool offered = status == TUTTI_OK && booth_offer(t, &t->transit->site);
    if (offered)
        t->transit->phase = PHASE_MEETING;
    if (collective_enter(t) != TUTTI_OK || status != TUTTI_OK || (!offered && stage(t, &t->call) != TUTTI_OK))
        return PROGRESS_FAILED;
    return advance_collective(t);
}

static void cancel_collective(task *t)
{
    collective_kind.cancel(t);
    failure reason = *failure_last();
    if (t->transit && t->transit->phase == PHASE_MEETING)
        booth_cancel(t);
    close_transit(t);
    failure_raise(&reason);
}

static tutti_status watch_collective(task *t, int64_t now_ns)
{
    if (t->transit->phase == PHASE_MEETING)
        return watch_wait(t, (awaited){.rank = booth_awaited(t), .sig = &t->call.sig}, now_ns);
    if (t->transit->phase == PHASE_RUNNING && t->transit->fetched == ALL_COLUMNS)
        return collective_kind.watch(t, now_ns);
    return watch_stream(t, &t->call.sig, now_ns);
}

static bell *collective_bell(task *t)
{
    return t->transit->phase == PHASE_RUNNING ? collective_kind.bell(t) : &t->comm->ledger->bell;
}

static task_text describe(const task *t)
{
    return (t->kind->is_message ? &message_kind : &collective_kind)->describe(t);
}

const task_kind transit_collective_kind = {.start = start_collective,
                                           .advance = advance_collective,
                                           .cancel = cancel_collective,
                                           .watch = watch_collective,
                                           .bell = collective_bell,
                                           .describe = describe,
                                           .is_collective = true,
                                           .repeats = true,
                                           .is_urgent = true};

/* ---- Messages ---- */

static bool would_overtake(const task *t)
{
    const message_state *m = &t->message;
    for (const task *e = TAILQ_FIRST(&t->comm->lane.messages); e != t; e = TAILQ_NEXT(e, link)) {
        const message_state *earlier = &e->message;
        bool may_match = earlier->peer == m->peer || earlier->peer == TUTTI_ANY_SOURCE || m->peer == TUTTI_ANY_SOURCE;
        if (earlier->held && earlier->sends == m->sends && earlier->letter.tag == m->letter.tag && may_match)
            return true;
    }
    return false;
}

static size_t missing_bytes(const task *t)
{
    return t->message.letter.bytes - size_min(t->transit->fetched, t->message.letter.bytes);
}

static progress post_when_ready(task *t)
{
    if (t->transit->fetched < BODY_BYTES || would_overtake(t))
        return PROGRESS_NONE;
    bool withdrawn = t->message.withdrawn;
    t->message.letter.missing_bytes = missing_bytes(t);
    progress made = message_kind.start(t);
    if (withdrawn && made < PROGRESS_DONE)
        message_withdraw(t);
    return made == PROGRESS_NONE ? PROGRESS_MADE : made;
}

static void close_message(task *t)
{
    if (t->transit && t->transit->message_data)
        t->message.letter.data = t->transit->message_data;
    close_transit(t);
}

static tutti_status deliver_message(task *t, bool done)
{
    const message_state *m = &t->message;
    int peer;
    if (done)
        return deliver(t->transit, m->letter.sent_bytes, true);
    if (m->sends || m->held || !t->transit->staging || m->letter.bytes <= BODY_BYTES)
        return TUTTI_OK;
    return deliver(t->transit, post_inspect(comm_post(t->comm), &m->letter, &peer), false);
}

static progress advance_message(task *t)
{
    progress fetched = fetch(t->transit);
    if (fetched == PROGRESS_FAILED)
        return fetched;
    if (fetched == PROGRESS_MADE && !t->message.held)
        post_supply(comm_post(t->comm), &t->message.letter, missing_bytes(t));
    progress made = t->message.held ? post_when_ready(t) : message_kind.advance(t);
    if (made == PROGRESS_FAILED || deliver_message(t, made == PROGRESS_DONE) != TUTTI_OK)
        return PROGRESS_FAILED;
    if (made == PROGRESS_DONE)
        close_message(t);
    return made == PROGRESS_NONE ? fetched : made;
}

static progress start_message(task *t)
{
    message_state *m = &t->message;
    m->held = true;
    m->withdrawn = false;
    if (open_transit(t) != TUTTI_OK)
        return PROGRESS_FAILED;
    transit *x = t->transit;
    x->message = as_call(m);
    x->message_data = m->letter.data;
    if (stage(t, &x->message) != TUTTI_OK)
        return PROGRESS_FAILED;
    m->letter.data = m->sends ? (void *)x->message.src : x->message.dst;
    return advance_message(t);
}

/* Later messages would take the place of one that was never posted. */
static void cancel_message(task *t)
{
    if (!t->message.held)
        message_kind.cancel(t);
    else if (!ledger_failed_from(t->comm->ledger))
        comm_fail(t->comm, 1, NULL);
    close_message(t);
}

static tutti_status watch_message(task *t, int64_t now_ns)
{
    return t->message.held || t->transit->fetched != ALL_COLUMNS ? watch_stream(t, NULL, now_ns)
                                                                 : message_kind.watch(t, now_ns);
}

const task_kind transit_message_kind = {.start = start_message,
                                        .advance = advance_message,
                                        .cancel = cancel_message,
                                        .watch = watch_message,
                                        .bell = task_post_bell,
                                        .describe = describe,
                                        .is_message = true,
                                        .needs_lane = true,
                                        .repeats = true,
                                        .is_urgent = true};
