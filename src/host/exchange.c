/* Exchange: my block from you is your block for me. Serves every collective that folds nothing, and leaves
 * all but the smallest gathers to the funnel.
 * Each round moves the next chunk of every block, and gives before it takes, so it also works in place.
 * Cost: one step a round; a copy in and a copy out, or one copy from a lender. A rank's own block is copied once. */
#include "host/step.h"

static ALWAYS_INLINE char *target_of(const motion *m, int from)
{
    return m->dst + (step_dst_block(m, from).offset + m->position) * m->item_bytes;
}

static ALWAYS_INLINE tutti_status give(team *t, motion *m)
{
    if (m->taker_count) {
        if (m->kind != CALL_BARRIER)
            TRY(step_give_blocks(t, m));
        step_post(t, m);
    }
    /* While the note travels. */
    block own = step_src_block(m, t->rank);
    size_t count = round_count(m, own.count);
    if (count && m->src && m->dst && !m->call->in_place)
        step_copy(m, m->src + (own.offset + m->position) * m->item_bytes, count, m->stream, target_of(m, t->rank),
                  NULL);
    return TUTTI_OK;
}

static ALWAYS_INLINE tutti_status take(team *t, motion *m)
{
    for (int i = 0; m->length && i < m->peer_count; i++) {
        int giver = peer_at(t, m, i);
        size_t count = round_count(m, step_dst_block(m, giver).count);
        const void *piece;
        if (!count)
            continue;
        TRY(step_find(t, m, giver, count, &piece));
        block given = step_src_block(m, giver);
        const void *next = step_next(m, given.offset + m->position + m->chunk, count, given.offset + given.count);
        step_copy(m, piece, count, m->stream, target_of(m, giver), next);
    }
    m->position += m->chunk;
    return TUTTI_OK;
}

static progress advance(team *t)
{
    return step_advance(t, &t->motion, NULL, give, take);
}

static ALWAYS_INLINE void plan(team *t, motion *m)
{
    const call_shape *shape = &call_shapes[m->kind];
    int root = m->call->sig.root;
    bool is_root = t->rank == root;
    int others = m->size - 1;
    bool one_way = shape->from_root || shape->to_root;
    if (!one_way)
        step_cast(m, others, 0, m->size, true);
    else if (shape->from_root)
        step_cast(m, is_root ? others : 0, root, !is_root, false);
    else
        step_cast(m, !is_root, 0, is_root ? m->size : 0, is_root);
    step_plan(t, m, one_way ? PLACE_OUTBOX : PLACE_CELLS, shape->src_blocks);
}

progress exchange_start(team *t, const call *c)
{
    const call_shape *shape = &call_shapes[c->sig.kind];
    motion *m = &t->motion;
    if (shape->to_root)
        return funnel_start(t, c);
    t->advance = advance;
    step_begin(t, m, c, c->sig.kind, false);
    plan(t, m);
    t->taken_offset = shape->src_blocks ? (size_t)t->rank * c->count : 0;
    m->stream = m->length * m->item_bytes * (shape->dst_blocks ? (size_t)t->size : 1) >= t->stream_bytes;
    if (!c->in_place || c->sig.kind != CALL_ALLTOALL)
        loan_offer(t);
    return advance(t);
}

#define START_SMALL(name, kind)                                                                                        \
    progress name##_start_small(team *t, const call *c, waiter *w)                                                     \
    {                                                                                                                  \
        t->advance = advance;                                                                                          \
        return step_start_small(t, c, w, kind, plan, give, take);                                                      \
    }

START_SMALL(barrier, CALL_BARRIER)
START_SMALL(broadcast, CALL_BROADCAST)
START_SMALL(allgather, CALL_ALLGATHER)
START_SMALL(alltoall, CALL_ALLTOALL)
START_SMALL(gather, CALL_GATHER)
START_SMALL(scatter, CALL_SCATTER)
