/* A lock for the paths that small calls take. Opening it is a plain store: a mutex's locked instruction would first
 * wait for all stores before it, among them those to lines that another core is polling. */
#pragma once

#include "base/compiler.h"

#include <stdatomic.h>
#include <stdbool.h>

typedef struct {
    atomic_bool closed;
    atomic_int waiter_count;
} latch;

COLD void latch_await(latch *l);

static inline bool latch_seize(latch *l)
{
    /* Pairs with the release in latch_open(). */
    return !atomic_exchange_explicit(&l->closed, true, memory_order_acquire);
}

/* For a thread that polls, and would else never let a waiter in. */
static inline bool latch_try(latch *l)
{
    return !atomic_load_explicit(&l->waiter_count, memory_order_relaxed) && latch_seize(l);
}

static inline void latch_close(latch *l)
{
    if (unlikely(!latch_seize(l)))
        latch_await(l);
}

static inline void latch_open(latch *l)
{
    atomic_store_explicit(&l->closed, false, memory_order_release);
}
