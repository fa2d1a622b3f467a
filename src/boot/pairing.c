/* Data connections between two ranks. When both call at once, the lower rank's call wins. */
#include "boot/socket.h"
#include "boot/state.h"

#include <stdlib.h>

enum { PAIRING_NONE, PAIRING_CALLING, PAIRING_MADE };

typedef struct data_call {
    seat *seat;
    int to;
    dial *dial;
    LIST_ENTRY(data_call) entry;
} data_call;

static bool has_pairings(seat *s)
{
    if (!s->pairings)
        s->pairings = calloc((size_t)s->job->size, sizeof *s->pairings);
    return s->pairings != NULL;
}

static void end_call(data_call *c)
{
    dial_cancel(c->dial);
    c->seat->pairings[c->to] = PAIRING_NONE;
    LIST_REMOVE(c, entry);
    free(c);
}

static void hand_over(seat *s, int other, int fd)
{
    socket_set_patience(fd, 0);
    s->pairings[other] = PAIRING_MADE;
    seat_post_connection(s, other, fd);
}

static void report_failure(seat *s, int to)
{
    failure_prefix("cannot connect to rank %d on %s", to, job_host_name(s->job, member_of(s->job, to)->host));
    failure_blame(to);
    seat_post_connection(s, to, -1);
}

static void on_dialled(void *owner, dial_outcome outcome, int fd)
{
    data_call *c = owner;
    seat *s = c->seat;
    job *j = s->job;
    int to = c->to;
    c->dial = NULL;
    end_call(c);
    if (outcome == DIAL_CONNECTED) {
        hand_over(s, to, fd);
        return;
    }
    report_failure(s, to);
    if (outcome == DIAL_LOST)
        fate_process_gone(j, member_of(j, to)->process, FATE_LOST);
    else if (outcome == DIAL_GONE)
        fate_rank_left(j, to, FATE_LEFT | FATE_GUESSED);
}

static tutti_status start_call(seat *s, int to)
{
    if (!has_pairings(s))
        return fail_memory();
    if (s->pairings[to] != PAIRING_NONE)
        return TUTTI_OK;
    if (job_fate(s->job, to) != FATE_ALIVE)
        return fail(TUTTI_RANK_FAILED, "it is gone");
    data_call *c = malloc(sizeof *c);
    if (!c)
        return fail_memory();
    *c = (data_call){.seat = s, .to = to};
    LIST_INSERT_HEAD(&s->data_calls, c, entry);
    s->pairings[to] = PAIRING_CALLING;
    tutti_status status = dial_rank(s->job, s->rank, to, PURPOSE_DATA, on_dialled, c, &c->dial);
    if (status != TUTTI_OK)
        end_call(c);
    return status;
}

void job_connect(job *j, int from, int to)
{
    service_lock();
    seat *s = j->seat_of[from];
    if (s->state == SEAT_HELD && start_call(s, to) != TUTTI_OK)
        report_failure(s, to);
    service_unlock();
}

verdict pairing_judge(seat *s, int from)
{
    if (s->state == SEAT_LEFT)
        return VERDICT_UNKNOWN;
    if (s->state == SEAT_LEAVING || !has_pairings(s) || s->pairings[from] == PAIRING_MADE)
        return VERDICT_LATER;
    return s->pairings[from] == PAIRING_CALLING && s->rank < from ? VERDICT_LATER : VERDICT_GO;
}

void pairing_enter(seat *s, int from, int fd)
{
    data_call *c;
    LIST_FOREACH (c, &s->data_calls, entry)
        if (c->to == from)
            break;
    if (c)
        end_call(c);
    hand_over(s, from, fd);
}

void pairings_cancel(seat *s)
{
    for (data_call *c = LIST_FIRST(&s->data_calls), *next; c; c = next) {
        next = LIST_NEXT(c, entry);
        end_call(c);
    }
}
