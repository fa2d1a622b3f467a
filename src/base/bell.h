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
    _Atomic uint32_t armed;
} bell;

void bell_wake(bell *b);

/* Returns when the bell rings, when it is not armed, on a signal, or after `duration_ns`. */
void bell_sleep(bell *b, int64_t duration_ns);

static inline void bell_arm(bell *b)
{
    atomic_store(&b->armed, 1);
}

static inline void bell_ring(bell *b)
{
    atomic_signal_fence(memory_order_seq_cst);
    if (unlikely(atomic_load_explicit(&b->armed, memory_order_relaxed)))
        bell_wake(b);
}
