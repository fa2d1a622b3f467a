/* Funnel: a gather in one step, however long its blocks are. In the `v` form only the root knows all counts, so the
 * givers could not agree on a number of rounds without waiting for it. Instead a block rides in its note, is lent, or
 * is poured through its giver's outbox while the root drains that.
 * Cost: one step; a copy in and a copy out, or one copy from a lender. */
#include "host/step.h"

static char *outbox_at(const team *t, int rank, size_t at)
{
    return t->outboxes + (size_t)rank * OUTBOX_BYTES + at % OUTBOX_BYTES;
}

/* A block that is longer than a part of the outbox begins with a part, so no piece that ends with its part wraps. */
static size_t within_part(size_t done, size_t end)
{
    return size_min(end, done - done % OUTBOX_PART_BYTES + OUTBOX_PART_BYTES) - done;
}

/* ---- A giver, whose `position` counts bytes ---- */

static bool has_room_to_pour(team *t, const note *n, size_t done)
{
    if (!done || done % OUTBOX_PART_BYTES)
        return true;
    if (done < OUTBOX_BYTES)
        return outbox_reserve(t, OUTBOX_PART_BYTES);
    /* Pairs with the release in drain(). */
    return atomic_load_explicit(&n->drained, memory_order_acquire) + OUTBOX_BYTES >= done + OUTBOX_PART_BYTES;
}

static void pour(team *t, motion *m, note *n, size_t start)
{
    size_t bytes = within_part(m->position, size_min(m->position + m->chunk * m->item_bytes, m->tally.bytes_sent));
    relay_copy(&t->relay, m->src + m->position, bytes, outbox_at(t, t->rank, 0), (start + m->position) % OUTBOX_BYTES);
    m->position += bytes;
    /* Publishes the piece; pairs with the acquire in drain(). */
    atomic_store_explicit(&n->poured, m->position, memory_order_release);
}

static progress advance_giver(team *t)
{
    motion *m = &t->motion;
    note *n = note_of(t, m, t->rank);
    size_t bytes = m->tally.bytes_sent;
    if (m->phase == PHASE_LINGER)
        return step_finish(t, m);
    if (m->phase == PHASE_TAKE) {
        if (!has_room_to_pour(t, n, m->position))
            return PROGRESS_NONE;
        pour(t, m, n, n->outbox_offset);
        bell_ring(t->facts.bell);
    } else {
        if (!step_has_room(t, m))
            return PROGRESS_NONE;
        if (m->place == PLACE_NOTE)
            step_copy(m, m->src, m->length, false, piece_of(t, m, t->rank, t->rank), NULL);
        else if (!m->lends)
            pour(t, m, n, t->outbox_offset);
        if (bytes > OUTBOX_BYTES)
            atomic_store_explicit(&n->drained, 0, memory_order_relaxed);
        step_post(t, m);
        m->phase = PHASE_TAKE;
    }
    if (m->position && m->position < bytes)
        return PROGRESS_MADE;
    step_close(t, m);
    m->phase = PHASE_LINGER;
    return step_finish(t, m);
}

/* ---- The root ---- */

/* Copies what has come of one rank's block, which may be its own. */
static tutti_status drain(team *t, motion *m, int from, block target)
{
    note *n = note_of(t, m, from);
    size_t bytes = target.count * m->item_bytes;
    size_t done = t->drained_bytes[from];
    size_t end = bytes;
    const char *src;
    if (from == t->rank) {
        src = m->src + done;
    } else if (bytes <= NOTE_TAIL_BYTES) {
        src = bytes <= NOTE_DATA_BYTES ? n->data : n->tail;
    } else if (n->lent) {
        TRY(loan_borrow(t, from, (const void **)&src));
        src += done;
    } else {
        /* Pairs with the release in pour(). */
        end = atomic_load_explicit(&n->poured, memory_order_acquire);
        src = outbox_at(t, from, n->outbox_offset + done);
    }
    size_t taken = within_part(done, end);
    fold_copy(src, taken, m->stream, m->dst + target.offset * m->item_bytes + done, NULL);
    t->drained_bytes[from] = done += taken;
    if (from == t->rank)
        return TUTTI_OK;
    m->tally.bytes_received += taken;
    if (bytes > OUTBOX_BYTES && taken && done % OUTBOX_PART_BYTES == 0) {
        /* Frees the part; pairs with the acquire in has_room_to_pour(). */
        atomic_store_explicit(&n->drained, done, memory_order_release);
        bell_ring(t->facts.bell);
    }
    return t->borrows ? loan_return(t) : TUTTI_OK;
}

static bool is_drained(const team *t, int from, block target)
{
    return t->drained_bytes[from] == target.count * t->motion.item_bytes;
}

/* Takes a turn at each block. `heard` ends up at a giver that there is more to come from. */
static progress advance_draining(team *t)
{
    motion *m = &t->motion;
    size_t before = m->tally.bytes_received + t->drained_bytes[t->rank];
    bool done = true;
    for (int from = 0; from < t->size; from++) {
        block target = call_dst_block(m->call, from);
        if (!is_drained(t, from, target) && drain(t, m, from, target) != TUTTI_OK)
            return PROGRESS_FAILED;
        if (done && !is_drained(t, from, target)) {
            done = false;
            m->heard = from - (from > t->rank);
        }
    }
    if (!done)
        return m->tally.bytes_received + t->drained_bytes[t->rank] > before ? PROGRESS_MADE : PROGRESS_NONE;
    step_close(t, m);
    return step_finish(t, m);
}

static progress advance_listening(team *t)
{
    motion *m = &t->motion;
    progress heard = step_listen(t, m, NULL);
    if (heard != PROGRESS_DONE)
        return heard;
    if (m->uneven && board_check_counts(t) != TUTTI_OK)
        return PROGRESS_FAILED;
    t->advance = advance_draining;
    return advance_draining(t);
}

static progress start_root(team *t, motion *m)
{
    block own = call_dst_block(m->call, t->rank);
    step_cast(m, 0, 0, t->size, true);
    /* The others' blocks may lie anywhere, but are likely to be as long as its own. */
    m->place = PLACE_OUTBOX;
    m->piece_bytes = own.count * m->item_bytes;
    m->in_tail = m->piece_bytes > NOTE_DATA_BYTES;
    m->phase = PHASE_TAKE;
    m->stream = own.count * m->item_bytes * (size_t)t->size >= t->stream_bytes;
    memset(t->drained_bytes, 0, (size_t)t->size * sizeof *t->drained_bytes);
    /* Its own block comes first, while the notes travel. */
    if (m->call->in_place)
        t->drained_bytes[t->rank] = own.count * m->item_bytes;
    else if (own.count)
        drain(t, m, t->rank, own);
    t->advance = advance_listening;
    return advance_listening(t);
}

progress funnel_start(team *t, const call *c)
{
    motion *m = &t->motion;
    step_begin(t, m, c, CALL_GATHER, false);
    t->taken_offset = 0;
    if (t->rank == c->sig.root)
        return start_root(t, m);
    step_cast(m, 1, 0, 0, false);
    step_plan(t, m, PLACE_OUTBOX, false);
    m->tally.bytes_sent = m->length * m->item_bytes;
    m->piece_bytes = size_min(round_up(m->tally.bytes_sent, LINE_BYTES), OUTBOX_PART_BYTES);
    loan_offer(t);
    t->advance = advance_giver;
    return advance_giver(t);
}

team_columns funnel_position(const team *t)
{
    const motion *m = &t->motion;
    if (t->rank != m->sig.root)
        return (team_columns){.read = m->position / m->item_bytes};
    size_t least = SIZE_MAX;
    for (int from = 0; from < t->size; from++)
        if (!is_drained(t, from, call_dst_block(m->call, from)))
            least = size_min(least, t->drained_bytes[from]);
    return (team_columns){t->drained_bytes[t->rank] / m->item_bytes, least / m->item_bytes};
}
