/* The parts of a step, and the loop that every algorithm of a team runs. All inline: an 8-byte call passes here. */
#pragma once

#include "base/copy.h"
#include "host/board.h"

/* ---- Setting up ---- */

/* This rank gives to `taker_count` others, and takes from `giver_count` ranks from `first_giver` on. */
static inline void step_cast(team *t, int taker_count, int first_giver, int giver_count)
{
    t->taker_count = (size_t)taker_count;
    t->givers = t->everyone + first_giver;
    t->giver_count = giver_count;
}

/* Cuts a call whose blocks have `length` elements into rounds, and chooses their place. */
static ALWAYS_INLINE void step_plan(team *t, place roomy, bool personal, size_t length)
{
    size_t pieces = personal ? size_max((size_t)t->size - 1, 1) : 1;
    size_t bytes = length * t->item_bytes;
    t->personal = personal;
    t->length = length;
    t->chunk = length;
    t->piece_bytes = bytes;
    t->place = PLACE_NOTE;
    if (t->sig.form == FORM_V || bytes * pieces > NOTE_DATA_BYTES)
        board_plan_rounds(t, roomy, pieces);
}

/* ---- Giving ---- */

/* Puts `count` elements of `src`, from element `offset` on, where `to` will look for them. */
static ALWAYS_INLINE tutti_status step_give(team *t, int to, size_t offset, size_t count)
{
    const call *c = t->call;
    t->tally->bytes_sent += count * t->item_bytes * (t->personal ? 1 : t->taker_count);
    if (t->lends || !count || !t->taker_count)
        return TUTTI_OK;
    const void *src = c->src + offset * c->sig.element_bytes;
    char *piece = piece_of(t, t->rank, to);
    if (unlikely(c->fold && c->fold->private))
        return fold_run(c->fold, &(fold_pass){.sources = &src, .source_count = 1, .count = count, .dst = piece});
    copy_bytes(src, count * t->item_bytes, piece);
    return TUTTI_OK;
}

/* Gives this round's part of each peer's block, or of the one block that all get. */
static ALWAYS_INLINE tutti_status step_give_blocks(team *t)
{
    const call *c = t->call;
    if (unlikely(t->sig.form == FORM_V))
        board_write_headings(t);
    if (!t->personal)
        return step_give(t, t->rank, t->position, round_count(t, c->count));
    for (int peer = 0; peer < t->size; peer++) {
        block given = call_src_block(c, peer);
        if (peer != t->rank)
            TRY(step_give(t, peer, given.offset + t->position, round_count(t, given.count)));
    }
    return TUTTI_OK;
}

static ALWAYS_INLINE void step_post(team *t)
{
    note *n = note_of(t, t->rank);
    n->outbox_offset = (uint32_t)t->outbox_offset;
    n->sig = t->sig;
    if (t->place != PLACE_NOTE) {
        n->range = t->lent_range;
        n->lent = t->lends ? t->lent + 1 : 0;
        n->longest = t->length;
    }
    /* Publishes the note and its pieces; pairs with the acquire in step_listen(). */
    atomic_store_explicit(&n->step, (uint32_t)t->step, memory_order_release);
    bell_ring(t->facts.bell);
}

/* ---- Taking ---- */

/* Finds the `count` values that `from` gave this rank. */
static ALWAYS_INLINE tutti_status step_find(team *t, int from, size_t count, const void **piece)
{
    t->tally->bytes_received += count * t->item_bytes;
    if (t->place == PLACE_NOTE || !note_of(t, from)->lent) {
        *piece = piece_of(t, from, t->rank);
        return TUTTI_OK;
    }
    return loan_borrow(t, from, piece);
}

/* Folds `count` of the givers' values into `dst` and `copy`. `own` stands for this rank's, if it is a giver. */
static ALWAYS_INLINE tutti_status step_fold(team *t, const void *own, size_t count, void *dst, void *copy)
{
    const call *c = t->call;
    for (int i = 0; i < t->giver_count; i++) {
        if (i == t->rank)
            t->sources[i] = own;
        else
            TRY(step_find(t, i, count, &t->sources[i]));
    }
    t->tally->folds += count * (size_t)(t->giver_count - 1);
    return fold_run(c->fold, &(fold_pass){.sources = t->sources,
                                          .is_partial = c->fold->private ? t->is_peer : NULL,
                                          .source_count = t->giver_count,
                                          .ranks = t->giver_count,
                                          .count = count,
                                          .dst = dst,
                                          .copy = copy,
                                          .stream = t->stream});
}

/* ---- The loop ---- */

static ALWAYS_INLINE bool step_has_room(team *t)
{
    /* Once the notes run out, wait for half of them, so as not to pull the readers' counters away at every step. */
    if (unlikely(t->step > t->all_closed + NOTE_DEPTH) && !board_await_closed(t, t->step - NOTE_DEPTH / 2))
        return false;
    return t->place != PLACE_OUTBOX || t->lends || board_reserve_outbox(t);
}

static ALWAYS_INLINE progress step_listen(team *t)
{
    for (; t->heard < t->giver_count; t->heard++) {
        int giver = t->givers[t->heard];
        if (giver == t->rank)
            continue;
        const note *n = note_of(t, giver);
        /* Pairs with the release in step_post(). */
        if (atomic_load_explicit(&n->step, memory_order_acquire) != (uint32_t)t->step)
            return PROGRESS_NONE;
        if (unlikely(!signature_equal(&n->sig, &t->sig)))
            return board_disagree(t, giver);
    }
    if (t->giver_count == t->size)
        t->all_closed = t->step - 1;
    return PROGRESS_DONE;
}

static ALWAYS_INLINE void step_close(team *t)
{
    /* Frees what this rank has read; pairs with the acquire in board_await_closed(). */
    atomic_store_explicit(&t->board->desks[t->rank].closed, t->step, memory_order_release);
    bell_ring(t->facts.bell);
    t->tally->steps++;
}

static inline void step_change_bank(team *t)
{
    bool next = t->other_swapped;
    t->other_swapped = !t->swapped;
    t->swapped = next;
    t->bank ^= 1;
}

/* Advances by one step at most. `give` posts; `take` moves `position` on, or sets up a further step of the round. */
static ALWAYS_INLINE progress step_advance(team *t, tutti_status (*give)(team *), tutti_status (*take)(team *))
{
    if (t->phase == PHASE_GIVE) {
        if (t->taker_count && !step_has_room(t))
            return PROGRESS_NONE;
        if (unlikely(give(t) != TUTTI_OK))
            return PROGRESS_FAILED;
        t->phase = PHASE_TAKE;
        t->heard = 0;
    }
    if (t->phase == PHASE_TAKE) {
        progress heard = step_listen(t);
        if (heard != PROGRESS_DONE)
            return heard;
        if (unlikely(t->sig.form == FORM_V) && board_check_counts(t) != TUTTI_OK)
            return PROGRESS_FAILED;
        if (unlikely(take(t) != TUTTI_OK) || (unlikely(t->borrows) && loan_return(t) != TUTTI_OK))
            return PROGRESS_FAILED;
        step_close(t);
        if (t->place == PLACE_CELLS && !t->mid_round)
            step_change_bank(t);
        if (t->mid_round || t->position < t->length) {
            t->step++;
            t->phase = PHASE_GIVE;
            return PROGRESS_MADE;
        }
        t->phase = PHASE_LINGER;
    }
    return !t->lends || board_await_closed(t, t->step) ? PROGRESS_DONE : PROGRESS_NONE;
}
