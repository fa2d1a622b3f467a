#include "base/bell.h"

#include "base/clock.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

void bell_wake(bell *b)
{
    if (atomic_exchange(&b->armed, 0))
        syscall(SYS_futex, &b->armed, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void bell_sleep(bell *b, int64_t duration_ns)
{
    struct timespec duration = {duration_ns / SECOND_NS, duration_ns % SECOND_NS};
    syscall(SYS_futex, &b->armed, FUTEX_WAIT, 1, &duration, NULL, 0);
}
