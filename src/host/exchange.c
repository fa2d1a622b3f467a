/* Exchange: my block from you is your block for me. Serves every collective that folds nothing.
 * Each round moves the next chunk of every block, and gives before it takes, so it also works in place.
 * Cost: one step a round; a copy in and a copy out, or one copy from a lender. A rank's own block is copied once. */
#include "host/step.h"

static ALWAYS_INLINE void deliver(const team *t, const void *piece, block received, size_t count)
{
    char *dst = t->call->dst + (received.offset + t->position) * t->item_bytes;
    if (t->stream)
        fold_copy(piece, count * t->item_bytes, true, dst, NULL);
    else
        copy_bytes(piece, count * t->item_bytes, dst);
}

static ALWAYS_INLINE tutti_status give(team *t)
{
    const call *c = t->call;
    if (t->taker_count) {
        if (c->src && (c->sig.kind != CALL_GATHER || t->rank != c->sig.root))
            TRY(step_give_blocks(t));
        else if (t->sig.form == FORM_V)
            board_write_headings(t);
        step_post(t);
    }
    /* While the note travels. */
    if (c->src && c->dst && !c->in_place) {
        block own = call_src_block(c, t->rank);
        size_t count = round_count(t, own.count);
        if (count)
            deliver(t, c->src + (own.offset + t->position) * t->item_bytes, call_dst_block(c, t->rank), count);
    }
    return TUTTI_OK;
}

static ALWAYS_INLINE tutti_status take(team *t)
{
    const call *c = t->call;
    for (int i = 0; c->dst && i < t->giver_count; i++) {
        int giver = t->givers[i];
        if (giver == t->rank || (unlikely(t->sig.form == FORM_V) && !call_moves(c, giver, t->rank)))
            continue;
        block received = call_dst_block(c, giver);
        size_t count = round_count(t, received.count);
        const void *piece;
        if (!count)
            continue;
        TRY(step_find(t, giver, count, &piece));
        deliver(t, piece, received, count);
    }
    t->position += t->chunk;
    return TUTTI_OK;
}

static progress advance(team *t)
{
    return step_advance(t, give, take);
}

progress exchange_start(team *t)
{
    const call *c = t->call;
    const call_shape *shape = &call_shapes[c->sig.kind];
    bool is_root = t->rank == c->sig.root;
    int others = t->size - 1;
    /* In a `v` form nobody knows how many rounds there are until all have spoken. */
    bool one_way = (shape->from_root || shape->to_root) && t->sig.form != FORM_V;
    if (!one_way)
        step_cast(t, shape->to_root ? 1 : others, 0, t->size);
    else if (shape->from_root)
        step_cast(t, is_root ? others : 0, c->sig.root, !is_root);
    else
        step_cast(t, !is_root, 0, is_root ? t->size : 0);

    step_plan(t, one_way ? PLACE_OUTBOX : PLACE_CELLS, shape->src_blocks, call_longest_src(c, t->size));
    if (t->place != PLACE_NOTE) {
        t->taken_offset = shape->src_blocks ? (size_t)t->rank * c->count : 0;
        t->stream = t->length * t->item_bytes * (shape->dst_blocks ? (size_t)t->size : 1) >= t->stream_bytes;
        if (!c->in_place || c->sig.kind != CALL_ALLTOALL)
            loan_offer(t);
    }
    t->advance = advance;
    return step_advance(t, give, take);
}
