#include "comm/lane.h"

#include "base/clock.h"
#include "comm/request.h"

/* A look passes over all tasks, so a caller that tests each of many requests must not get one every time. */
#define ASKED_WATCH_PERIOD_NS MILLISECOND_NS
#define WATCH_PERIOD_NS (10 * MILLISECOND_NS)
enum { PASSES_PER_CLOCK = 32 };

static task_list *list_of(task *t)
{
    return t->kind->is_message ? &t->comm->lane.messages : &t->comm->lane.ordered;
}

/* Moves a task that has ended to `ended`. Returns whether anything happened. */
static bool retire(task *t, progress made, task_list *ended)
{
    if (made < PROGRESS_DONE)
        return made == PROGRESS_MADE;
    lane *l = &t->comm->lane;
    task_list *list = list_of(t);
    request_record(t, made == PROGRESS_DONE);
    TAILQ_REMOVE(list, t, link);
    TAILQ_INSERT_TAIL(ended, t, link);
    /* Only the lock's holder writes the counts. Pairs with the acquire in lane_is_clear_for(). */
    if (!t->kind->is_message)
        atomic_store_explicit(&l->ordered_count, l->ordered_count - 1, memory_order_release);
    atomic_store_explicit(&l->task_count, l->task_count - 1, memory_order_relaxed);
    return true;
}

/* Callbacks run with no lock held, so that they can start requests. */
static void unlock_and_announce(lane *l, task_list *ended)
{
    bell *sleeper = l->sleeper;
    latch_open(&l->lock);
    for (task *t = TAILQ_FIRST(ended), *next; t; t = next) {
        next = TAILQ_NEXT(t, link);
        request_announce(t);
    }
    if (sleeper && !TAILQ_EMPTY(ended))
        bell_ring(sleeper);
}

static progress step(task *t)
{
    if (t->started)
        return task_advance(t);
    t->started = true;
    return task_start(t);
}

void lane_add(task *t)
{
    lane *l = &t->comm->lane;
    task_list *list = list_of(t);
    task_list ended = TAILQ_HEAD_INITIALIZER(ended);
    /* One that need not wait its turn often finishes at once, and then nobody else has to know of it. */
    t->started = false;
    progress made = lane_is_clear_for(t) ? step(t) : PROGRESS_NONE;
    if (made >= PROGRESS_DONE) {
        request_record(t, made == PROGRESS_DONE);
        request_announce(t);
        return;
    }
    latch_close(&l->lock);
    TAILQ_INSERT_TAIL(list, t, link);
    if (!t->kind->is_message)
        atomic_store_explicit(&l->ordered_count, l->ordered_count + 1, memory_order_relaxed);
    atomic_store_explicit(&l->task_count, l->task_count + 1, memory_order_relaxed);
    if (!t->started && (t->kind->is_message || t == TAILQ_FIRST(list)))
        retire(t, step(t), &ended);
    unlock_and_announce(l, &ended);
}

/* The first task's stall holds up the others, so the shortest of their timeouts counts. */
static int64_t shortest_timeout_ms(const lane *l)
{
    size_t shortest = (size_t)TUTTI_FOREVER;
    for (const task *t = TAILQ_FIRST(&l->ordered); t; t = TAILQ_NEXT(t, link))
        shortest = size_min(shortest, (size_t)t->timeout_ms);
    return (int64_t)shortest;
}

/* A driver asks for a look only once it is tired, which it never is while other calls keep moving. */
static bool watch_is_due(lane *l, bool asked)
{
    if (!asked && ++l->passes % PASSES_PER_CLOCK)
        return false;
    int64_t now_ns = clock_now_ns();
    if (now_ns - l->watched_ns < (asked ? ASKED_WATCH_PERIOD_NS : WATCH_PERIOD_NS))
        return false;
    l->watched_ns = now_ns;
    return true;
}

bool lane_advance(tutti_comm *comm, bool watch)
{
    lane *l = &comm->lane;
    if (!atomic_load_explicit(&l->task_count, memory_order_relaxed) || !latch_try(&l->lock))
        return false;
    task_list ended = TAILQ_HEAD_INITIALIZER(ended);
    watch = watch_is_due(l, watch);
    bool moved = !TAILQ_EMPTY(&l->messages) && post_progress(comm_post(comm));
    for (task *t = TAILQ_FIRST(&l->messages), *next; t; t = next) {
        next = TAILQ_NEXT(t, link);
        progress made = step(t);
        moved |= retire(t, made == PROGRESS_NONE && watch ? task_watch(t, t->timeout_ms) : made, &ended);
    }
    for (task *t; (t = TAILQ_FIRST(&l->ordered));) {
        progress made = step(t);
        if (made == PROGRESS_NONE && watch)
            made = task_watch(t, shortest_timeout_ms(l));
        moved |= retire(t, made, &ended);
        if (made < PROGRESS_DONE)
            break;
    }
    unlock_and_announce(l, &ended);
    return moved;
}

bell *lane_bell(tutti_comm *comm)
{
    lane *l = &comm->lane;
    if (!latch_try(&l->lock))
        return NULL;
    task *t = TAILQ_EMPTY(&l->ordered) ? TAILQ_FIRST(&l->messages) : TAILQ_FIRST(&l->ordered);
    bell *b = t && t->started ? t->kind->bell(t) : NULL;
    l->sleeper = b;
    latch_open(&l->lock);
    return b;
}
