/* Flat fold: each rank gives its whole vector, and whoever needs a result folds all that it needs.
 * Serves scans, and reductions that are small or between two ranks.
 * Cost: one step a round; n bytes given, up to (p-1)n taken. */
#include "host/step.h"

static ALWAYS_INLINE tutti_status give(team *t)
{
    if (t->taker_count) {
        TRY(step_give(t, t->rank, t->position, round_count(t, t->length)));
        step_post(t);
    }
    return TUTTI_OK;
}

static ALWAYS_INLINE tutti_status take(team *t)
{
    const call *c = t->call;
    size_t count = round_count(t, t->length);
    size_t skipped = t->position * c->sig.element_bytes;
    if (count && t->giver_count)
        TRY(step_fold(t, c->src + skipped, count, c->dst + skipped, NULL));
    t->position += t->chunk;
    return TUTTI_OK;
}

static progress advance(team *t)
{
    return step_advance(t, give, take);
}

progress flat_start(team *t)
{
    const call *c = t->call;
    call_kind kind = c->sig.kind;
    if (kind == CALL_ALLREDUCE)
        step_cast(t, t->size - 1, 0, t->size);
    else if (kind == CALL_REDUCE)
        step_cast(t, t->rank != c->sig.root, 0, t->rank == c->sig.root ? t->size : 0);
    else
        step_cast(t, t->size - 1 - t->rank, 0, t->rank + (kind == CALL_SCAN));

    step_plan(t, kind == CALL_ALLREDUCE ? PLACE_CELLS : PLACE_OUTBOX, false, c->count);
    if (t->place != PLACE_NOTE) {
        t->taken_offset = 0;
        t->stream = !c->in_place && c->count * c->sig.element_bytes >= t->stream_bytes;
        if (!c->in_place)
            loan_offer(t);
    }
    t->advance = advance;
    return step_advance(t, give, take);
}
