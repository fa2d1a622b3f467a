#include "base/wait.h"

#include "base/clock.h"

#include <sched.h>

/* A yield that finds nobody else to run takes a fraction of a microsecond. With a core of its own a rank stays up
 * for about a millisecond, since waking costs tens of microseconds; without one it must not burn a CPU quota. */
enum { YIELDS = 4000, CROWDED_YIELDS = 300 };

/* Among many ranks each yield takes long, and nobody looks into a delay before the yields are over. */
#define YIELDING_NS (10 * MILLISECOND_NS)

#define SHORTEST_SLEEP_NS (100 * MICROSECOND_NS)
#define LONGEST_SLEEP_NS (25 * MILLISECOND_NS)

/* A yield to a busy program gives away a whole time slice, whereas a sleeper that is woken runs at once. So after two
 * slow yields a thread goes straight to sleep for a while, and for longer each time that it happens again soon. */
#define SLOW_YIELD_NS MILLISECOND_NS
#define LONGEST_SHUN_NS (128 * MILLISECOND_NS)

static _Thread_local struct {
    int64_t until_ns;
    int64_t duration_ns;
} shun;

wait_stage waiter_yield(waiter *w)
{
    if (w->yields >= (w->crowded ? CROWDED_YIELDS : YIELDS) || w->yielding_ns >= YIELDING_NS)
        return WAIT_TIRED;
    int64_t before_ns = clock_now_ns();
    if (before_ns < shun.until_ns)
        return WAIT_TIRED;
    w->yields++;
    sched_yield();
    int64_t after_ns = clock_now_ns();
    w->yielding_ns += after_ns - before_ns;
    if (unlikely(after_ns - before_ns > SLOW_YIELD_NS)) {
        bool again = before_ns - shun.until_ns < SLOW_YIELD_NS;
        shun.duration_ns =
            again ? (int64_t)size_clamp(4 * (size_t)shun.duration_ns, SLOW_YIELD_NS, LONGEST_SHUN_NS) : 0;
        shun.until_ns = after_ns + shun.duration_ns;
    }
    return WAIT_YIELDED;
}

void waiter_sleep(waiter *w, bell *b, int64_t deadline_ns)
{
    int64_t now_ns = clock_now_ns();
    if (w->restless && now_ns >= shun.until_ns) {
        sched_yield();
        return;
    }
    if (w->armed != b || b->state != w->ticket) {
        w->armed = b;
        w->armed_ns = now_ns;
        w->ticket = bell_arm(b);
        return;
    }
    size_t longest_ns = w->restless ? SHORTEST_SLEEP_NS : LONGEST_SLEEP_NS;
    size_t duration_ns = size_clamp((size_t)(now_ns - w->armed_ns) / 8, SHORTEST_SLEEP_NS, longest_ns);
    if (deadline_ns > now_ns)
        bell_sleep(b, w->ticket, (int64_t)size_min(duration_ns, (size_t)(deadline_ns - now_ns)));
}
