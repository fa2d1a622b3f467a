/* The parts of a step, and the loop that every algorithm of a team runs. All inline: each algorithm is compiled once
 * for any call, and again for small calls of each kind, where most of its branches fall away. */
#pragma once

#include "base/copy.h"
#include "host/board.h"

/* ---- Setting up ---- */

/* Field by field, since the compiler leaves a struct in memory once it is written as a whole. */
static ALWAYS_INLINE void step_begin(team *t, motion *m, const call *c, call_kind kind, bool small)
{
    m->size = t->size;
    m->call = c;
    m->fold = c->fold;
    m->src = c->src;
    m->dst = c->dst;
    m->kind = kind;
    m->small = small;
    m->uneven = !small && c->sig.form == FORM_V;
    m->lifts = !small && c->fold && c->fold->private;
    /* Uneven counts are compared pair by pair, which tells more than their digest. */
    m->sig.words[0] = m->uneven ? 0 : c->sig.words[0];
    m->sig.words[1] = c->sig.words[1];
    m->sig.words[2] = c->sig.words[2];
    m->item_bytes = m->lifts ? c->fold->partial_bytes : c->sig.element_bytes;
    m->length = kind == CALL_BARRIER ? 0 : m->uneven ? call_longest_src(c, m->size) : c->count;
    m->position = m->heading_bytes = 0;
    m->tally.steps = m->tally.bytes_sent = m->tally.bytes_received = m->tally.folds = 0;
    m->stream = m->lends = m->in_tail = m->paired = m->personal = m->mid_round = false;
    m->phase = PHASE_GIVE;
    m->heard = 0;
}

/* This rank gives to `taker_count` others, and takes from `giver_count` ranks from `first_giver` on, perhaps
 * including itself. */
static ALWAYS_INLINE void step_cast(motion *m, int taker_count, int first_giver, int giver_count, bool includes_self)
{
    m->peer_count = giver_count - includes_self;
    m->includes_self = includes_self;
    m->taker_count = (size_t)taker_count;
    m->first_giver = first_giver;
    m->giver_count = giver_count;
}

/* Cuts the call into rounds, and chooses their place. */
static ALWAYS_INLINE void step_plan(team *t, motion *m, place roomy, bool personal)
{
    size_t pieces = personal ? size_max((size_t)m->size - 1, 1) : 1;
    m->personal = personal;
    m->paired = roomy == PLACE_CELLS && m->size == 2;
    m->chunk = m->length;
    m->piece_bytes = m->length * m->item_bytes;
    m->heading_bytes = m->uneven && personal && roomy == PLACE_OUTBOX ? sizeof(block) : 0;
    if (m->heading_bytes)
        m->piece_bytes = round_up(m->piece_bytes, sizeof(block)) + sizeof(block);
    m->place = PLACE_NOTE;
    m->in_tail = m->piece_bytes * pieces > NOTE_DATA_BYTES;
    if ((!m->uneven || roomy == PLACE_OUTBOX) &&
        m->piece_bytes * pieces <= (m->paired || roomy == PLACE_OUTBOX ? NOTE_TAIL_BYTES : NOTE_DATA_BYTES))
        return;
    if (m->small) {
        m->place = roomy;
        m->piece_bytes = round_up(m->piece_bytes, LINE_BYTES);
    } else {
        board_plan_rounds(t, roomy, pieces);
    }
}

static ALWAYS_INLINE block step_src_block(const motion *m, int peer)
{
    if (m->small)
        return (block){call_shapes[m->kind].src_blocks ? (size_t)peer * m->length : 0, m->length};
    return call_src_block(m->call, peer);
}

static ALWAYS_INLINE block step_dst_block(const motion *m, int peer)
{
    if (m->small)
        return (block){call_shapes[m->kind].dst_blocks ? (size_t)peer * m->length : 0, m->length};
    return call_dst_block(m->call, peer);
}

static ALWAYS_INLINE void step_copy(const motion *m, const void *src, size_t count, bool stream, void *dst,
                                    const void *next)
{
    if (m->small && count * m->item_bytes < 2 * KIB)
        copy_bytes(src, count * m->item_bytes, dst);
    else
        fold_copy(src, count * m->item_bytes, stream, dst, next);
}

/* For fold_copy() to fetch: the `count` elements from `offset` on, if they lie in a block that ends at `end`. */
static ALWAYS_INLINE const void *step_next(const motion *m, size_t offset, size_t count, size_t end)
{
    return m->stream && m->src && !m->lends && offset + count <= end ? m->src + offset * m->call->sig.element_bytes
                                                                     : NULL;
}

/* ---- Giving ---- */

/* Puts `count` elements of `src`, from element `offset` on, where `to` will look for them. */
static ALWAYS_INLINE tutti_status step_give(team *t, motion *m, int to, size_t offset, size_t count)
{
    m->tally.bytes_sent += count * m->item_bytes * (m->personal ? 1 : m->taker_count);
    if (m->lends || !count)
        return TUTTI_OK;
    char *piece = piece_of(t, m, t->rank, to);
    if (m->lifts) {
        const void *src = m->src + offset * m->fold->element_bytes;
        return fold_run(m->fold, &(fold_pass){.sources = &src, .source_count = 1, .count = count, .dst = piece});
    }
    if (m->place == PLACE_OUTBOX && !m->small)
        relay_copy(&t->relay, m->src + offset * m->item_bytes, count * m->item_bytes, t->outboxes,
                   (size_t)(piece - t->outboxes));
    else
        step_copy(m, m->src + offset * m->item_bytes, count, false, piece, NULL);
    return TUTTI_OK;
}

/* Gives this round's part of each peer's block, or of the one block that all get. */
static ALWAYS_INLINE tutti_status step_give_blocks(team *t, motion *m)
{
    if (!m->personal)
        return step_give(t, m, t->rank, m->position, round_count(m, step_src_block(m, t->rank).count));
    if (m->uneven)
        board_write_headings(t);
    for (int i = 0; i < m->size - 1; i++) {
        int peer = i + (i >= t->rank);
        block given = step_src_block(m, peer);
        TRY(step_give(t, m, peer, given.offset + m->position, round_count(m, given.count)));
    }
    return TUTTI_OK;
}

static ALWAYS_INLINE void step_post(team *t, const motion *m)
{
    note *n = note_of(t, m, t->rank);
    if (m->place == PLACE_OUTBOX)
        n->outbox_offset = (uint32_t)t->outbox_offset;
    n->sig.words[0] = m->uneven ? m->length : m->sig.words[0];
    n->sig.words[1] = m->sig.words[1];
    n->sig.words[2] = m->sig.words[2];
    if (!m->small && m->place != PLACE_NOTE) {
        n->range = t->lent_range;
        n->lent = m->lends ? t->lent + 1 : 0;
    }
    /* Publishes the note and its pieces; pairs with the acquire in step_listen(). */
    atomic_store_explicit(&n->step, (uint32_t)t->step, memory_order_release);
    bell_ring(t->facts.bell);
    t->has_given = true;
    /* Readers still hold the lines of coming notes from the last lap: take them back ahead of time. */
    if (m->place == PLACE_NOTE && m->in_tail && !m->paired)
        for (size_t at = 0; at < m->piece_bytes; at += LINE_BYTES)
            cpu_claim_line(&t->board->desks[t->rank].notes[(t->step + 2) % NOTE_DEPTH].tail[at]);
}

/* ---- Taking ---- */

/* Finds the `count` values that `from` gave this rank. */
static ALWAYS_INLINE tutti_status step_find(team *t, motion *m, int from, size_t count, const void **piece)
{
    m->tally.bytes_received += count * m->item_bytes;
    if (!m->small && m->place != PLACE_NOTE && note_of(t, m, from)->lent)
        return loan_borrow(t, from, piece);
    *piece = piece_of(t, m, from, t->rank);
    return TUTTI_OK;
}

/* Folds `count` values of ranks 0 and up into `dst` and `copy`. `own` stands for this rank's, if it is a giver. */
static ALWAYS_INLINE tutti_status step_fold(team *t, motion *m, const void *own, size_t count, void *dst, void *copy)
{
    t->sources[t->rank] = own;
    for (int i = 0; i < m->peer_count; i++) {
        int giver = peer_at(t, m, i);
        TRY(step_find(t, m, giver, count, &t->sources[giver]));
    }
    m->tally.folds += count * (size_t)(m->giver_count - 1);
    return fold_run(m->fold, &(fold_pass){.sources = t->sources,
                                          .is_partial = m->lifts ? t->is_peer : NULL,
                                          .source_count = m->giver_count,
                                          .ranks = m->giver_count,
                                          .count = count,
                                          .dst = dst,
                                          .copy = copy,
                                          .stream = m->stream});
}

/* ---- The loop ---- */

static ALWAYS_INLINE bool step_has_room(team *t, const motion *m)
{
    /* Once the notes run out, wait for half of them, so as not to pull the readers' counters away at every step. */
    if (unlikely(t->step > t->all_closed + NOTE_DEPTH) && !board_await_closed(t, t->step - NOTE_DEPTH / 2))
        return false;
    return m->place != PLACE_OUTBOX || (m->lends && !m->heading_bytes) ||
           outbox_reserve(t, m->piece_bytes * (m->personal ? m->taker_count : 1));
}

/* So that a short tail travels beside its note, and not after it. */
static ALWAYS_INLINE void step_fetch_tail(const motion *m, const note *n)
{
    if (m->place != PLACE_CELLS && m->in_tail && m->piece_bytes <= 4 * LINE_BYTES)
        for (size_t at = 0; at < m->piece_bytes; at += LINE_BYTES)
            __builtin_prefetch(n->tail + at);
}

static ALWAYS_INLINE progress step_listen(team *t, motion *m, waiter *w)
{
    uint32_t step = (uint32_t)t->step;
    for (; m->heard < m->peer_count; m->heard++) {
        int giver = peer_at(t, m, m->heard);
        const note *n = note_of(t, m, giver);
        /* Pairs with the release in step_post(). */
        while (step_fetch_tail(m, n), atomic_load_explicit(&n->step, memory_order_acquire) != step)
            if (!w || !waiter_spin(w))
                return PROGRESS_NONE;
        signature theirs = {.words = {m->uneven ? 0 : n->sig.words[0], n->sig.words[1], n->sig.words[2]}};
        if (unlikely(!signature_equal(&theirs, &m->sig)))
            return board_disagree(t, giver, m->small ? &m->call->sig : &t->motion.sig, n);
    }
    if (m->giver_count == m->size)
        t->all_closed = t->step - 1;
    return PROGRESS_DONE;
}

static ALWAYS_INLINE void step_close(team *t, motion *m)
{
    /* Frees what this rank has read; pairs with the acquire in board_await_closed(). */
    atomic_store_explicit(&t->board->desks[t->rank].closed, t->step, memory_order_release);
    bell_ring(t->facts.bell);
    m->tally.steps++;
    t->pair_swapped ^= m->paired;
    if (m->place == PLACE_CELLS && !m->mid_round) {
        bool next = t->other_swapped;
        t->other_swapped = !t->swapped;
        t->swapped = next;
        t->bank ^= 1;
    }
}

static ALWAYS_INLINE progress step_finish(team *t, const motion *m)
{
    if (m->lends && !board_await_closed(t, t->step))
        return PROGRESS_NONE;
    *t->counted = (tally){m->tally.steps, m->tally.bytes_sent, m->tally.bytes_received, m->tally.folds};
    return PROGRESS_DONE;
}

typedef tutti_status step_part(team *t, motion *m);

/* Advances by one step at most. `give` posts; `take` moves `position` on, or sets up a further step of the round. */
static ALWAYS_INLINE progress step_advance(team *t, motion *m, waiter *w, step_part *give, step_part *take)
{
    if (m->phase == PHASE_GIVE) {
        if (m->taker_count && unlikely(!step_has_room(t, m)))
            return PROGRESS_NONE;
        if (unlikely(give(t, m) != TUTTI_OK))
            return PROGRESS_FAILED;
        m->phase = PHASE_TAKE;
        m->heard = 0;
    }
    if (m->phase == PHASE_TAKE) {
        progress heard = step_listen(t, m, w);
        if (heard != PROGRESS_DONE)
            return heard;
        if (m->uneven && board_check_counts(t) != TUTTI_OK)
            return PROGRESS_FAILED;
        if (unlikely(take(t, m) != TUTTI_OK) || (!m->small && t->borrows && loan_return(t) != TUTTI_OK))
            return PROGRESS_FAILED;
        step_close(t, m);
        if (!m->small && (m->mid_round || m->position < m->length)) {
            t->step++;
            m->phase = PHASE_GIVE;
            return PROGRESS_MADE;
        }
        m->phase = PHASE_LINGER;
    }
    return step_finish(t, m);
}

typedef void step_planner(team *t, motion *m);

/* Starts a small call on a motion of its own, and hands that over to the team only if it does not finish. */
static ALWAYS_INLINE progress step_start_sized(team *t, const call *c, waiter *w, call_kind kind, int size,
                                               step_planner *plan, step_part *give, step_part *take)
{
    motion m;
    step_begin(t, &m, c, kind, true);
    m.size = size;
    plan(t, &m);
    progress made = step_advance(t, &m, w, give, take);
    if (likely(made == PROGRESS_DONE))
        return made;
    step_begin(t, &t->motion, c, kind, true);
    plan(t, &t->motion);
    t->motion.phase = m.phase;
    t->motion.heard = m.heard;
    t->motion.tally.bytes_sent = m.tally.bytes_sent;
    return made;
}

/* Between two ranks, where a call is at its shortest, the loops over peers fall away as well. */
static ALWAYS_INLINE progress step_start_small(team *t, const call *c, waiter *w, call_kind kind, step_planner *plan,
                                               step_part *give, step_part *take)
{
    if (t->size == 2)
        return step_start_sized(t, c, w, kind, 2, plan, give, take);
    return step_start_sized(t, c, w, kind, t->size, plan, give, take);
}
