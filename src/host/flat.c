/* Flat fold: each rank gives its whole vector, and whoever needs a result folds all that it needs.
 * Serves scans, and reductions that are small or between two ranks.
 * Cost: one step a round; n bytes given, up to (p-1)n taken. */
#include "host/step.h"

static ALWAYS_INLINE tutti_status give(team *t, motion *m)
{
    if (m->taker_count) {
        TRY(step_give(t, m, t->rank, m->position, round_count(m, m->length)));
        step_post(t, m);
    }
    return TUTTI_OK;
}

static ALWAYS_INLINE tutti_status take(team *t, motion *m)
{
    size_t count = round_count(m, m->length);
    size_t skipped = m->position * m->fold->element_bytes;
    if (count && m->giver_count)
        TRY(step_fold(t, m, m->src + skipped, count, m->dst + skipped, NULL));
    m->position += m->chunk;
    return TUTTI_OK;
}

static progress advance(team *t)
{
    return step_advance(t, &t->motion, NULL, give, take);
}

static ALWAYS_INLINE void plan(team *t, motion *m)
{
    bool to_all = m->kind == CALL_ALLREDUCE;
    bool is_root = t->rank == m->call->sig.root;
    if (to_all)
        step_cast(m, m->size - 1, 0, m->size, true);
    else if (m->kind == CALL_REDUCE)
        step_cast(m, !is_root, 0, is_root ? m->size : 0, is_root);
    else
        step_cast(m, m->size - 1 - t->rank, 0, t->rank + (m->kind == CALL_SCAN), m->kind == CALL_SCAN);
    step_plan(t, m, to_all ? PLACE_CELLS : PLACE_OUTBOX, false);
}

progress flat_start(team *t, const call *c)
{
    motion *m = &t->motion;
    t->advance = advance;
    step_begin(t, m, c, c->sig.kind, false);
    plan(t, m);
    t->taken_offset = 0;
    m->stream = !c->in_place && c->count * c->sig.element_bytes >= t->stream_bytes;
    if (!c->in_place)
        loan_offer(t);
    return advance(t);
}

progress allreduce_start_small(team *t, const call *c, waiter *w)
{
    t->advance = advance;
    return step_start_small(t, c, w, CALL_ALLREDUCE, plan, give, take);
}

progress one_way_fold_start_small(team *t, const call *c, waiter *w)
{
    t->advance = advance;
    return step_start_small(t, c, w, c->sig.kind, plan, give, take);
}
