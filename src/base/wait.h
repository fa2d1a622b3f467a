/* The one way to wait: spin while each rank has a core, then yield, then sleep on a bell.
 *
 *     while (!ready())
 *         if (waiter_pause(&w) == WAIT_TIRED)
 *             waiter_sleep(&w, b, NEVER_NS);
 */
#pragma once

#include "base/bell.h"
#include "base/cpu.h"

#include <stdbool.h>

typedef enum {
    WAIT_SPUN,
    WAIT_YIELDED,
    WAIT_TIRED, /* nothing was done: look for the reason of the delay, and sleep */
} wait_stage;

typedef struct {
    int spins;           /* that are left */
    int yields;          /* that were made */
    int64_t yielding_ns; /* that they took */
    bool crowded;
    bool restless; /* it yields where it would sleep, or beside a busy program naps */
    bool allowed;
    bell *armed;
    uint32_t ticket;
    int64_t armed_ns;
} waiter;

enum { WAIT_SPINS = 500, WAIT_CROWDED_SPINS = 200 };

static inline waiter waiter_start(bool crowded)
{
    return (waiter){.spins = crowded ? 0 : WAIT_SPINS, .crowded = crowded};
}

/* Call after progress, to be quick again. */
static inline void waiter_refresh(waiter *w)
{
    *w = waiter_start(w->crowded);
}

wait_stage waiter_yield(waiter *w);

/* The first stage alone. Returns false, having done nothing, once that is over. */
static inline bool waiter_spin(waiter *w)
{
    if (w->spins <= 0)
        return false;
    w->spins--;
    cpu_relax();
    return true;
}

static inline wait_stage waiter_pause(waiter *w)
{
    return waiter_spin(w) ? WAIT_SPUN : waiter_yield(w);
}

/* A crowded waiter may be allowed, once, to spin for about as long as a few context switches take. */
static inline bool waiter_wants_spins(const waiter *w)
{
    return w->crowded && !w->allowed;
}

static inline void waiter_allow_spins(waiter *w)
{
    w->spins = WAIT_CROWDED_SPINS;
    w->allowed = true;
}

/* Arms `b` and returns at once, so that the caller looks again; or, when it is still armed, sleeps. A sleep lasts an
 * eighth of the time since arming at most, which bounds the cost of news that comes with no ring. */
void waiter_sleep(waiter *w, bell *b, int64_t deadline_ns);
