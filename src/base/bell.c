#include "base/bell.h"

#include "base/clock.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

void bell_wake(bell *b)
{
    uint32_t state = atomic_fetch_or(&b->state, 0); /* also a fence */
    if (state & 1 && atomic_compare_exchange_strong(&b->state, &state, state + 1))
        syscall(SYS_futex, &b->state, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void bell_sleep(bell *b, uint32_t ticket, int64_t duration_ns)
{
    struct timespec duration = {duration_ns / SECOND_NS, duration_ns % SECOND_NS};
    syscall(SYS_futex, &b->state, FUTEX_WAIT, ticket, &duration, NULL, 0);
}
