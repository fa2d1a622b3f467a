#include "comm/task.h"

#include "base/clock.h"
#include "base/wait.h"

#include <stdlib.h>

#define FIRST_LOOK_NS MILLISECOND_NS
#define LAST_LOOK_NS (100 * MILLISECOND_NS)

tutti_status task_keep(task *from, task *to)
{
    *to = *from;
    to->started = false;
    to->sibling = NULL;
    to->request = NULL;
    to->group = NULL;
    if (from->kind == &collective_kind) {
        call *c = &to->call;
        if (c->fold) {
            to->fold = *c->fold;
            c->fold = &to->fold;
        }
        if (c->src_blocks || c->dst_blocks) {
            size_t size = (size_t)from->comm->size;
            block *blocks = to->storage = malloc(2 * size * sizeof(block));
            if (!blocks)
                return fail_memory();
            c->src_blocks = c->src_blocks ? memcpy(blocks, c->src_blocks, size * sizeof(block)) : NULL;
            c->dst_blocks = c->dst_blocks ? memcpy(blocks + size, c->dst_blocks, size * sizeof(block)) : NULL;
        }
    }
    from->storage = NULL;
    return TUTTI_OK;
}

static COLD void observe(const task *t, const char *problem)
{
    const tutti_comm *comm = t->comm;
    const endpoint *e = comm->endpoint;
    task_text name = t->kind->describe(t);
    if (e->trace)
        trace_add(e->trace, &(trace_event){.name = name.text,
                                           .track = comm->options.name,
                                           .track_id = comm->serial,
                                           .overlaps = t->kind->is_message,
                                           .start_ns = t->started_ns,
                                           .algorithm = t->algorithm_name,
                                           .bytes_sent = t->tally.bytes_sent,
                                           .bytes_received = t->tally.bytes_received,
                                           .problem = problem});
}

static ALWAYS_INLINE void end_stall(task *t)
{
    if (unlikely(t->stall.since_ns)) {
        t->stall.since_ns = 0;
        if (t->comm->entry)
            ledger_end_stall(t->comm->entry);
    }
}

static COLD void settle_failure(task *t)
{
    t->kind->cancel(t);
    failure_prefix("%s on \"%s\"", t->kind->describe(t).text, t->comm->options.name);
    if (t->started_ns)
        observe(t, failure_last()->text);
}

static ALWAYS_INLINE progress settle(task *t, progress made)
{
    if (made == PROGRESS_NONE)
        return made;
    end_stall(t);
    if (unlikely(made == PROGRESS_FAILED))
        settle_failure(t);
    else if (unlikely(t->started_ns) && made == PROGRESS_DONE)
        observe(t, NULL);
    return made;
}

progress task_start(task *t)
{
    t->tally = (tally){0};
    t->algorithm_name = "none";
    t->transport = "none";
    t->stall.since_ns = 0;
    t->started_ns = unlikely(t->comm->observed) ? clock_now_ns() : 0;
    return settle(t, t->kind->start(t));
}

progress task_advance(task *t)
{
    return settle(t, t->kind->advance(t));
}

progress task_watch(task *t, int64_t timeout_ms)
{
    stall *s = &t->stall;
    int64_t now_ns = clock_now_ns();
    if (!s->since_ns)
        *s = (stall){.since_ns = now_ns, .next_look_ns = now_ns + FIRST_LOOK_NS};
    if (now_ns < s->next_look_ns && now_ns < clock_after(s->since_ns, timeout_ms))
        return PROGRESS_NONE;
    s->timeout_ms = timeout_ms;
    s->next_look_ns = now_ns + (int64_t)size_clamp((size_t)(now_ns - s->since_ns) / 4, FIRST_LOOK_NS, LAST_LOOK_NS);
    return t->kind->watch(t, now_ns) == TUTTI_OK ? PROGRESS_NONE : settle(t, PROGRESS_FAILED);
}

bell *task_post_bell(task *t)
{
    return post_bell(comm_post(t->comm));
}

static void task_consider_spinning(task *t, waiter *w)
{
    if (waiter_wants_spins(w) && t->kind == &collective_kind && t->algorithm < ALGORITHM_FIRST_SCHEDULE &&
        team_may_spin(t->comm->team))
        waiter_allow_spins(w);
}

/* What a blocking call does once spinning has not helped. */
static progress rest(task *t, waiter *w, wait_stage stage)
{
    tutti_comm *comm = t->comm;
    if (comm_idle(comm))
        comm_interrupt(comm);
    if (stage != WAIT_TIRED)
        return PROGRESS_NONE;
    if (task_watch(t, t->timeout_ms) == PROGRESS_FAILED)
        return PROGRESS_FAILED;
    w->restless = comm->options.restless;
    comm_sleep(comm, w, t->kind->bell(t), NEVER_NS);
    return PROGRESS_NONE;
}

static tutti_status finish(task *t, progress made, waiter *w)
{
    while (made < PROGRESS_DONE) {
        wait_stage stage = WAIT_SPUN;
        bool traffic = t->kind->is_message && post_progress(comm_post(t->comm));
        if (made == PROGRESS_MADE || traffic) {
            waiter_refresh(w);
        } else {
            task_consider_spinning(t, w);
            stage = waiter_pause(w);
        }
        made = settle(t, t->kind->advance(t));
        if (unlikely(stage != WAIT_SPUN) && made == PROGRESS_NONE)
            made = rest(t, w, stage);
        /* The traffic may all be other calls', and never let this one tire. */
        if (traffic && made == PROGRESS_NONE)
            made = task_watch(t, t->timeout_ms);
    }
    return likely(made == PROGRESS_DONE) ? TUTTI_OK : failure_last()->status;
}

tutti_status task_run(task *t)
{
    waiter w = waiter_start(t->comm->crowded);
    return finish(t, task_start(t), &w);
}

tutti_status task_resume(task *t, progress made, waiter *w)
{
    t->stall.since_ns = 0;
    t->started_ns = 0;
    return finish(t, settle(t, made), w);
}
