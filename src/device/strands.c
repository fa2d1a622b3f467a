/* A strand that concerns one rank most is left to that rank's accelerator. Workers cut the others into slices. */
#include "device/strands.h"

enum { SLICED = -1, SLICE_BYTES = 512 };

typedef struct {
    uintptr_t addresses[BATCH_ADDRESSES];
    int source_count;
    int output_count;
} ends;

static uintptr_t src_for(const crew *w, const call *c, int from, int to)
{
    return w->src[from] + w->offers[from].src.blocks[to].offset * c->sig.element_bytes;
}

static uintptr_t dst_for(const crew *w, const call *c, int from, int to)
{
    return w->dst[to] + w->offers[to].dst.blocks[from].offset * c->sig.element_bytes;
}

static void add_output(ends *e, uintptr_t address)
{
    e->addresses[e->source_count + e->output_count++] = address;
}

static tutti_status add(crew *w, const call *c, const ends *e, size_t count, int owner)
{
    size_t bytes = count * c->sig.element_bytes;
    if (owner != SLICED && w->worker_of[owner] != w->worker)
        return TUTTI_OK;
    size_t first = 0;
    size_t end = bytes;
    if (owner == SLICED) {
        block slices = block_of((bytes + SLICE_BYTES - 1) / SLICE_BYTES, (size_t)w->worker_count, (size_t)w->worker);
        first = size_min(slices.offset * SLICE_BYTES, bytes);
        end = size_min((slices.offset + slices.count) * SLICE_BYTES, bytes);
    }
    return launch_add(&w->launch, e->addresses, e->source_count, e->output_count, first, end - first);
}

/* Folds the blocks that the first `ranks` hold for `first`, into the outputs of the ranks from `first` to `last`. */
static tutti_status add_fold(crew *w, const call *c, int ranks, int first, int last, int owner)
{
    ends e = {.source_count = ranks};
    for (int from = 0; from < ranks; from++)
        e.addresses[from] = src_for(w, c, from, first);
    for (int to = first; to <= last; to++)
        add_output(&e, w->dst[to]);
    return add(w, c, &e, w->offers[0].src.blocks[first].count, owner);
}

/* From the top down, since a result may overwrite an input that only higher ranks need. */
static tutti_status add_scan(crew *w, const call *c)
{
    bool inclusive = c->sig.kind == CALL_SCAN;
    for (int to = w->size - 1; to >= !inclusive; to--) {
        TRY(add_fold(w, c, to + inclusive, to, to, SLICED));
        TRY(launch_flush(&w->launch));
    }
    return TUTTI_OK;
}

/* Where results overwrite the blocks for rank 0, each worker first reads the very slice of them that it then writes. */
static tutti_status add_reduce_scatter(crew *w, const call *c)
{
    bool shifts = false;
    for (int rank = 0; rank < w->size; rank++)
        shifts |= w->offers[rank].shifts;
    for (int to = 0; to < w->size; to++) {
        TRY(add_fold(w, c, w->size, to, to, shifts ? SLICED : to));
        if (shifts && to == 0)
            TRY(launch_flush(&w->launch));
    }
    return TUTTI_OK;
}

/* Copies the block that `from` holds for `first` to the ranks from `first` to `last`. */
static tutti_status add_copy(crew *w, const call *c, int from, int first, int last)
{
    ends e = {{src_for(w, c, from, first)}, .source_count = 1};
    for (int to = first; to <= last; to++)
        if (to != from || dst_for(w, c, from, to) != e.addresses[0])
            add_output(&e, dst_for(w, c, from, to));
    return add(w, c, &e, w->offers[from].src.blocks[first].count, c->sig.kind == CALL_BROADCAST ? SLICED : from);
}

static tutti_status add_exchange(crew *w, const call *c)
{
    const call_shape *shape = &call_shapes[c->sig.kind];
    int takers = shape->src_blocks || shape->to_root ? 1 : w->size;
    for (int from = 0; from < w->size; from++)
        for (int to = 0; to < w->size; to += takers)
            if (call_moves(c, from, to))
                TRY(add_copy(w, c, from, to, to + takers - 1));
    return TUTTI_OK;
}

static tutti_status add_all(crew *w, const call *c)
{
    switch (c->sig.kind) {
    case CALL_REDUCE:
        return add_fold(w, c, w->size, c->sig.root, c->sig.root, SLICED);
    case CALL_ALLREDUCE:
        return add_fold(w, c, w->size, 0, w->size - 1, SLICED);
    case CALL_SCAN:
    case CALL_EXSCAN:
        return add_scan(w, c);
    case CALL_REDUCE_SCATTER:
        return add_reduce_scatter(w, c);
    default:
        return add_exchange(w, c);
    }
}

tutti_status strands_launch(crew *w, const call *c)
{
    for (int rank = 0; rank < w->size; rank++)
        w->launch.batch.factors[rank] = w->offers[rank].factor;
    TRY(add_all(w, c));
    return launch_flush(&w->launch);
}
