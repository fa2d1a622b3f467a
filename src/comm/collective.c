/* A collective as a task: it takes the next number, and runs on the host's team or as a schedule. */
#include "base/log.h"
#include "comm/task.h"

#include <inttypes.h>
#include <stdio.h>

static ALWAYS_INLINE void take_number(task *t)
{
    t->number = ++t->comm->number;
    signature_set_sizes(&t->call.sig, (uint32_t)t->number, t->call.sig.element_bytes);
}

static ALWAYS_INLINE bool is_doomed(const task *t)
{
    return unlikely(ledger_failed_from(t->comm->ledger) - 1 < t->number);
}

static ALWAYS_INLINE progress count_if_done(task *t, progress made)
{
    if (made != PROGRESS_DONE)
        return made;
    tutti_comm *comm = t->comm;
    ledger_finish_call(comm->entry, t->number);
    total_add(&comm->collective_totals.calls, 1);
    total_add(&comm->collective_totals.steps, t->tally.steps);
    total_add(&comm->collective_totals.bytes_sent, t->tally.bytes_sent);
    total_add(&comm->collective_totals.bytes_received, t->tally.bytes_received);
    total_add(&comm->collective_totals.folds, t->tally.folds);
    atomic_store_explicit(&comm->last_algorithm, t->algorithm_name, memory_order_relaxed);
    atomic_store_explicit(&comm->last_transport, t->transport, memory_order_relaxed);
    return made;
}

static __attribute__((noinline)) void explain(const task *t)
{
    const tutti_comm *comm = t->comm;
    const signature *sig = &t->call.sig;
    if (comm->rank != 0 || !job_settings(comm->endpoint->job)->log)
        return;
    const char *reason = comm->team ? "its choice for this size on one host" : "the cheapest in the cost model";
    for (int i = 0; i < comm->options.tune.rule_count; i++) {
        const tune_rule *rule = &comm->options.tune.rules[i];
        if (tune_rule_matches(rule, sig) && rule->algorithm == t->algorithm)
            reason = "as forced";
    }
    log_line("%s on \"%s\": %zu x %s, %d ranks: %s over %s, %s", t->kind->describe(t).text, comm->options.name,
             t->call.count, fold_types[sig->type].name, comm->size, t->algorithm_name, t->transport, reason);
}

static ALWAYS_INLINE void note_choice(task *t)
{
    t->algorithm_name = algorithm_names[t->algorithm];
    t->transport = t->comm->transport;
    if (unlikely(t->comm->observed))
        explain(t);
}

static __attribute__((noinline)) progress start_schedule(task *t)
{
    t->tally = (tally){0};
    tutti_comm *comm = t->comm;
    endpoint *e = comm->endpoint;
    t->algorithm = ALGORITHM_COUNT;
    if (!comm->runner && runner_create(e->job, e->post, comm->context, comm->rank, comm->size, comm->members,
                                       &comm->options.tune, &comm->runner) != TUTTI_OK)
        return PROGRESS_FAILED;
    algorithm chosen;
    if (runner_start(comm->runner, &t->call, &t->tally, &chosen) != TUTTI_OK)
        return PROGRESS_FAILED;
    t->algorithm = chosen;
    note_choice(t);
    return runner_advance(comm->runner);
}

static ALWAYS_INLINE bool enter(task *t)
{
    tutti_comm *comm = t->comm;
    take_number(t);
    if (is_doomed(t)) {
        t->algorithm = ALGORITHM_COUNT;
        comm_raise(comm, &t->call.sig);
        return false;
    }
    ledger_start_call(comm->entry, t->number, &t->call.sig);
    return true;
}

static ALWAYS_INLINE progress begin(task *t, waiter *w)
{
    tutti_comm *comm = t->comm;
    progress made = likely(comm->team) ? team_start(comm->team, &t->call, w, &t->tally, &t->algorithm) : PROGRESS_NONE;
    if (likely(comm->team && t->algorithm < ALGORITHM_FIRST_SCHEDULE))
        note_choice(t);
    else
        made = start_schedule(t);
    return count_if_done(t, made);
}

static ALWAYS_INLINE progress start_with(task *t, waiter *w)
{
    return enter(t) ? begin(t, w) : PROGRESS_FAILED;
}

static progress start(task *t)
{
    return start_with(t, NULL);
}

tutti_status collective_enter(task *t)
{
    t->algorithm = ALGORITHM_COUNT;
    return enter(t) ? TUTTI_OK : failure_last()->status;
}

progress collective_begin(task *t)
{
    return begin(t, NULL);
}

void collective_count(task *t)
{
    count_if_done(t, PROGRESS_DONE);
}

bool collective_is_doomed(const task *t)
{
    return is_doomed(t);
}

tutti_status collective_run(task *t)
{
    if (unlikely(t->comm->observed))
        return task_run(t);
    waiter w = waiter_start(t->comm->crowded);
    progress made = start_with(t, &w);
    return likely(made == PROGRESS_DONE) ? TUTTI_OK : task_resume(t, made, &w);
}

static progress advance(task *t)
{
    tutti_comm *comm = t->comm;
    /* Looked at first, so that what was sent before the failure still counts. */
    bool doomed = is_doomed(t);
    progress made = t->algorithm < ALGORITHM_FIRST_SCHEDULE ? team_advance(comm->team) : runner_advance(comm->runner);
    if (doomed && made < PROGRESS_DONE) {
        comm_raise(comm, &t->call.sig);
        return PROGRESS_FAILED;
    }
    return count_if_done(t, made);
}

/* Ranks that refused a call, or only sent in one, fall out of step, and what they then hear says less than the ledger.
 */
static void look_for_origin(task *t)
{
    failure found = *failure_last();
    if (found.status != TUTTI_MISMATCH || watch_origin(t) == TUTTI_OK)
        failure_raise(&found);
}

static void cancel(task *t)
{
    tutti_comm *comm = t->comm;
    look_for_origin(t);
    comm_fail(comm, t->number, &t->call.sig);
    if (t->algorithm < ALGORITHM_FIRST_SCHEDULE)
        team_cancel(comm->team);
    else if (t->algorithm < ALGORITHM_COUNT)
        runner_cancel(comm->runner);
    comm_raise(comm, &t->call.sig);
}

static tutti_status watch(task *t, int64_t now_ns)
{
    tutti_comm *comm = t->comm;
    awaited what = {.sig = &t->call.sig};
    bool on_host = t->algorithm < ALGORITHM_FIRST_SCHEDULE;
    what.rank = on_host ? team_awaited(comm->team) : runner_awaited(comm->runner);
    what.stray = on_host ? NULL : runner_stray(comm->runner);
    return watch_wait(t, what, now_ns);
}

static bell *bell_of(task *t)
{
    return t->algorithm < ALGORITHM_FIRST_SCHEDULE ? &t->comm->ledger->bell : task_post_bell(t);
}

static task_text describe(const task *t)
{
    task_text described;
    snprintf(described.text, sizeof described.text, "%s #%" PRIu64, signature_name(&t->call.sig), t->number);
    return described;
}

const task_kind collective_kind = {.start = start,
                                   .advance = advance,
                                   .cancel = cancel,
                                   .watch = watch,
                                   .bell = bell_of,
                                   .describe = describe,
                                   .is_collective = true,
                                   .repeats = true};

/* `storage` holds the reason. */
static progress start_refusal(task *t)
{
    take_number(t);
    ledger_refuse_call(t->comm->entry, t->number, &t->call.sig, t->storage ? t->storage : "");
    return PROGRESS_DONE;
}

const task_kind refusal_kind = {.start = start_refusal, .describe = describe};
