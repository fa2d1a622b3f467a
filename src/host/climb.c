/* Climb: a barrier or small allreduce among many ranks, where hearing everybody would cost too much. At each level a
 * rank holds the fold of its block of 8^level ranks, and hears one rank from each of the sibling blocks. Aligned
 * blocks are subtrees of the one tree, and, as consecutive ranks sit on neighbouring cores, they share caches.
 * Cost: ceil(log8 p) steps, in each of which n bytes are given and up to 7n taken. */
#include "host/step.h"

static void choose_siblings(team *t)
{
    int first = t->rank - t->rank % (t->span * CLIMB_RADIX);
    t->givers = t->siblings;
    t->giver_count = 0;
    for (int start = first; start < t->size && t->giver_count < CLIMB_RADIX; start += t->span) {
        int length = t->size - start < t->span ? t->size - start : t->span;
        t->siblings[t->giver_count++] = start + t->rank % t->span % length;
    }
    t->taker_count = size_max((size_t)t->giver_count - 1, 1);
}

static tutti_status give(team *t)
{
    if (t->span == 1) {
        const fold *f = t->call->fold;
        const void *src = t->call->src;
        if (t->length)
            TRY(fold_run(f, &(fold_pass){.sources = &src, .source_count = 1, .count = t->length, .dst = t->partial}));
    }
    memcpy(piece_of(t, t->rank, t->rank), t->partial, t->length * t->item_bytes);
    t->tally->bytes_sent += t->length * t->item_bytes * (size_t)(t->giver_count - 1);
    step_post(t);
    return TUTTI_OK;
}

static tutti_status fold_siblings(team *t, bool last)
{
    static const bool partials[CLIMB_RADIX] = {true, true, true, true, true, true, true, true};
    for (int i = 0; i < t->giver_count; i++)
        t->sources[i] = piece_of(t, t->siblings[i], t->rank);
    t->tally->bytes_received += t->length * t->item_bytes * (size_t)(t->giver_count - 1);
    t->tally->folds += t->length * (size_t)(t->giver_count - 1);
    return fold_run(t->call->fold, &(fold_pass){.sources = t->sources,
                                                .is_partial = partials,
                                                .source_count = t->giver_count,
                                                .ranks = last ? t->size : 0,
                                                .count = t->length,
                                                .dst = last ? t->call->dst : t->partial});
}

static tutti_status take(team *t)
{
    t->span *= CLIMB_RADIX;
    t->mid_round = t->span < t->size;
    if (t->length)
        TRY(fold_siblings(t, !t->mid_round));
    if (t->mid_round) {
        choose_siblings(t);
    } else {
        t->position = t->length;
        t->all_closed = size_max(t->all_closed, t->first_step - 1);
    }
    return TUTTI_OK;
}

static progress advance(team *t)
{
    return step_advance(t, give, take);
}

progress climb_start(team *t)
{
    const call *c = t->call;
    t->item_bytes = c->fold ? c->fold->partial_bytes : 1;
    t->length = c->count;
    t->personal = false;
    t->piece_bytes = round_up(t->length * t->item_bytes, LINE_BYTES);
    t->place = t->length * t->item_bytes > NOTE_DATA_BYTES ? PLACE_OUTBOX : PLACE_NOTE;
    t->span = 1;
    choose_siblings(t);
    t->advance = advance;
    return advance(t);
}
