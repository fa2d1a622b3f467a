/* A send or a receive as a task. */
#include "comm/task.h"

#include <inttypes.h>
#include <stdio.h>

/* A message of this size would not stay in the caches, so it is written past them. */
#define STREAMED_BYTES (4 * MIB)

static const fold_type_info *sent_type(const letter *l)
{
    return &fold_types[l->sent_type < TUTTI_OPAQUE ? l->sent_type : TUTTI_U8];
}

static progress reject(const task *t, int source)
{
    const letter *l = &t->message.letter;
    const fold_type_info *sent = sent_type(l);
    const fold_type_info *expected = &fold_types[l->type];
    fail_rank(l->sent_type == l->type ? TUTTI_TRUNCATED : TUTTI_MISMATCH, source,
              "rank %d sent %zu x %s, but rank %d has room for %zu x %s", source, l->sent_bytes / sent->bytes,
              sent->name, t->comm->rank, l->bytes / expected->bytes, expected->name);
    return PROGRESS_FAILED;
}

static progress finish(task *t, letter_state state)
{
    tutti_comm *comm = t->comm;
    const message_state *m = &t->message;
    const letter *l = &m->letter;
    if (m->withdrawn) {
        fail(TUTTI_ABORTED, "the communicator was destroyed before a message came");
        return PROGRESS_FAILED;
    }
    if (m->sends && state == LETTER_REJECTED) {
        fail_rank(TUTTI_RANK_FAILED, m->peer, "%s is leaving without receiving it",
                  comm_describe_rank(comm, m->peer).text);
        return PROGRESS_FAILED;
    }
    if (m->envelope)
        *m->envelope = (tutti_envelope){comm->ranks[l->peer], l->sent_bytes / sent_type(l)->bytes};
    if (state == LETTER_REJECTED)
        return reject(t, comm->ranks[l->peer]);

    t->algorithm_name = "message";
    t->transport = post_transport(comm_post(comm), l->peer);
    t->tally =
        (tally){.steps = 1, .bytes_sent = m->sends ? l->bytes : 0, .bytes_received = m->sends ? 0 : l->sent_bytes};
    atomic_store_explicit(&comm->last_algorithm, t->algorithm_name, memory_order_relaxed);
    atomic_store_explicit(&comm->last_transport, t->transport, memory_order_relaxed);
    return PROGRESS_DONE;
}

/* A rank may have died after it sent, so a receive still gets a moment; any other failure ends a message at once. */
static bool is_doomed(const task *t)
{
    const ledger *l = t->comm->ledger;
    return unlikely(ledger_failed_from(l)) &&
           (t->message.sends || ledger_cause(l)->failure.status != TUTTI_RANK_FAILED);
}

static progress advance(task *t)
{
    letter_state state = letter_poll(&t->message.letter);
    if (state != LETTER_PENDING)
        return finish(t, state);
    if (!is_doomed(t))
        return PROGRESS_NONE;
    comm_raise(t->comm, NULL);
    return PROGRESS_FAILED;
}

static void take_long(letter *l, const void *piece, size_t offset, size_t bytes)
{
    fold_copy(piece, bytes, l->sent_bytes >= STREAMED_BYTES, (char *)l->data + offset, NULL);
}

static progress start(task *t)
{
    tutti_comm *comm = t->comm;
    message_state *m = &t->message;
    m->letter.context = comm->context + 1;
    m->letter.peer = m->peer == TUTTI_ANY_SOURCE ? POST_ANY_PEER : comm->members[m->peer];
    m->letter.totals = m->sends ? &comm->sent_totals : &comm->received_totals;
    m->seen_bytes = 0;
    m->withdrawn = m->held = false;
    if (is_doomed(t)) {
        atomic_init(&m->letter.state, LETTER_REJECTED);
        comm_raise(comm, NULL);
        return PROGRESS_FAILED;
    }
    if (m->sends)
        post_send(comm_post(comm), &m->letter);
    else
        post_receive(comm_post(comm), &m->letter, m->letter.bytes >= STREAMED_BYTES ? take_long : NULL);
    return advance(t);
}

/* A message that was dropped, or whose peer has left, concerns nobody else. One that is taken back half done does. */
static void cancel(task *t)
{
    tutti_comm *comm = t->comm;
    if (letter_poll(&t->message.letter) != LETTER_PENDING)
        return;
    post_cancel(comm_post(comm), &t->message.letter);
    if (failure_last()->status != TUTTI_RANK_FAILED)
        comm_fail(comm, 1, NULL);
    if (ledger_failed_from(comm->ledger))
        comm_raise(comm, NULL);
}

static tutti_status watch(task *t, int64_t now_ns)
{
    message_state *m = &t->message;
    int peer;
    size_t moved_bytes = post_inspect(comm_post(t->comm), &m->letter, &peer);
    if (moved_bytes != m->seen_bytes) {
        m->seen_bytes = moved_bytes;
        t->stall.since_ns = now_ns;
        t->stall.doubted_ns = 0;
    }
    return watch_wait(t, (awaited){.rank = peer == POST_ANY_PEER ? -1 : t->comm->ranks[peer]}, now_ns);
}

static task_text describe(const task *t)
{
    const message_state *m = &t->message;
    task_text described;
    if (m->peer == TUTTI_ANY_SOURCE && !m->sends)
        snprintf(described.text, sizeof described.text, "recv from any rank with tag %" PRIu64, m->letter.tag);
    else
        snprintf(described.text, sizeof described.text, "%s rank %d with tag %" PRIu64,
                 m->sends ? "send to" : "recv from", m->peer, m->letter.tag);
    return described;
}

void message_withdraw(task *t)
{
    message_state *m = &t->message;
    if (!m->sends && (m->held || post_cancel_unmatched(comm_post(t->comm), &m->letter)))
        m->withdrawn = true;
}

const task_kind message_kind = {.start = start,
                                .advance = advance,
                                .cancel = cancel,
                                .watch = watch,
                                .bell = task_post_bell,
                                .describe = describe,
                                .is_message = true,
                                .repeats = true};
