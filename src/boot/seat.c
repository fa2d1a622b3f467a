/* Hands events to a rank's handlers, on the service thread and without the lock. */
#include "boot/state.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    bool is_connection; /* then the data is a failure if there is no socket */
    int other;
    int fd;
    size_t bytes;
} mail_head;

typedef struct mail {
    STAILQ_ENTRY(mail) entry;
    mail_head head;
    alignas(max_align_t) char data[];
} mail;

/* The rank whose event this thread is in, which it must not wait for. */
static _Thread_local const seat *entered;

static void enter(seat *s)
{
    s->running_events++;
    entered = s;
    service_unlock();
}

static void come_back(seat *s)
{
    service_lock();
    entered = NULL;
    s->running_events--;
    service_notify();
}

static void hand_over(const seat *s, const mail *m)
{
    if (!m->head.is_connection) {
        s->events->message(s->context, m->head.other, m->data, m->head.bytes);
        return;
    }
    if (m->head.fd < 0)
        failure_raise((const failure *)m->data);
    s->events->connected(s->context, m->head.other, m->head.fd);
}

static void deliver(void *owner)
{
    seat *s = owner;
    for (mail *m; (m = STAILQ_FIRST(&s->mail));) {
        STAILQ_REMOVE_HEAD(&s->mail, entry);
        enter(s);
        hand_over(s, m);
        free(m);
        come_back(s);
    }
    if (s->fate_news) {
        s->fate_news = false;
        enter(s);
        s->events->fate_changed(s->context);
        come_back(s);
    }
}

static void schedule_delivery(seat *s)
{
    if (s->events && !timer_is_set(&s->delivery))
        timer_set(&s->delivery, clock_now_ns(), deliver, s);
}

static void post(seat *s, mail_head head, const void *data)
{
    mail *m = is_listening(s) ? malloc(sizeof *m + head.bytes) : NULL;
    if (!m) {
        if (is_listening(s))
            job_note_lost_mail(s->job);
        descriptor_close(head.fd);
        return;
    }
    m->head = head;
    if (head.bytes)
        memcpy(m->data, data, head.bytes);
    STAILQ_INSERT_TAIL(&s->mail, m, entry);
    schedule_delivery(s);
}

void seat_post_message(seat *s, int from, const void *data, size_t bytes)
{
    post(s, (mail_head){.other = from, .fd = -1, .bytes = bytes}, data);
}

void seat_post_connection(seat *s, int other, int fd)
{
    post(s, (mail_head){.is_connection = true, .other = other, .fd = fd, .bytes = fd < 0 ? sizeof(failure) : 0},
         failure_last());
}

void seats_post_fate_news(job *j)
{
    seat *s;
    LIST_FOREACH (s, &j->seats, entry) {
        s->fate_news = is_listening(s);
        if (s->fate_news)
            schedule_delivery(s);
    }
}

bool seats_have_mail(const job *j)
{
    const seat *s;
    LIST_FOREACH (s, &j->seats, entry)
        if (!STAILQ_EMPTY(&s->mail))
            return true;
    return false;
}

void seat_run_exiting(seat *s)
{
    enter(s);
    s->events->exiting(s->context);
    come_back(s);
}

void seat_silence(seat *s)
{
    s->silenced = true;
    for (mail *m; (m = STAILQ_FIRST(&s->mail));) {
        STAILQ_REMOVE_HEAD(&s->mail, entry);
        descriptor_close(m->head.fd);
        free(m);
    }
    s->fate_news = false;
    timer_clear(&s->delivery);
    while (s->running_events > (entered == s))
        service_wait(NEVER_NS);
}

void job_attach(job *j, int rank, const job_events *events, void *context)
{
    service_lock();
    seat *s = j->seat_of[rank];
    s->events = events;
    s->context = context;
    if (s->fate_news || !STAILQ_EMPTY(&s->mail))
        schedule_delivery(s);
    service_unlock();
}

void job_detach(job *j, int rank)
{
    if (job_is_inherited(j))
        return;
    service_lock();
    seat_silence(j->seat_of[rank]);
    service_unlock();
}
