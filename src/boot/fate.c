/* Who is gone. A host shares its fates in the arena, so a leave costs it nothing. A death or a loss is also flooded,
 * which wakes every process. */
#include "boot/state.h"

/* Ranks tend to leave together, and then nobody needs a new link. */
#define MEND_AFTER_LEAVE_NS (50 * MILLISECOND_NS)

fate job_fate(const job *j, int rank)
{
    /* Pairs with the exchange in settle(). */
    return (fate)(atomic_load_explicit(&j->shared.rank_fates[rank], memory_order_acquire) & FATE_MASK);
}

/* Returns the fate that stands. */
static unsigned settle(_Atomic uint8_t *slot, unsigned how)
{
    uint8_t known = atomic_load(slot);
    while (known == FATE_ALIVE || ((known & FATE_GUESSED) && (how == FATE_DEAD || how == FATE_LEFT)))
        if (atomic_compare_exchange_weak(slot, &known, (uint8_t)how))
            return how;
    return known;
}

void fate_rank_left(job *j, int rank, unsigned how)
{
    settle(&j->shared.rank_fates[rank], how);
    seats_post_fate_news(j);
}

static void mend_ring(void *owner)
{
    job *j = owner;
    for (int step = 1; step < j->size; step++) {
        int rank = (j->process + step) % j->size;
        if (member_of(j, rank)->process != rank || !process_lives(j, rank))
            continue;
        if (!peer_reach(j, rank))
            timer_set(&j->mending, clock_now_ns() + SECOND_NS, mend_ring, j);
        return;
    }
}

static bool takes_whole_host(const job *j, int process, unsigned how)
{
    return how == FATE_LOST && !is_on_this_host(j, process);
}

/* Returns whether the news is new to this process. */
static bool note(job *j, int process, unsigned how)
{
    uint8_t *noted = &j->noted[takes_whole_host(j, process, how) ? member_of(j, process)->host : process];
    uint8_t bit = (uint8_t)(1U << (takes_whole_host(j, process, how) ? FATE_ALIVE : how & FATE_MASK));
    bool is_new = !(*noted & bit);
    *noted |= bit;
    return is_new;
}

static void mark(job *j, int process, unsigned how)
{
    bool whole_host = takes_whole_host(j, process, how);
    for (int rank = 0; rank < j->size; rank++) {
        const job_member *m = member_of(j, rank);
        if (whole_host ? m->host != member_of(j, process)->host : m->process != process)
            continue;
        settle(&j->shared.rank_fates[rank], how);
        settle(&j->shared.process_fates[rank], how);
        /* A peer that may still run must not take the link's end for this process's death. */
        if (j->peer_of[rank])
            peer_drop(j->peer_of[rank], how == FATE_LEFT);
    }
}

static bool is_flooded(const job *j, int process, unsigned how)
{
    return how == FATE_DEAD || takes_whole_host(j, process, how);
}

void fate_process_gone(job *j, int process, unsigned how)
{
    if (!takes_whole_host(j, process, how))
        how = settle(&j->shared.process_fates[process], how);
    bool is_new = note(j, process, how);
    if (!is_new && !j->peer_of[process])
        return;
    mark(j, process, how);
    if (is_new && is_flooded(j, process, how)) {
        peer *p;
        LIST_FOREACH (p, &j->peers, entry)
            if (p->link)
                peer_send(p, FRAME_GONE, &(obituary){process, how}, sizeof(obituary));
    }
    seats_post_fate_news(j);
    if (how != FATE_LEFT || !timer_is_set(&j->mending))
        timer_set(&j->mending, clock_now_ns() + (how == FATE_LEFT ? MEND_AFTER_LEAVE_NS : 0), mend_ring, j);
    leave_review(j);
}

void fates_recount(peer *p)
{
    job *j = p->job;
    for (int32_t rank = 0; rank < j->size; rank++) {
        unsigned how = atomic_load(&j->shared.process_fates[rank]);
        if (member_of(j, rank)->process == rank && is_flooded(j, rank, how))
            peer_send(p, FRAME_GONE, &(obituary){rank, how}, sizeof(obituary));
        if (j->seat_of[rank] && j->seat_of[rank]->state == SEAT_LEFT)
            peer_send(p, FRAME_LEFT, &rank, sizeof rank);
    }
}
