#include "plan/values.h"

#include <stdlib.h>

bool values_reset(values *v)
{
    LIST_CLEAR(v->held);
    LIST_CLEAR(v->tiles);
    size_t count = 8 * (size_t)v->route->seats->leaves;
    if (!LIST_RESERVE(v->buckets, count))
        return false;
    v->buckets.count = count;
    memset(v->buckets.items, 0, count * sizeof *v->buckets.items);
    return true;
}

void values_free(values *v)
{
    free(v->held.items);
    free(v->buckets.items);
    free(v->tiles.items);
}

/* ---- Where values lie in the call's buffers ---- */

static bool is_finished(value what)
{
    return what.ranks.first == VALUE_FINISHED;
}

static int owner_of(const values *v, int part)
{
    return v->route->seats->rank_at[part];
}

/* The chunk's elements of a block, with the offset that they would have in the first chunk. */
static block in_chunk(const values *v, block whole)
{
    size_t left = whole.count - size_min(whole.count, v->chunk.offset);
    return (block){whole.offset, size_min(left, v->chunk.count)};
}

static block slice_of(const values *v, int part)
{
    return block_of(in_chunk(v, (block){0, v->call->count}).count, (size_t)v->route->part_count, (size_t)part);
}

static block src_elements(const values *v, int part)
{
    return v->route->by_block ? in_chunk(v, call_src_block(v->call, owner_of(v, part))) : slice_of(v, part);
}

static block dst_elements(const values *v, value what)
{
    if (!v->route->by_block)
        return slice_of(v, what.part);
    int from = v->route->grouping == GROUPING_APART ? what.ranks.first : owner_of(v, what.part);
    return in_chunk(v, call_dst_block(v->call, from));
}

static size_t count_of(const values *v, value what)
{
    bool arrives = v->route->grouping == GROUPING_APART && what.ranks.first != v->rank;
    if (arrives || !call_shapes[v->call->sig.kind].src_blocks)
        return dst_elements(v, what).count;
    return src_elements(v, what.part).count;
}

static bool travels_as_partial(const values *v, value what)
{
    return v->call->fold && !is_finished(what) && (what.ranks.count > 1 || v->call->fold->private);
}

size_t value_bytes(const values *v, value what)
{
    if (!what.ranks.count)
        return 0;
    return count_of(v, what) *
           (travels_as_partial(v, what) ? v->call->fold->partial_bytes : v->call->sig.element_bytes);
}

value value_finished(const values *v, int part, int rank)
{
    call_kind kind = v->call->sig.kind;
    int ranks = kind == CALL_SCAN || kind == CALL_EXSCAN ? rank + (kind == CALL_SCAN) : v->route->seats->size;
    return (value){part, {VALUE_FINISHED, ranks}};
}

int value_origin(const values *v, value what)
{
    if (v->call->fold || !is_finished(what))
        return -1;
    return call_shapes[v->call->sig.kind].dst_blocks ? owner_of(v, what.part) : v->route->root;
}

static bool is_input(const values *v, value what)
{
    if (is_finished(what))
        return value_origin(v, what) == v->rank;
    int me = v->route->grouping == GROUPING_ANY ? v->route->seats->seat_of[v->rank] : v->rank;
    return what.ranks.first == me && what.ranks.count == 1;
}

static place input_of(const values *v, int part)
{
    return (place){.offset = src_elements(v, part).offset * v->call->sig.element_bytes, .buffer = BUFFER_SRC};
}

/* The parts that this rank's `dst` takes. */
static range wanted_parts(const values *v)
{
    const call_shape *shape = &call_shapes[v->call->sig.kind];
    if (shape->to_root && v->rank != v->route->root)
        return between(0, 0);
    return shape->src_blocks ? just(v->route->seats->seat_of[v->rank]) : between(0, v->route->part_count);
}

static bool find_home(const values *v, value what, place *at)
{
    range wanted = wanted_parts(v);
    if (what.part < wanted.first || what.part >= wanted.first + wanted.count)
        return false;
    if (v->route->grouping != GROUPING_APART &&
        !(is_finished(what) && what.ranks.count == value_finished(v, what.part, v->rank).ranks.count))
        return false;
    *at = (place){.offset = dst_elements(v, what).offset * v->call->sig.element_bytes, .buffer = BUFFER_DST};
    return true;
}

/* In place, a result mostly replaces input that it was made from, and that is then out of use. Not so here. */
static bool replaces_other_input(const call *c)
{
    return c->in_place && c->src == c->dst && (c->sig.kind == CALL_ALLTOALL || c->sig.kind == CALL_REDUCE_SCATTER);
}

bool value_early_home(const values *v, value what, place *at)
{
    return !replaces_other_input(v->call) && find_home(v, what, at);
}

/* ---- What the rank holds ---- */

static int *bucket_of(const values *v, int part, int first)
{
    uint32_t hash = (uint32_t)part * 0x9e3779b1U + (uint32_t)first * 0x85ebca6bU;
    return &v->buckets.items[(hash ^ hash >> 15) & (v->buckets.count - 1)];
}

/* The value of most ranks that begins where `within` does and does not outgrow it; it has no ranks if none is held. */
static holding longest_held(const values *v, value within)
{
    holding best = {0};
    for (int i = *bucket_of(v, within.part, within.ranks.first); i; i = v->held.items[i - 1].next) {
        const holding *h = &v->held.items[i - 1];
        if (h->value.part == within.part && h->value.ranks.first == within.ranks.first &&
            h->value.ranks.count <= within.ranks.count && h->value.ranks.count > best.value.ranks.count)
            best = *h;
    }
    if (!is_finished(within))
        within.ranks.count = 1;
    if (!best.value.ranks.count && is_input(v, within))
        best = (holding){.value = within, .at = input_of(v, within.part)};
    return best;
}

bool value_find(const values *v, value what, place *at)
{
    holding h = longest_held(v, what);
    *at = h.at;
    return h.value.ranks.count == what.ranks.count && h.at.partial == travels_as_partial(v, what);
}

void value_hold(values *v, value what, place at)
{
    int *bucket = bucket_of(v, what.part, what.ranks.first);
    at.partial = travels_as_partial(v, what);
    LIST_ADD(v->held, (holding){what, at, *bucket});
    if (!v->held.failed)
        *bucket = (int)v->held.count;
}

/* ---- Folding ---- */

/* Lists held values that cover `what`, in order. */
static bool find_tiles(values *v, value what)
{
    v->tiles.count = 0;
    while (what.ranks.count > 0) {
        holding tile = longest_held(v, what);
        LIST_ADD(v->tiles, tile);
        if (!tile.value.ranks.count || v->tiles.failed)
            return false;
        what.ranks.first = (what.ranks.first + tile.value.ranks.count) % v->route->seats->size;
        what.ranks.count -= tile.value.ranks.count;
    }
    return true;
}

/* Whether the one tree over the tiles, as a fold pass runs it, is the one tree over their ranks. */
static bool fold_in_one_pass(const holding *tiles, int count)
{
    for (int i = 1; i < count - 1; i++)
        if (tiles[i].value.ranks.count != tiles[0].value.ranks.count)
            return false;
    return tiles[count - 1].value.ranks.count <= tiles[0].value.ranks.count;
}

static void fold_tiles(values *v, holding *tiles, int count, value what, int finished_ranks, place to);

/* Folds the tiles of one branch of the tree, and returns them as one. */
static holding fold_branch(values *v, holding *tiles, int count, value branch)
{
    if (count == 1)
        return tiles[0];
    place at = schedule_scratch(v->out, value_bytes(v, branch));
    at.partial = true;
    fold_tiles(v, tiles, count, branch, 0, at);
    /* A branch at the end of a scan's range is not a subtree for longer ranges. */
    if (branch.ranks.count == power_of_two_within(branch.ranks.count))
        value_hold(v, branch, at);
    return (holding){.value = branch, .at = at};
}

static void fold_tiles(values *v, holding *tiles, int count, value what, int finished_ranks, place to)
{
    if (v->route->grouping == GROUPING_TREE && !fold_in_one_pass(tiles, count)) {
        range ranks = what.ranks;
        int middle = ranks.first + power_of_two_within(ranks.count - 1);
        int left = 1;
        while (tiles[left].value.ranks.first < middle)
            left++;
        tiles[0] = fold_branch(v, tiles, left, (value){what.part, between(ranks.first, middle)});
        tiles[1] =
            fold_branch(v, tiles + left, count - left, (value){what.part, between(middle, ranks.first + ranks.count)});
        count = 2;
    }
    for (int i = 0; i < count; i++)
        schedule_source(v->out, tiles[i].at);
    to.partial = !finished_ranks;
    schedule_fold(v->out, count, finished_ranks, to, count_of(v, what));
}

void value_put(values *v, value what, place to)
{
    place from;
    if (value_find(v, what, &from)) {
        if (!place_equal(from, to))
            schedule_copy(v->out, from, to, value_bytes(v, what));
        return;
    }
    value sources = what;
    if (is_finished(what)) {
        sources.ranks.first = 0;
        /* What came around a ring has no seam at seat 0, but one at this host. */
        if (v->route->grouping == GROUPING_ANY && !find_tiles(v, sources))
            sources.ranks.first = v->route->host.first;
    }
    if (find_tiles(v, sources))
        fold_tiles(v, v->tiles.items, (int)v->tiles.count, sources, is_finished(what) ? what.ranks.count : 0, to);
    else /* All that a pattern asks for is held, unless memory ran out. */
        v->held.failed = true;
    value_hold(v, what, to);
}

/* ---- Results ---- */

static void settle_input(values *v, value what)
{
    place home;
    if (!is_input(v, what) || !value_bytes(v, what) || !find_home(v, what, &home))
        return;
    if (!v->call->in_place)
        value_put(v, what, home);
    value_hold(v, what, home);
}

static void settle_result(values *v, value what)
{
    place home;
    place at;
    if (!value_bytes(v, what) || !find_home(v, what, &home))
        return;
    if (results_shift(v->call) && !value_find(v, what, &at))
        value_put(v, what, schedule_scratch(v->out, value_bytes(v, what)));
    value_put(v, what, home);
}

static void for_each_result(values *v, void (*settle)(values *v, value what))
{
    range parts = wanted_parts(v);
    if (v->route->grouping == GROUPING_APART)
        for (int seat = 0; seat < v->route->seats->size; seat++)
            settle(v, (value){parts.first, just(owner_of(v, seat))});
    else
        for (int part = parts.first; part < parts.first + parts.count; part++)
            settle(v, value_finished(v, part, v->rank));
}

void values_settle_input(values *v)
{
    for_each_result(v, settle_input);
}

void values_settle_results(values *v)
{
    for_each_result(v, settle_result);
}
