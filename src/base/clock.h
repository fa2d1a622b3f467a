/* Monotonic time. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MICROSECOND_NS INT64_C(1000)
#define MILLISECOND_NS INT64_C(1000000)
#define SECOND_NS INT64_C(1000000000)
#define NEVER_NS INT64_MAX

static inline int64_t clock_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND_NS + now.tv_nsec;
}

/* The moment `ms` after `start_ns`. A negative duration, or one too long to count, never ends. */
static inline int64_t clock_after(int64_t start_ns, int64_t ms)
{
    return ms < 0 || ms >= (NEVER_NS - start_ns) / MILLISECOND_NS ? NEVER_NS : start_ns + ms * MILLISECOND_NS;
}
