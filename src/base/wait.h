/* The one way to wait: spin while each rank has a core, then yield, then sleep on a bell.
 *
 *     while (!ready())
 *         if (waiter_pause(&w) == WAIT_TIRED)
 *             waiter_sleep(&w, b, NEVER_NS);
 */
#pragma once

#include "base/bell.h"

#include <stdbool.h>

typedef enum {
    WAIT_SPUN,
    WAIT_YIELDED,
    WAIT_TIRED, /* nothing was done: look for the reason of the delay, and sleep */
} wait_stage;

typedef struct {
    uint32_t pauses;
    bool crowded;
    bell *armed;
    uint32_t ticket;
    int64_t armed_ns;
} waiter;

enum { WAIT_SPINS = 500 };

static inline waiter waiter_start(bool crowded)
{
    return (waiter){.crowded = crowded};
}

/* Call after progress, to be quick again. */
static inline void waiter_refresh(waiter *w)
{
    w->pauses = 0;
    w->armed = NULL;
}

static inline void cpu_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    __asm__ volatile("isb");
#endif
}

wait_stage waiter_yield(waiter *w);

static inline wait_stage waiter_pause(waiter *w)
{
    if (w->crowded || w->pauses >= WAIT_SPINS)
        return waiter_yield(w);
    w->pauses++;
    cpu_relax();
    return WAIT_SPUN;
}

/* Arms `b` and returns at once, so that the caller looks again; or, when it is still armed, sleeps. A sleep lasts an
 * eighth of the time since arming at most, which bounds the cost of news that comes with no ring. */
void waiter_sleep(waiter *w, bell *b, int64_t deadline_ns);
