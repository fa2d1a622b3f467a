/* A rank's outbox: a ring in four parts, of which each is reused once its readers have closed their steps.
 *
 * Its lines lie in the readers' caches from the last lap. Where those are the writer's cache too,
 * ordinary stores are twice as fast as streaming ones; where they are not, taking each line back costs more than going
 * through memory, and it is the other way round. A virtual machine's cores move between the two, whatever its topology
 * says, so the writer times both now and then. Readers need not know which it chose. */
#include "base/clock.h"
#include "host/board.h"

/* Shorter pieces are not worth the fence after streaming. */
#define STREAMED_BYTES (4 * KIB)

/* One piece in so many is timed, and one of so many of those goes the other way. Odd, to fall on all parts of a call.
 */
enum { TIMED_PERIOD = 5, TRIAL_PERIOD = 21 };

void outbox_fill(team *t, const void *src, size_t bytes, void *piece)
{
    /* Streaming must win clearly: it slows the readers, and an ordinary store after a streamed one costs double. */
    float *cost = t->outbox_ns_per_byte;
    bool stream = bytes >= STREAMED_BYTES && cost[false] > 3 * cost[true];
    if (bytes < STREAMED_BYTES || ++t->outbox_fill_count % TIMED_PERIOD) {
        fold_copy(src, bytes, stream, piece, NULL);
        return;
    }
    if (t->outbox_fill_count % (TIMED_PERIOD * TRIAL_PERIOD) == 0 || cost[!stream] == 0)
        stream = !stream;
    int64_t start_ns = clock_now_ns();
    fold_copy(src, bytes, stream, piece, NULL);
    float measured = (float)(clock_now_ns() - start_ns) / (float)bytes;
    /* A page fault or a preemption only ever adds time: believe good news at once, and bad news slowly. */
    cost[stream] = cost[stream] > 0 && measured > 1.5F * cost[stream] ? 1.5F * cost[stream] : measured;
}

/* A one-way transfer goes in several pieces, so that reading overlaps writing; fewer where ranks take turns. */
size_t outbox_piece_bytes(const team *t, size_t bytes, size_t pieces)
{
    size_t room = OUTBOX_PART_BYTES / pieces / LINE_BYTES * LINE_BYTES;
    return size_min(room, t->facts.crowded ? size_max(bytes / 4, 32 * KIB) : size_clamp(bytes / 8, 4 * KIB, 64 * KIB));
}

bool outbox_reserve(team *t, size_t bytes)
{
    if (t->outbox_used + bytes > OUTBOX_PART_BYTES) {
        int next = (t->outbox_part + 1) % OUTBOX_PARTS;
        if (!board_await_closed(t, t->outbox_steps[next]))
            return false;
        t->outbox_part = next;
        t->outbox_used = 0;
    }
    t->outbox_offset = (size_t)t->outbox_part * OUTBOX_PART_BYTES + t->outbox_used;
    t->outbox_used += bytes;
    t->outbox_steps[t->outbox_part] = t->step;
    return true;
}
