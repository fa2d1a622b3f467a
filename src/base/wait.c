#include "base/wait.h"

#include "base/clock.h"

#include <sched.h>

/* A yield that finds nobody else to run takes a fraction of a microsecond. With a core of its own a rank stays up
 * for about a millisecond, since waking costs tens of microseconds; without one it must not burn a CPU quota. */
enum { YIELDS = 4000, CROWDED_YIELDS = 300 };

/* Beside busy programs each yield takes a time slice, and nobody looks into a delay before the yields are over. */
#define YIELDING_NS (10 * MILLISECOND_NS)
enum { YIELDS_PER_CLOCK = 4 };

#define SHORTEST_SLEEP_NS (100 * MICROSECOND_NS)
#define LONGEST_SLEEP_NS (25 * MILLISECOND_NS)

wait_stage waiter_yield(waiter *w)
{
    if (w->yields >= (w->crowded ? CROWDED_YIELDS : YIELDS))
        return WAIT_TIRED;
    sched_yield();
    if (++w->yields == YIELDS_PER_CLOCK)
        w->yielding_ns = clock_now_ns();
    else if (w->yields % YIELDS_PER_CLOCK == 0 && clock_now_ns() - w->yielding_ns > YIELDING_NS)
        w->yields = YIELDS;
    return WAIT_YIELDED;
}

void waiter_sleep(waiter *w, bell *b, int64_t deadline_ns)
{
    int64_t now_ns = clock_now_ns();
    if (w->armed != b || b->state != w->ticket) {
        w->armed = b;
        w->armed_ns = now_ns;
        w->ticket = bell_arm(b);
        return;
    }
    size_t duration_ns = size_clamp((size_t)(now_ns - w->armed_ns) / 8, SHORTEST_SLEEP_NS, LONGEST_SLEEP_NS);
    if (deadline_ns > now_ns)
        bell_sleep(b, w->ticket, (int64_t)size_min(duration_ns, (size_t)(deadline_ns - now_ns)));
}
