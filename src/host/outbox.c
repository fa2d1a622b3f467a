/* A rank's outbox: a ring in four parts, of which each is reused once its readers have closed their steps. */
#include "host/board.h"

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
