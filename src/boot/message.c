/* Control messages between ranks: to one, or flooded to all. */
#include "base/log.h"
#include "boot/state.h"

void job_note_lost_mail(job *j)
{
    if (!atomic_exchange(&j->lost_mail, true))
        log_line("out of memory: a message between this process and its job is lost");
}

bool job_has_lost_mail(const job *j)
{
    return j->lost_mail;
}

static void send_to_process(job *j, envelope e, const void *data, size_t bytes)
{
    int process = member_of(j, e.to)->process;
    if (!process_lives(j, process)) {
        fate_process_gone(j, process, atomic_load(&j->shared.process_fates[process]));
        return;
    }
    peer *p = peer_reach(j, process);
    if (!p || !frame_append(&p->waiting, FRAME_MESSAGE, &e, sizeof e, data, bytes)) {
        job_note_lost_mail(j);
        return;
    }
    p->written_to = true;
    if (p->link) {
        link_send_queue(p->link, &p->waiting);
        byte_queue_free(&p->waiting);
    }
}

void job_send(job *j, int from, int to, const void *data, size_t bytes)
{
    service_lock();
    if (j->seat_of[to])
        seat_post_message(j->seat_of[to], from, data, bytes);
    else if (!j->closed)
        send_to_process(j, (envelope){from, to}, data, bytes);
    service_unlock();
}

void message_hear(peer *p, const frame *f)
{
    job *j = p->job;
    envelope e;
    if (frame_read(f, &e, sizeof e) && is_rank(j, e.from) && member_of(j, e.from)->process == p->process &&
        is_rank(j, e.to) && j->seat_of[e.to])
        seat_post_message(j->seat_of[e.to], e.from, (const char *)f->data + sizeof e, f->bytes - sizeof e);
}

/* Links keep their order, so a process's floods reach everyone in order. The last few are kept for links to come. */
static void pass_on(job *j, const peer *source, flood_head head, const void *data, size_t bytes)
{
    j->floods_seen[member_of(j, head.from)->process] = head.sequence;
    byte_queue *kept = &j->floods[j->flood_count++ % FLOODS_KEPT];
    byte_queue_free(kept);
    if (!frame_append(kept, FRAME_FLOOD, &head, sizeof head, data, bytes))
        job_note_lost_mail(j);
    peer *p;
    LIST_FOREACH (p, &j->peers, entry) {
        p->written_to |= !source;
        if (p->link && p != source)
            link_send_queue(p->link, kept);
    }
    seat *s;
    LIST_FOREACH (s, &j->seats, entry)
        seat_post_message(s, head.from, data, bytes);
}

void job_flood(job *j, int from, const void *data, size_t bytes)
{
    service_lock();
    pass_on(j, NULL, (flood_head){from, j->floods_seen[j->process] + 1}, data, bytes);
    service_unlock();
}

void flood_hear(peer *p, const frame *f)
{
    job *j = p->job;
    flood_head head;
    if (frame_read(f, &head, sizeof head) && is_rank(j, head.from) &&
        head.sequence > j->floods_seen[member_of(j, head.from)->process])
        pass_on(j, p, head, (const char *)f->data + sizeof head, f->bytes - sizeof head);
}

void floods_recount(peer *p)
{
    for (unsigned i = 0; i < FLOODS_KEPT; i++)
        link_send_queue(p->link, &p->job->floods[(p->job->flood_count + i) % FLOODS_KEPT]);
}
