#include "base/latch.h"

#include "base/clock.h"
#include "base/wait.h"

void latch_await(latch *l)
{
    /* Nobody rings it: the sleeps are short, and only for a holder that has lost its core. */
    bell silent = {0};
    waiter w = waiter_start(false);
    while (atomic_load_explicit(&l->closed, memory_order_relaxed) || !latch_try(l))
        if (waiter_pause(&w) == WAIT_TIRED)
            waiter_sleep(&w, &silent, NEVER_NS);
}
