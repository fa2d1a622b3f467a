/* A word, possibly in shared memory, on which threads sleep until someone has news for them.
 *
 * A sleeper arms the bell, looks for news once more, and sleeps. A ringer publishes its news and then looks at the
 * bell with no fence between, which keeps a ring that nobody waits for down to one load. So a ring can be missed
 * while the news still sits in the ringer's store buffer: every sleep is bounded, and the first one is short. */
#pragma once

#include "base/compiler.h"

#include <stdatomic.h>
#include <stdint.h>

typedef struct {
    _Atomic uint32_t state; /* odd while armed; a ring counts it up, so arming again cannot hide one */
} bell;

void bell_wake(bell *b);

/* Returns once the bell has rung since bell_arm() gave `ticket`, on a signal, or after `duration_ns`. */
void bell_sleep(bell *b, uint32_t ticket, int64_t duration_ns);

static inline uint32_t bell_arm(bell *b)
{
    return atomic_fetch_or(&b->state, 1) | 1;
}

static inline void bell_ring(bell *b)
{
    atomic_signal_fence(memory_order_seq_cst);
    if (unlikely(atomic_load_explicit(&b->state, memory_order_relaxed) & 1))
        bell_wake(b);
}
