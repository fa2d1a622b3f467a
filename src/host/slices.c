/* Fold by slices: each rank folds one slice of everyone's data. That is a reduce-scatter as it stands. A reduce or
 * allreduce cuts each round evenly, leaves every folded slice in a cell that it came from, and gathers the slices in a
 * second step.
 * Cost: one or two steps a round; n(p-1)/p bytes given and taken in each. */
#include "host/step.h"

/* ---- Reduce-scatter ---- */

static ALWAYS_INLINE tutti_status give_blocks(team *t)
{
    TRY(step_give_blocks(t));
    step_post(t);
    return TUTTI_OK;
}

static ALWAYS_INLINE tutti_status take_block(team *t)
{
    const call *c = t->call;
    block mine = call_src_block(c, t->rank);
    size_t count = round_count(t, mine.count);
    if (count) {
        size_t element_bytes = c->sig.element_bytes;
        const char *own = c->src + (mine.offset + t->position) * element_bytes;
        /* In place after a short first block, the output would run into this rank's own input. */
        if (unlikely(c->dst == c->src && mine.offset && mine.offset < count))
            own = memcpy(cell_of(t, t->rank, t->rank), own, count * element_bytes);
        TRY(step_fold(t, own, count, c->dst + t->position * element_bytes, NULL));
    }
    t->position += t->chunk;
    return TUTTI_OK;
}

static progress advance_scatter(team *t)
{
    return step_advance(t, give_blocks, take_block);
}

/* ---- Reduce and allreduce ---- */

/* Counted from the round's start. */
static block slice_of(const team *t, int rank)
{
    size_t start = size_min((size_t)rank * t->slice, t->length - t->position);
    return (block){start, size_min(t->slice, t->length - t->position - start)};
}

/* The cell in which `rank` leaves its folded slice: one that it has just read, unless that holds wider partials. */
static char *result_of(const team *t, int rank)
{
    return cell_of(t, t->item_bytes == t->sig.element_bytes ? neighbour_of(t, rank) : rank, rank);
}

static tutti_status give_slices(team *t)
{
    if (!t->mid_round) {
        size_t even = (t->length - t->position + (size_t)t->size - 1) / (size_t)t->size;
        /* Slices start on whole lines where they are long enough for that to matter. */
        t->slice = size_min(even > 256 ? round_up(even, LINE_BYTES) : even, t->chunk);
        for (int peer = 0; peer < t->size; peer++) {
            block slice = slice_of(t, peer);
            if (peer != t->rank)
                TRY(step_give(t, peer, t->position + slice.offset, slice.count));
        }
    }
    step_post(t);
    return TUTTI_OK;
}

static tutti_status fold_slice(team *t)
{
    const call *c = t->call;
    block slice = slice_of(t, t->rank);
    if (!slice.count)
        return TUTTI_OK;
    size_t element_bytes = c->sig.element_bytes;
    size_t skipped = (t->position + slice.offset) * element_bytes;
    size_t takers = c->sig.kind == CALL_ALLREDUCE ? (size_t)t->size - 1 : !c->dst;
    char *result = result_of(t, t->rank);
    t->tally->bytes_sent += takers * slice.count * element_bytes;
    t->taken_offset = slice.offset;
    if (!c->dst)
        return step_fold(t, c->src + skipped, slice.count, result, NULL);
    return step_fold(t, c->src + skipped, slice.count, c->dst + skipped, takers ? result : NULL);
}

static void gather_slices(team *t)
{
    const call *c = t->call;
    size_t element_bytes = c->sig.element_bytes;
    for (int peer = 0; peer < t->size; peer++) {
        block slice = slice_of(t, peer);
        if (peer == t->rank || !slice.count)
            continue;
        char *dst = c->dst + (t->position + slice.offset) * element_bytes;
        fold_copy(result_of(t, peer), slice.count * element_bytes, t->stream, dst, NULL);
        t->tally->bytes_received += slice.count * element_bytes;
    }
}

static tutti_status take_slices(team *t)
{
    t->mid_round = !t->mid_round;
    if (t->mid_round) {
        TRY(fold_slice(t));
        /* Only ranks that want the result listen to the second step. */
        t->giver_count = t->call->dst ? t->size : 0;
        return TUTTI_OK;
    }
    if (t->call->dst)
        gather_slices(t);
    /* Between two ranks both cells have come back to their writers: cancel the swap. */
    t->swapped ^= t->size == 2;
    t->giver_count = t->size;
    t->position += t->slice * (size_t)t->size;
    return TUTTI_OK;
}

static progress advance_gathered(team *t)
{
    return step_advance(t, give_slices, take_slices);
}

progress slices_start(team *t)
{
    const call *c = t->call;
    bool scatters = c->sig.kind == CALL_REDUCE_SCATTER;
    step_cast(t, t->size - 1, 0, t->size);
    step_plan(t, PLACE_CELLS, true, call_longest_src(c, t->size));
    if (!scatters)
        board_plan_rounds(t, PLACE_CELLS, 1);
    if (t->place != PLACE_NOTE) {
        t->taken_offset = (size_t)t->rank * c->count;
        t->stream = c->dst && !c->in_place && c->count * c->sig.element_bytes >= t->stream_bytes;
        if (!scatters || c->dst != c->src)
            loan_offer(t);
    }
    t->advance = scatters ? advance_scatter : advance_gathered;
    return t->advance(t);
}
