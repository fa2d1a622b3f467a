/* Destroying as a task. It runs in the lane, behind the communicator's collectives, and waits for no other destroy. */
#include "base/clock.h"
#include "comm/task.h"

#include <inttypes.h>

/* A rank that only sent has not heard what its peers made of that. */
static tutti_status find_disagreement(tutti_comm *comm)
{
    int peer;
    signature theirs;
    signature mine;
    post_progress(comm_post(comm));
    post_forget(comm_post(comm), comm->context + 1, &peer, &theirs);
    bool stray = post_forget(comm_post(comm), comm->context, &peer, &theirs);
    if (!ledger_failed_from(comm->ledger)) {
        /* This rank has reported its own refusals. */
        tutti_status status = watch_history(comm, comm->number, false, &mine);
        if (status == TUTTI_OK && stray) {
            mine = ledger_recall(comm->entry, comm->number - (uint32_t)(comm->number - theirs.number));
            if (mine.number && mine.form != FORM_REFUSED && !signature_equal(&mine, &theirs))
                status = signature_fail(comm->rank, &mine, comm->ranks[peer], &theirs);
        }
        if (status == TUTTI_OK)
            return TUTTI_OK;
        comm_fail(comm, mine.number, &mine);
    }
    if (comm->failure_reported || ledger_cause(comm->ledger)->failure.status != TUTTI_MISMATCH)
        return TUTTI_OK;
    return comm_raise(comm, NULL);
}

static void leave(task *t)
{
    failure reason = *failure_last();
    comm_leave(t->comm);
    /* The user's reference; whoever drives the lane holds another. */
    comm_release(t->comm);
    failure_raise(&reason);
}

static progress advance(task *t)
{
    tutti_comm *comm = t->comm;
    if (!TAILQ_EMPTY(&comm->lane.messages)) {
        /* Their receivers may be waiting here too. After a failure all sends end anyway, and with its cause. */
        if (!ledger_failed_from(comm->ledger))
            post_return_offers(comm_post(comm), comm->context + 1);
        return PROGRESS_NONE;
    }
    if (!endpoint_lets_go(comm->endpoint, comm))
        return post_progress(comm_post(comm)) ? PROGRESS_MADE : PROGRESS_NONE;
    if (find_disagreement(comm) != TUTTI_OK)
        return PROGRESS_FAILED;
    leave(t);
    return PROGRESS_DONE;
}

static progress start(task *t)
{
    /* What has come already is still received. */
    post_progress(comm_post(t->comm));
    for (task *m = TAILQ_FIRST(&t->comm->lane.messages); m; m = TAILQ_NEXT(m, link))
        message_withdraw(m);
    return advance(t);
}

/* Messages keep their own time. */
static tutti_status watch(task *t, int64_t now_ns)
{
    if (!TAILQ_EMPTY(&t->comm->lane.messages) || now_ns < clock_after(t->stall.since_ns, t->stall.timeout_ms))
        return TUTTI_OK;
    return fail(TUTTI_TIMEOUT, "the last messages could not leave this host in time");
}

static task_text describe(const task *t)
{
    (void)t;
    return (task_text){"destroy"};
}

const task_kind destroy_kind = {.start = start,
                                .advance = advance,
                                .cancel = leave,
                                .watch = watch,
                                .bell = task_post_bell,
                                .describe = describe,
                                .needs_lane = true};
