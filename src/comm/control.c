#include "comm/control.h"

#include "base/clock.h"

#include <stdlib.h>

enum { CONTROL_QUESTION = 'Q', CONTROL_ANSWER = 'R', CONTROL_FAILURE = 'F' };

/* An answer stays good for this long past the next question. */
#define ANSWER_SLACK_NS (500 * MILLISECOND_NS)

typedef struct {
    uint8_t kind;
    uint8_t unused[7];
    uint64_t context;
    uint64_t number; /* the call that is asked about, or the first that cannot succeed */
    union {
        sighting sighting;
        cause cause;
    };
} message;

static size_t bytes_of(uint8_t kind)
{
    size_t body_bytes = kind == CONTROL_ANSWER ? sizeof(sighting) : kind == CONTROL_FAILURE ? sizeof(cause) : 0;
    return offsetof(message, sighting) + body_bytes;
}

static void send_to(endpoint *e, int to, const message *m)
{
    job_send(e->job, e->rank, to, m, bytes_of(m->kind));
}

static message failure_of(const tutti_comm *comm)
{
    return (message){.kind = CONTROL_FAILURE,
                     .context = comm->context,
                     .number = ledger_failed_from(comm->ledger),
                     .cause = *ledger_cause(comm->ledger)};
}

void control_announce_failure(tutti_comm *comm)
{
    message news = failure_of(comm);
    job_flood(comm->endpoint->job, comm->endpoint->rank, &news, bytes_of(news.kind));
}

bool control_sight(tutti_comm *comm, int rank, uint64_t number, int64_t interval_ns, sighting *out)
{
    if (comm->entry_of[rank] >= 0) {
        ledger_sight(&comm->ledger->entries[comm->entry_of[rank]], number, out);
        /* One that never arrives may have failed to make the communicator, which only it can tell. */
        if (out->presence != PRESENCE_NOT_YET)
            return true;
    }
    endpoint *e = comm->endpoint;
    int64_t now_ns = clock_now_ns();
    bool asks = false;
    bool known = false;
    pthread_mutex_lock(&e->lock);
    if (comm->answers || (comm->answers = calloc((size_t)comm->size, sizeof *comm->answers))) {
        answer *a = &comm->answers[rank];
        known = a->answered_ns && now_ns - a->answered_ns < 2 * interval_ns + ANSWER_SLACK_NS;
        /* A stopped rank gets no pile of questions. */
        asks = now_ns - a->asked_ns >= (a->answered_ns >= a->asked_ns ? interval_ns : 16 * interval_ns);
        a->asked_ns = asks ? now_ns : a->asked_ns;
        *out = a->sighting;
    }
    pthread_mutex_unlock(&e->lock);
    if (asks)
        send_to(e, comm->members[rank],
                &(message){.kind = CONTROL_QUESTION, .context = comm->context, .number = number});
    if (known && out->asked.number != (uint32_t)number)
        out->asked = out->last.number == (uint32_t)number ? out->last : (signature){0};
    return known;
}

static void answer_question(endpoint *e, const tutti_comm *comm, int from, const message *question)
{
    message reply = {.kind = CONTROL_ANSWER, .context = question->context, .sighting.stalled_ms = -1};
    const tombstone *buried = comm ? NULL : endpoint_find_buried(e, question->context);
    if (comm) {
        ledger_sight(comm->entry, question->number, &reply.sighting);
    } else if (buried) {
        reply.sighting.presence = PRESENCE_LEFT;
        reply.sighting.started = buried->finished;
        reply.sighting.finished = buried->finished;
    }
    /* The asker may have made the communicator only after the news had passed. */
    if (comm && ledger_failed_from(comm->ledger)) {
        message news = failure_of(comm);
        send_to(e, from, &news);
    }
    send_to(e, from, &reply);
}

void control_hear(endpoint *e, int from, const void *data, size_t bytes)
{
    message m;
    if (!bytes || bytes != bytes_of(*(const uint8_t *)data))
        return;
    memcpy(&m, data, bytes);
    if (m.kind == CONTROL_QUESTION)
        post_nudge(e->post);
    pthread_mutex_lock(&e->lock);
    tutti_comm *comm = endpoint_find(e, m.context);
    if (m.kind == CONTROL_QUESTION) {
        answer_question(e, comm, from, &m);
    } else if (m.kind == CONTROL_ANSWER && comm && comm->answers && comm->ranks[from] >= 0) {
        comm->answers[comm->ranks[from]].sighting = m.sighting;
        comm->answers[comm->ranks[from]].answered_ns = clock_now_ns();
    } else if (m.kind == CONTROL_FAILURE && comm && m.number) {
        comm_fail_here(comm, m.number, &m.cause);
    } else if (m.kind == CONTROL_FAILURE && m.number) {
        e->early_failures[e->early_count++ % EARLY_FAILURE_COUNT] = (early_failure){m.context, m.number, m.cause};
    }
    pthread_mutex_unlock(&e->lock);
}
