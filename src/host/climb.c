/* Climb: a barrier or small allreduce among many ranks, where hearing everybody would cost too much. At each level a
 * rank holds the fold of its block of 8^level ranks, and hears one rank from each of the sibling blocks. Aligned
 * blocks are subtrees of the one tree, and, as consecutive ranks sit on neighbouring cores, they share caches.
 * Cost: ceil(log8 p) steps, in each of which n bytes are given and up to 7n taken. */
#include "host/step.h"

static void choose_siblings(const team *t, motion *m)
{
    int first = t->rank - t->rank % (t->span * CLIMB_RADIX);
    int count = (int)size_min((size_t)((t->size - first + t->span - 1) / t->span), CLIMB_RADIX);
    /* A block with no sibling posts too: that is where its own value is folded from. */
    step_cast(m, count > 1 ? count - 1 : 1, first, count, true);
}

static tutti_status give(team *t, motion *m)
{
    if (t->span == 1) {
        const fold *f = m->call->fold;
        const void *src = m->call->src;
        if (m->length)
            TRY(fold_run(f, &(fold_pass){.sources = &src, .source_count = 1, .count = m->length, .dst = t->partial}));
    }
    memcpy(piece_of(t, m, t->rank, t->rank), t->partial, m->length * m->item_bytes);
    m->tally.bytes_sent += m->length * m->item_bytes * (size_t)(m->giver_count - 1);
    step_post(t, m);
    return TUTTI_OK;
}

static tutti_status fold_siblings(team *t, motion *m, bool last)
{
    static const bool partials[CLIMB_RADIX] = {true, true, true, true, true, true, true, true};
    for (int i = 0; i < m->giver_count; i++)
        t->sources[i] = piece_of(t, m, giver_at(t, m, i), t->rank);
    m->tally.bytes_received += m->length * m->item_bytes * (size_t)(m->giver_count - 1);
    m->tally.folds += m->length * (size_t)(m->giver_count - 1);
    return fold_run(m->call->fold, &(fold_pass){.sources = t->sources,
                                                .is_partial = partials,
                                                .source_count = m->giver_count,
                                                .ranks = last ? t->size : 0,
                                                .count = m->length,
                                                .dst = last ? m->call->dst : t->partial});
}

static tutti_status take(team *t, motion *m)
{
    m->mid_round = t->span * CLIMB_RADIX < t->size;
    if (m->length)
        TRY(fold_siblings(t, m, !m->mid_round));
    if (m->mid_round) {
        t->span *= CLIMB_RADIX;
        choose_siblings(t, m);
    } else {
        m->position = m->length;
        t->all_closed = size_max(t->all_closed, t->first_step - 1);
    }
    return TUTTI_OK;
}

static progress advance(team *t)
{
    return step_advance(t, &t->motion, NULL, give, take);
}

progress climb_start(team *t, const call *c)
{
    motion *m = &t->motion;
    t->advance = advance;
    step_begin(t, m, c, c->sig.kind, false);
    m->chunk = m->length;
    m->item_bytes = c->fold ? c->fold->partial_bytes : 1;
    m->piece_bytes = round_up(m->length * m->item_bytes, LINE_BYTES);
    m->place = m->length * m->item_bytes > NOTE_DATA_BYTES ? PLACE_OUTBOX : PLACE_NOTE;
    choose_siblings(t, m);
    return advance(t);
}
