#include "base/latch.h"

#include "base/clock.h"
#include "base/wait.h"

/* Nobody wakes a waiter, which sleeps only for a holder that is slow or has lost its core. */
#define NAP_NS (50 * MICROSECOND_NS)

void latch_await(latch *l)
{
    waiter w = waiter_start(false);
    l->waiter_count++;
    while (atomic_load_explicit(&l->closed, memory_order_relaxed) || !latch_seize(l))
        if (waiter_pause(&w) == WAIT_TIRED)
            bell_sleep(&(bell){0}, 0, NAP_NS);
    l->waiter_count--;
}
