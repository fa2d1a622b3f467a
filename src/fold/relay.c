#include "fold/relay.h"

#include "base/clock.h"
#include "base/compiler.h"
#include "fold/fold.h"

/* Shorter pieces are not worth the fence after streaming. */
#define STREAMED_BYTES (4 * KIB)

/* Each stretch of the ring begins with two windows, in which ordinary and streaming stores are timed. The first is
 * never streamed, because an ordinary store after a streamed one costs double. */
#define STRETCH_BYTES (512 * KIB)
#define WINDOW_BYTES (16 * KIB)

/* Streaming must win clearly, as it slows the reader. */
enum { CLEAR_WIN = 3, TRIAL_PERIOD = 64 };

/* The source is read first, so that the time is the stores' alone. */
static void copy_timed(relay *r, const char *src, size_t bytes, bool stream, char *dst)
{
    for (size_t at = 0; at < bytes; at += LINE_BYTES)
        (void)*(const volatile char *)&src[at];
    int64_t start_ns = clock_now_ns();
    fold_copy(src, bytes, stream, dst, NULL);
    float measured = (float)(clock_now_ns() - start_ns) / (float)bytes;
    /* A page fault or a preemption only ever adds time: believe good news at once, and bad news slowly. */
    float *cost = &r->ns_per_byte[stream];
    *cost = *cost > 0 && measured > 1.5F * *cost ? 1.5F * *cost : measured;
}

/* Often at first, while the ring's pages are new. */
static bool trial_is_due(relay *r)
{
    unsigned count = ++r->trial_count;
    return count % TRIAL_PERIOD == 0 || !(count & (count - 1));
}

void relay_copy(relay *r, const void *src, size_t bytes, char *ring, size_t offset)
{
    const float *cost = r->ns_per_byte;
    bool streams = cost[true] > 0 && cost[false] > CLEAR_WIN * cost[true];
    for (size_t done = 0, part; done < bytes; done += part) {
        size_t at = (offset + done) % STRETCH_BYTES;
        size_t window = at / WINDOW_BYTES;
        part = size_min(bytes - done, (window < 2 ? (window + 1) * WINDOW_BYTES : STRETCH_BYTES) - at);
        bool is_long = part >= STREAMED_BYTES;
        if (is_long && (window == 0 || (window == 1 && (streams || trial_is_due(r)))))
            copy_timed(r, (const char *)src + done, part, window == 1, ring + offset + done);
        else
            fold_copy((const char *)src + done, part, is_long && streams, ring + offset + done, NULL);
    }
}
