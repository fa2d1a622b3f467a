/* Why does a task wait? It asks only the rank that it waits for. If that one waits too, it passes on its own suspect,
 * so the name of the late rank travels down any chain of waits. */
#include "base/clock.h"
#include "base/log.h"
#include "comm/control.h"
#include "comm/task.h"

#include <inttypes.h>
#include <stdio.h>

/* How long a call that a failure has not doomed may still wait. */
#define GRACE_NS (50 * MILLISECOND_NS)

/* How long the last bytes of a rank that has left another host may take. */
#define TRANSIT_NS (500 * MILLISECOND_NS)

#define FIRST_QUESTION_NS (250 * MILLISECOND_NS)
#define LAST_QUESTION_NS (1000 * MILLISECOND_NS)

typedef struct {
    char text[64];
} phrase;

static phrase last_call_of(const signature *last)
{
    phrase p = {", which has made no call"};
    if (last->number)
        snprintf(p.text, sizeof p.text, ", whose last call was %s #%" PRIu32, signature_name(last), last->number);
    return p;
}

static tutti_status fail_left(const tutti_comm *comm, int rank, const sighting *seen)
{
    return fail_rank(TUTTI_RANK_FAILED, rank, "%s%s%s has left", comm_describe_rank(comm, rank).text,
                     seen && seen->last.number ? last_call_of(&seen->last).text : "",
                     seen && seen->last.number ? "," : "");
}

static tutti_status compare(const tutti_comm *comm, const signature *mine, int rank, const sighting *seen)
{
    if (!seen->asked.number || signature_equal(&seen->asked, mine))
        return TUTTI_OK;
    if (seen->asked.form == FORM_REFUSED)
        return fail_rank(TUTTI_MISMATCH, rank, "rank %d passed a bad argument to %s%s%.*s", rank,
                         signature_name(&seen->asked), seen->refusal[0] ? ": " : "", REFUSAL_BYTES - 1, seen->refusal);
    return signature_fail(comm->rank, mine, rank, &seen->asked);
}

/* A rank that is behind may have stopped at a call that it made differently, and in which this one only sent. */
static tutti_status compare_last(const tutti_comm *comm, int rank, sighting seen)
{
    signature mine = ledger_recall(comm->entry, seen.started);
    if (!mine.number || mine.form == FORM_REFUSED)
        return TUTTI_OK;
    seen.asked = seen.last;
    return compare(comm, &mine, rank, &seen);
}

static bool has_left(const sighting *seen)
{
    return seen && seen->presence >= PRESENCE_LEFT;
}

static bool has_exited(const tutti_comm *comm, int rank)
{
    return job_fate(comm->endpoint->job, comm->members[rank]) == FATE_LEFT;
}

/* For how long it has been known that what the task needs of `rank` may never come. */
static int64_t doubted_for_ns(stall *s, int rank, int64_t now_ns)
{
    if (!s->doubted_ns || s->doubted_rank != rank) {
        s->doubted_ns = now_ns;
        s->doubted_rank = rank;
    }
    return now_ns - s->doubted_ns;
}

/* This rank knows what it did in an earlier call. What the peer did in this one, only an answer shows. */
static tutti_status check_stray(task *t, awaited what, int64_t now_ns)
{
    const tutti_comm *comm = t->comm;
    signature mine = ledger_recall(comm->entry, t->number - (uint32_t)(what.sig->number - what.stray->number));
    if (mine.number == what.stray->number && !signature_equal(&mine, what.stray))
        return signature_fail(comm->rank, &mine, what.rank, what.stray);
    bool in_vain =
        doubted_for_ns(&t->stall, what.rank, now_ns) >= LAST_QUESTION_NS + TRANSIT_NS || has_exited(comm, what.rank);
    return in_vain ? signature_fail(comm->rank, what.sig, what.rank, what.stray) : TUTTI_OK;
}

/* A rank that has finished the call, and is waited for all the same, fell out of step in an earlier one. */
static tutti_status check_history(tutti_comm *comm, uint64_t last)
{
    signature earlier;
    if (watch_history(comm, last, true, &earlier) == TUTTI_OK)
        return TUTTI_OK;
    return failure_prefix("in %s #%" PRIu32, signature_name(&earlier), earlier.number);
}

/* Every rank of this host can be seen at no cost, whether or not it is the one that is waited for. */
static tutti_status check_host(const task *t, const signature *sig)
{
    const tutti_comm *comm = t->comm;
    for (int i = 0; i < comm->local_count; i++) {
        int rank = comm->locals[i];
        bool exited = has_exited(comm, rank);
        sighting seen;
        ledger_sight(&comm->ledger->entries[i], t->number, &seen);
        TRY(compare(comm, sig, rank, &seen));
        if ((exited || seen.presence >= PRESENCE_LEFT) && seen.finished < t->number)
            return fail_left(comm, rank, &seen);
    }
    return TUTTI_OK;
}

/* Fails once `rank` has been gone for long enough that nothing more can come from it. */
static tutti_status check_gone(task *t, int rank, const sighting *seen, int64_t now_ns)
{
    tutti_comm *comm = t->comm;
    bool left = has_exited(comm, rank) || has_left(seen);
    if (!left && post_check(comm_post(comm), comm->members[rank]) == TUTTI_OK)
        return TUTTI_OK;
    if (doubted_for_ns(&t->stall, rank, now_ns) < (comm->entry_of[rank] < 0 ? TRANSIT_NS : GRACE_NS))
        return TUTTI_OK;
    if (left)
        return fail_left(comm, rank, seen);
    failure_prefix("cannot reach %s", comm_describe_rank(comm, rank).text);
    return failure_blame(rank);
}

static suspect find_suspect(const tutti_comm *comm, int rank, const sighting *seen)
{
    if (!seen)
        return (suspect){.rank = rank};
    int further = seen->stalled_ms < 0 ? -1 : seen->wait.suspect.rank;
    if (further >= 0 && further < comm->size && further != comm->rank)
        return seen->wait.suspect;
    return (suspect){.rank = rank, .seen = true, .last = seen->last};
}

static tutti_status fail_late(const task *t, awaited what, const suspect *late, int64_t waited_ms)
{
    const tutti_comm *comm = t->comm;
    double seconds = (double)waited_ms / 1000;
    if (late->rank < 0)
        return fail_rank(TUTTI_TIMEOUT, comm->rank, "waited %g s for any rank", seconds);
    fail_rank(TUTTI_TIMEOUT, late->rank, "waited %g s for %s%s", seconds, comm_describe_rank(comm, late->rank).text,
              late->seen ? last_call_of(&late->last).text : ", which does not answer and may be stopped");
    failure *f = failure_last();
    for (int i = 0; what.sig && i < comm->local_count && (size_t)f->rank_count < COUNT_OF(f->ranks); i++) {
        int rank = comm->locals[i];
        if (rank == late->rank || comm->ledger->entries[i].started >= t->number)
            continue;
        size_t length = strlen(f->text);
        snprintf(f->text + length, sizeof f->text - length, "%s rank %d", f->rank_count == 1 ? "; also late:" : ",",
                 rank);
        failure_blame(rank);
    }
    return TUTTI_TIMEOUT;
}

static void warn(task *t, awaited what, const suspect *late, int64_t after_ms)
{
    t->stall.warned = true;
    /* One rank speaks for the host. */
    if (what.sig && atomic_exchange(&t->comm->ledger->warned_number, t->number) == t->number)
        return;
    failure kept = *failure_last();
    fail_late(t, what, late, after_ms);
    log_line("%s on \"%s\": %s; still waiting", t->kind->describe(t).text, t->comm->options.name, failure_last()->text);
    failure_raise(&kept);
}

/* Questions start soon enough to find a disagreement within two seconds, and to name a rank before the timeout. */
static int64_t question_interval_ns(const task *t, int64_t now_ns)
{
    int64_t warn_after_ms = job_settings(t->comm->endpoint->job)->warn_after_ms;
    size_t due_ns = size_min((size_t)clock_after(0, t->stall.timeout_ms), (size_t)clock_after(0, warn_after_ms));
    size_t stalled_ns = (size_t)(now_ns - t->stall.since_ns);
    return (int64_t)size_min(size_clamp(stalled_ns / 8, FIRST_QUESTION_NS, LAST_QUESTION_NS), due_ns / 16);
}

/* What is known of `rank` and its call `number`, in `room`; or null. */
static const sighting *look_at(const task *t, int rank, uint64_t number, int64_t now_ns, sighting *room)
{
    int64_t interval_ns = question_interval_ns(t, now_ns);
    bool looks = t->comm->entry_of[rank] >= 0 || now_ns - t->stall.since_ns >= interval_ns;
    return looks && control_sight(t->comm, rank, number, interval_ns, room) ? room : NULL;
}

/* For a receive from anyone: -1 while a rank may still send, or else one that has left. It asks one rank at a time. */
static int any_sender(task *t, int64_t now_ns)
{
    const tutti_comm *comm = t->comm;
    for (int *left_count = &t->stall.left_count; *left_count < comm->size - 1; ++*left_count) {
        int rank = (comm->rank + 1 + *left_count) % comm->size;
        sighting room;
        if (!has_exited(comm, rank) && !has_left(look_at(t, rank, 0, now_ns, &room)))
            return -1;
    }
    return comm->size > 1 ? (comm->rank + 1) % comm->size : -1;
}

tutti_status watch_wait(task *t, awaited what, int64_t now_ns)
{
    tutti_comm *comm = t->comm;
    const stall *s = &t->stall;
    if (!what.outlives_ranks && ledger_failed_from(comm->ledger))
        return now_ns - s->since_ns < GRACE_NS ? TUTTI_OK : comm_raise(comm, what.sig);
    TRY(post_check(comm_post(comm), POST_ANY_PEER));
    if (what.sig)
        TRY(check_host(t, what.sig));

    int rank = what.rank < 0 && t->kind->is_message ? any_sender(t, now_ns) : what.rank;
    suspect late = {.rank = rank};
    if (rank >= 0) {
        sighting room;
        const sighting *seen = look_at(t, rank, what.sig ? t->number : 0, now_ns, &room);
        if (seen && what.sig)
            TRY(seen->asked.number ? compare(comm, what.sig, rank, seen) : compare_last(comm, rank, *seen));
        if (seen && what.sig && comm->team && seen->finished >= t->number)
            TRY(check_history(comm, comm->number));
        if (what.sig && what.stray)
            TRY(check_stray(t, what, now_ns));
        else if (!what.outlives_ranks)
            TRY(check_gone(t, rank, seen, now_ns));
        late = find_suspect(comm, rank, seen);
    }
    wait_note note = {.awaited = rank, .suspect = late};
    snprintf(note.call, sizeof note.call, "%.*s", (int)sizeof note.call - 1, t->kind->describe(t).text);
    ledger_note_stall(comm->entry, s->since_ns, now_ns, &note);

    if (now_ns >= clock_after(s->since_ns, s->timeout_ms))
        return fail_late(t, what, &late, s->timeout_ms);
    int64_t warn_after_ms = job_settings(comm->endpoint->job)->warn_after_ms;
    if (!s->warned && now_ns >= clock_after(s->since_ns, warn_after_ms))
        warn(t, what, &late, warn_after_ms);
    return TUTTI_OK;
}

tutti_status watch_origin(const task *t)
{
    tutti_comm *comm = t->comm;
    TRY(check_history(comm, t->number - 1));
    for (int i = 0; i < comm->local_count; i++) {
        sighting seen;
        ledger_sight(&comm->ledger->entries[i], t->number, &seen);
        if (seen.asked.form == FORM_REFUSED)
            return compare(comm, &t->call.sig, comm->locals[i], &seen);
    }
    return TUTTI_OK;
}

tutti_status watch_history(tutti_comm *comm, uint64_t last, bool with_own_refusals, signature *found)
{
    for (uint64_t number = comm->number - size_min(comm->number, HISTORY_DEPTH - 2) + 1; number <= last; number++) {
        *found = ledger_recall(comm->entry, number);
        bool refused = found->form == FORM_REFUSED;
        for (int i = 0; (!refused || with_own_refusals) && i < comm->local_count; i++) {
            signature theirs = ledger_recall(&comm->ledger->entries[i], number);
            if (theirs.number && !signature_equal(&theirs, found) && !(refused && theirs.form == FORM_REFUSED)) {
                /* Whoever refused the call has the reason. */
                sighting seen;
                ledger_sight(refused ? comm->entry : &comm->ledger->entries[i], number, &seen);
                TRY(compare(comm, refused ? &theirs : found, refused ? comm->rank : comm->locals[i], &seen));
            }
        }
    }
    return TUTTI_OK;
}
