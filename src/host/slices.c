/* Fold by slices: each rank folds one slice of everyone's data. That is a reduce-scatter as it stands. A reduce or
 * allreduce cuts each round evenly, leaves every folded slice in a cell that it came from, and gathers the slices in a
 * second step.
 * Cost: one or two steps a round; n(p-1)/p bytes given and taken in each. */
#include "host/step.h"

static ALWAYS_INLINE void plan(team *t, motion *m)
{
    step_cast(m, m->size - 1, 0, m->size, true);
    step_plan(t, m, PLACE_CELLS, true);
}

/* ---- Reduce-scatter ---- */

static ALWAYS_INLINE tutti_status give_blocks(team *t, motion *m)
{
    TRY(step_give_blocks(t, m));
    step_post(t, m);
    return TUTTI_OK;
}

static ALWAYS_INLINE tutti_status take_block(team *t, motion *m)
{
    block mine = step_src_block(m, t->rank);
    size_t count = round_count(m, mine.count);
    if (count) {
        size_t element_bytes = m->fold->element_bytes;
        const char *own = m->src + (mine.offset + m->position) * element_bytes;
        /* In place after a short first block, the output would run into this rank's own input. */
        if (!m->small && m->dst == m->src && mine.offset && mine.offset < count)
            own = memcpy(cell_of(t, t->rank, t->rank), own, count * element_bytes);
        TRY(step_fold(t, m, own, count, m->dst + m->position * element_bytes, NULL));
    }
    m->position += m->chunk;
    return TUTTI_OK;
}

static progress advance_scatter(team *t)
{
    return step_advance(t, &t->motion, NULL, give_blocks, take_block);
}

progress reduce_scatter_start_small(team *t, const call *c, waiter *w)
{
    t->advance = advance_scatter;
    return step_start_small(t, c, w, CALL_REDUCE_SCATTER, plan, give_blocks, take_block);
}

/* ---- Reduce and allreduce ---- */

/* Counted from the round's start. */
static block slice_of(const team *t, int rank)
{
    const motion *m = &t->motion;
    size_t start = size_min((size_t)rank * t->slice, m->length - m->position);
    return (block){start, size_min(t->slice, m->length - m->position - start)};
}

/* The cell in which `rank` leaves its folded slice: one that it has just read, unless that holds wider partials. */
static char *result_of(const team *t, int rank)
{
    const motion *m = &t->motion;
    return cell_of(t, m->item_bytes == m->sig.element_bytes ? neighbour_of(t, rank) : rank, rank);
}

static tutti_status give_slices(team *t, motion *m)
{
    if (!m->mid_round) {
        size_t even = (m->length - m->position + (size_t)t->size - 1) / (size_t)t->size;
        /* Slices start on whole lines where they are long enough for that to matter. */
        t->slice = size_min(even > 256 ? round_up(even, LINE_BYTES) : even, m->chunk);
        for (int peer = 0; peer < t->size; peer++) {
            block slice = slice_of(t, peer);
            if (peer != t->rank)
                TRY(step_give(t, m, peer, m->position + slice.offset, slice.count));
        }
    }
    step_post(t, m);
    return TUTTI_OK;
}

static tutti_status fold_slice(team *t, motion *m)
{
    const call *c = m->call;
    block slice = slice_of(t, t->rank);
    if (!slice.count)
        return TUTTI_OK;
    size_t element_bytes = c->sig.element_bytes;
    size_t skipped = (m->position + slice.offset) * element_bytes;
    size_t takers = c->sig.kind == CALL_ALLREDUCE ? (size_t)t->size - 1 : !c->dst;
    char *result = result_of(t, t->rank);
    m->tally.bytes_sent += takers * slice.count * element_bytes;
    t->taken_offset = slice.offset;
    if (!c->dst)
        return step_fold(t, m, c->src + skipped, slice.count, result, NULL);
    return step_fold(t, m, c->src + skipped, slice.count, c->dst + skipped, takers ? result : NULL);
}

static void gather_slices(team *t, motion *m)
{
    const call *c = m->call;
    size_t element_bytes = c->sig.element_bytes;
    for (int peer = 0; peer < t->size; peer++) {
        block slice = slice_of(t, peer);
        if (peer == t->rank || !slice.count)
            continue;
        char *dst = c->dst + (m->position + slice.offset) * element_bytes;
        fold_copy(result_of(t, peer), slice.count * element_bytes, m->stream, dst,
                  step_next(m, m->position + t->slice * (size_t)t->size + slice.offset, slice.count, m->length));
        m->tally.bytes_received += slice.count * element_bytes;
    }
}

static tutti_status take_slices(team *t, motion *m)
{
    m->mid_round = !m->mid_round;
    if (m->mid_round)
        return fold_slice(t, m);
    if (m->call->dst)
        gather_slices(t, m);
    /* Between two ranks both cells have come back to their writers: cancel the swap. */
    t->swapped ^= t->size == 2;
    m->position += t->slice * (size_t)t->size;
    return TUTTI_OK;
}

static progress advance_gathered(team *t)
{
    return step_advance(t, &t->motion, NULL, give_slices, take_slices);
}

progress slices_start(team *t, const call *c)
{
    bool scatters = c->sig.kind == CALL_REDUCE_SCATTER;
    motion *m = &t->motion;
    t->advance = scatters ? advance_scatter : advance_gathered;
    step_begin(t, m, c, c->sig.kind, false);
    plan(t, m);
    if (!scatters)
        board_plan_rounds(t, PLACE_CELLS, 1);
    t->taken_offset = (size_t)t->rank * c->count;
    size_t blocks = scatters ? (size_t)t->size : 1;
    m->stream = c->dst && !c->in_place && m->length * blocks * c->sig.element_bytes >= t->stream_bytes;
    if (!scatters || c->dst != c->src)
        loan_offer(t);
    return t->advance(t);
}
