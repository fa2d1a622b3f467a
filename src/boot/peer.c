/* The one link between two processes of a job: making it, hearing it, and what its end means. */
#include "base/log.h"
#include "boot/derive.h"
#include "boot/socket.h"
#include "boot/state.h"

#include <errno.h>
#include <stdlib.h>

static void start_dial(void *owner);

static void answer_flushes(void *owner)
{
    peer *p = owner;
    if (seats_have_mail(p->job)) {
        timer_set(&p->flush_reply, clock_now_ns() + MAIL_RECHECK_NS, answer_flushes, p);
        return;
    }
    for (; p->flushes_owed; p->flushes_owed--)
        peer_send(p, FRAME_FLUSHED, NULL, 0);
}

static void hear_of_fate(peer *p, const frame *f)
{
    job *j = p->job;
    obituary o;
    int32_t rank;
    if (f->kind == FRAME_LEFT && frame_read(f, &rank, sizeof rank) && is_rank(j, rank) &&
        member_of(j, rank)->process == p->process)
        fate_rank_left(j, rank, FATE_LEFT);
    else if (f->kind == FRAME_GONE && frame_read(f, &o, sizeof o) && is_rank(j, o.process) &&
             member_of(j, o.process)->process == o.process && o.process != j->process &&
             (o.fate == FATE_DEAD || (o.fate == FATE_LOST && !is_on_this_host(j, o.process))))
        fate_process_gone(j, o.process, o.fate);
}

static void on_frame(void *owner, const frame *f)
{
    peer *p = owner;
    p->proven = true;
    switch (f->kind) {
    case FRAME_MESSAGE:
        message_hear(p, f);
        break;
    case FRAME_FLOOD:
        flood_hear(p, f);
        break;
    case FRAME_FLUSH:
        /* Timers fire in order, so the answer follows the deliveries. */
        p->flushes_owed++;
        timer_set(&p->flush_reply, clock_now_ns(), answer_flushes, p);
        break;
    case FRAME_FLUSHED:
        p->flushes_awaited -= p->flushes_awaited > 0;
        leave_review(p->job);
        break;
    case FRAME_GOODBYE:
        fate_process_gone(p->job, p->process, FATE_LEFT);
        break;
    default:
        hear_of_fate(p, f);
    }
}

static void on_closed(void *owner, int error)
{
    peer *p = owner;
    link_abort(p->link);
    p->link = NULL;
    /* A reset comes from a process that died with unread input, but also from a host that gave this one up. */
    p->checking = p->proven && error == ECONNRESET;
    if (p->checking || (!p->proven && (!error || error == ECONNRESET)))
        start_dial(p);
    else
        fate_process_gone(p->job, p->process, error ? FATE_LOST : FATE_DEAD);
}

static const link_events events = {sizeof(flood_head) + JOB_MESSAGE_BYTES, on_frame, on_closed};

static void report_linking(job *j, tutti_status status)
{
    if (j->linking)
        j->linking(j->linking_owner, status);
}

/* A fault on this side says nothing about the peer. */
static void try_again_later(peer *p)
{
    failure_prefix("cannot connect to rank %d on %s", p->process,
                   job_host_name(p->job, member_of(p->job, p->process)->host));
    if (!p->job->linking)
        log_line("%s", failure_last()->text);
    timer_set(&p->redial, clock_now_ns() + SECOND_NS, start_dial, p);
    report_linking(p->job, failure_blame(p->process));
}

static void establish(peer *p, int fd, bool dialled)
{
    job *j = p->job;
    int host = member_of(j, p->process)->host;
    if (!j->routes[host])
        j->routes[host] = (uint8_t)(1 + address_list_find_peer(&j->shared.table.hosts[host].addresses, fd));
    timer_clear(&p->redial);
    if (link_create(fd, socket_patience_ms(&j->settings), &events, p, &p->link) != TUTTI_OK) {
        try_again_later(p);
        return;
    }
    p->proven = dialled;
    if (dialled)
        peer_send(p, FRAME_OPEN, NULL, 0);
    floods_recount(p);
    link_send_queue(p->link, &p->waiting);
    byte_queue_free(&p->waiting);
    fates_recount(p);
    report_linking(j, TUTTI_OK);
}

static void on_dialled(void *owner, dial_outcome outcome, int fd)
{
    peer *p = owner;
    job *j = p->job;
    p->dial = NULL;
    if (outcome == DIAL_CONNECTED)
        establish(p, fd, true);
    else if (outcome == DIAL_FAILED || (j->linking && !p->checking))
        try_again_later(p);
    else if (outcome == DIAL_LOST)
        fate_process_gone(j, p->process, FATE_LOST);
    else /* On this host, a process that left has said so in the arena. */
        fate_process_gone(j, p->process,
                          p->checking || is_on_this_host(j, p->process) ? FATE_DEAD : FATE_LEFT | FATE_GUESSED);
}

tutti_status dial_rank(job *j, int from, int to, purpose why, dial_done *done, void *owner, dial **out)
{
    const job_member *m = member_of(j, to);
    const table_place *place = &j->shared.table.places[m->process];
    dial_target target = {.intent = {j->identity, from, to, why, 0}, .key = j->key, .settings = &j->settings};
    if (is_on_this_host(j, to)) {
        target.door = place->door;
    } else {
        target.addresses = j->shared.table.hosts[m->host].addresses;
        target.addresses.port = (uint16_t)place->port;
        if (j->routes[m->host])
            address_list_narrow(&target.addresses, j->routes[m->host] - 1);
    }
    return dial_start(&target, done, owner, out);
}

static void start_dial(void *owner)
{
    peer *p = owner;
    purpose why = p->checking ? PURPOSE_CHECK : PURPOSE_CONTROL;
    if (dial_rank(p->job, p->job->process, p->process, why, on_dialled, p, &p->dial) != TUTTI_OK)
        try_again_later(p);
}

static peer *add_peer(job *j, int process)
{
    peer *p = malloc(sizeof *p);
    if (!p) {
        fail_memory();
        return NULL;
    }
    *p = (peer){.job = j, .process = process};
    LIST_INSERT_HEAD(&j->peers, p, entry);
    j->peer_of[process] = p;
    return p;
}

peer *peer_reach(job *j, int process)
{
    peer *p = j->peer_of[process];
    if (!p && (p = add_peer(j, process)))
        timer_set(&p->redial, clock_now_ns(), start_dial, p);
    return p;
}

void peer_drop(peer *p, bool gently)
{
    (gently ? link_finish : link_abort)(p->link);
    dial_cancel(p->dial);
    byte_queue_free(&p->waiting);
    timer_clear(&p->flush_reply);
    timer_clear(&p->redial);
    p->job->peer_of[p->process] = NULL;
    LIST_REMOVE(p, entry);
    free(p);
}

void peer_send(peer *p, overlay_frame kind, const void *data, size_t bytes)
{
    if (p->link)
        link_send(p->link, kind, data, bytes);
    else
        frame_append(&p->waiting, kind, data, bytes, NULL, 0);
}

static verdict judge(void *owner, const intent *wish)
{
    seat *s = owner;
    job *j = s->job;
    if (!is_rank(j, wish->from) || j->seat_of[wish->from])
        return VERDICT_UNKNOWN;
    int process = member_of(j, wish->from)->process;
    const peer *p = j->peer_of[process];
    if (wish->purpose == PURPOSE_CHECK || !process_lives(j, process) || (p && p->checking))
        return VERDICT_SHUNNED;
    if (wish->purpose == PURPOSE_DATA)
        return pairing_judge(s, wish->from);
    /* When both call at once, the lower process's call wins. */
    return p && (p->link || (p->dial && j->process < process)) ? VERDICT_LATER : VERDICT_GO;
}

static void enter(void *owner, const intent *wish, int fd)
{
    seat *s = owner;
    if (wish->purpose == PURPOSE_DATA) {
        pairing_enter(s, wish->from, fd);
        return;
    }
    int process = member_of(s->job, wish->from)->process;
    peer *p = s->job->peer_of[process] ? s->job->peer_of[process] : add_peer(s->job, process);
    if (!p) {
        descriptor_close(fd);
        report_linking(s->job, TUTTI_NO_MEMORY);
        return;
    }
    dial_cancel(p->dial);
    p->dial = NULL;
    establish(p, fd, false);
}

void peers_admit(job *j, const uint8_t *key)
{
    uint8_t seed[KEY_BYTES + sizeof j->identity];
    memcpy(seed, key, KEY_BYTES);
    memcpy(seed + KEY_BYTES, &j->identity, sizeof j->identity);
    derive("job key", seed, sizeof seed, j->key, sizeof j->key);
    seat *s;
    LIST_FOREACH (s, &j->seats, entry) {
        s->gate = (gate){.name = j->identity, .to = s->rank, .key = j->key, .owner = s, .judge = judge, .enter = enter};
        gate_open(&s->gate);
    }
}

tutti_status peers_link_ring(job *j)
{
    int distance = 0;
    for (int step = 1; step < j->size; step++) {
        int rank = (j->process + step) % j->size;
        if (member_of(j, rank)->process != rank)
            continue;
        distance++;
        if ((distance & (distance - 1)) == 0 && process_lives(j, rank) && !peer_reach(j, rank))
            return TUTTI_NO_MEMORY;
    }
    return TUTTI_OK;
}

bool peers_are_linked(const job *j)
{
    const peer *p;
    LIST_FOREACH (p, &j->peers, entry)
        if (!p->link)
            return false;
    return true;
}
