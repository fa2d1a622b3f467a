/* Leaving a job, by releasing it or by a normal exit. A rank first has its peers confirm its messages, so that nobody
 * sees that it left and still has one to come. */
#include "boot/state.h"

/* How long stopped or distant peers may hold up a leave, the call that releases a job, and the process's exit. */
#define CONFIRM_NS SECOND_NS
#define RELEASE_NS (50 * MILLISECOND_NS)
#define EXIT_NS (CONFIRM_NS + 500 * MILLISECOND_NS)

static PROCESS_STATE LIST_HEAD(, job) live_jobs;

void job_go_live(job *j)
{
    j->linking = NULL;
    LIST_INSERT_HEAD(&live_jobs, j, entry);
}

void job_close(job *j, bool with_goodbye)
{
    j->closed = true;
    if (with_goodbye)
        atomic_store(&j->shared.process_fates[j->process], FATE_LEFT);
    for (peer *p; (p = LIST_FIRST(&j->peers));) {
        if (with_goodbye)
            peer_send(p, FRAME_GOODBYE, NULL, 0);
        peer_drop(p, true);
    }
    seat *s;
    LIST_FOREACH (s, &j->seats, entry)
        gate_close(&s->gate);
    timer_clear(&j->mending);
    door_close(j->own_door);
    door_close(j->tcp_door);
    j->own_door = j->tcp_door = NULL;
}

static bool any_seat_is(const job *j, seat_state state)
{
    const seat *s;
    LIST_FOREACH (s, &j->seats, entry)
        if (s->state == state)
            return true;
    return false;
}

static bool is_in_use(const job *j)
{
    const seat *s;
    LIST_FOREACH (s, &j->seats, entry)
        if (!s->released || s->running_events)
            return true;
    return false;
}

static void mark_as_left(seat *s, bool others_stay)
{
    s->state = SEAT_LEFT;
    fate_rank_left(s->job, s->rank, FATE_LEFT);
    peer *p;
    LIST_FOREACH (p, &s->job->peers, entry)
        if (p->link && others_stay)
            peer_send(p, FRAME_LEFT, &(int32_t){s->rank}, sizeof(int32_t));
}

static void finish_leaving(void *owner)
{
    job *j = owner;
    if (seats_have_mail(j) && clock_now_ns() < j->leave_by_ns) {
        timer_set(&j->leaving, clock_now_ns() + MAIL_RECHECK_NS, finish_leaving, j);
        return;
    }
    bool others_stay = any_seat_is(j, SEAT_HELD);
    seat *s;
    LIST_FOREACH (s, &j->seats, entry)
        if (s->state == SEAT_LEAVING)
            mark_as_left(s, others_stay);
    if (!others_stay && !j->closed)
        job_close(j, true);
    if (!is_in_use(j)) {
        LIST_REMOVE(j, entry);
        job_free(j);
    }
    service_notify();
}

static bool awaits_flush(const job *j)
{
    const peer *p;
    LIST_FOREACH (p, &j->peers, entry)
        if (p->flushes_awaited)
            return true;
    return false;
}

void leave_review(job *j)
{
    /* A timer, so that the deliveries within this process come first. */
    if (timer_is_set(&j->leaving) && !awaits_flush(j))
        timer_set(&j->leaving, clock_now_ns(), finish_leaving, j);
}

static void begin_leaving(seat *s)
{
    if (s->state == SEAT_HELD)
        s->state = SEAT_LEAVING;
    pairings_cancel(s);
}

static void ask_for_flushes(job *j)
{
    peer *p;
    LIST_FOREACH (p, &j->peers, entry) {
        if (p->written_to)
            peer_send(p, FRAME_FLUSH, NULL, 0);
        p->flushes_awaited += p->written_to;
        p->written_to = false;
    }
    j->leave_by_ns = clock_now_ns() + CONFIRM_NS;
    timer_set(&j->leaving, j->leave_by_ns, finish_leaving, j);
    leave_review(j);
}

static bool all_have_left(void)
{
    const job *j;
    LIST_FOREACH (j, &live_jobs, entry)
        if (timer_is_set(&j->leaving))
            return false;
    return links_are_settled();
}

static void wait_for_leaves(int64_t duration_ns)
{
    int64_t until_ns = clock_now_ns() + duration_ns;
    while (!service_is_this_thread() && !all_have_left() && service_wait(until_ns))
        ;
}

void job_release(job *j, int rank)
{
    if (job_is_inherited(j))
        return;
    service_lock();
    seat *s = j->seat_of[rank];
    begin_leaving(s);
    seat_silence(s);
    s->released = true;
    ask_for_flushes(j);
    if (!any_seat_is(j, SEAT_HELD))
        wait_for_leaves(RELEASE_NS);
    service_unlock();
}

static seat *next_to_hear_of_exit(void)
{
    job *j;
    seat *s;
    LIST_FOREACH (j, &live_jobs, entry)
        LIST_FOREACH (s, &j->seats, entry)
            if (is_listening(s) && s->events && !s->heard_of_exit)
                return s;
    return NULL;
}

/* A destructor runs after the program's own exit handlers, which may still make calls. */
__attribute__((destructor(101))) static void leave_at_exit(void)
{
    service_lock();
    for (seat *s; (s = next_to_hear_of_exit());) {
        s->heard_of_exit = true;
        seat_run_exiting(s);
    }
    job *j;
    LIST_FOREACH (j, &live_jobs, entry) {
        seat *s;
        LIST_FOREACH (s, &j->seats, entry)
            begin_leaving(s);
        ask_for_flushes(j);
    }
    wait_for_leaves(EXIT_NS);
    service_unlock();
}
