#include "plan/build.h"

#include "base/failure.h"
#include "plan/polish.h"

#include <stdlib.h>

void builder_free(builder *b)
{
    values_free(&b->values);
    free(b->pattern.moves.items);
    free(b->cargo.items);
}

size_t build_chunk_count(const recipe *r, const call *c, int size)
{
    size_t longest = c->count;
    for (int peer = 0; peer < size && (c->src_blocks || c->dst_blocks); peer++)
        longest = size_max(longest, size_max(c->src_blocks ? c->src_blocks[peer].count : 0,
                                             c->dst_blocks ? c->dst_blocks[peer].count : 0));
    return longest ? (longest - 1) / r->window + 1 : 1;
}

/* ---- What a message carries. Its sender and its receiver list the same. ---- */

static void load(builder *b, value what, int receiver)
{
    if (value_bytes(&b->values, what) && value_origin(&b->values, what) != receiver)
        LIST_ADD(b->cargo, what);
}

static void load_part(builder *b, int part, range seats, int receiver)
{
    const route *r = b->values.route;
    if (r->grouping == GROUPING_APART)
        for (int i = 0; i < seats.count; i++)
            load(b, (value){part, just(r->seats->rank_at[(seats.first + i) % r->seats->size])}, receiver);
    else if (seats.count == r->seats->size)
        load(b, value_finished(&b->values, part, receiver), receiver);
    else if (r->grouping == GROUPING_ANY)
        load(b, (value){part, seats}, receiver);
    else {
        range subtree;
        for (int done = 0; placement_next_subtree(r->seats, seats, &done, &subtree);)
            load(b, (value){part, subtree}, receiver);
    }
}

static void load_move(builder *b, const stage *s, const move *m, int receiver)
{
    const route *r = b->values.route;
    range seats = s->motion == MOTION_COLLECT ? stage_seats(r, s, m->sources) : between(0, r->seats->size);
    range shares = stage_shares(s, m);
    for (int i = 0; i < shares.count; i++)
        for (int part = -1; stage_next_part(r, s, (shares.first + i) % s->size, &part);)
            load_part(b, part, seats, receiver);
}

/* ---- Messages ---- */

typedef bool locator(const values *v, value what, place *at);

/* Whether the values lie one behind the other, from `*start`. */
static bool lie_in_a_row(const values *v, locator *locate, const value *cargo, size_t count, place *start)
{
    size_t offset = 0;
    for (size_t i = 0; i < count; i++) {
        place at;
        if (!locate(v, cargo[i], &at) || (i && !place_equal(at, place_after(*start, offset))))
            return false;
        if (!i)
            *start = at;
        offset += value_bytes(v, cargo[i]);
    }
    return count > 0;
}

/* A value that comes or is made a second time stays out of `dst`, where the first may be in use. */
static bool find_free_home(const values *v, value what, place *at)
{
    return !value_find(v, what, at) && value_early_home(v, what, at);
}

static void write_message(values *v, bool sends, int peer, const value *cargo, size_t count, size_t bytes)
{
    place start;
    if (!sends || !lie_in_a_row(v, value_find, cargo, count, &start)) {
        if (!lie_in_a_row(v, find_free_home, cargo, count, &start))
            start = schedule_scratch(v->out, bytes);
        place at = start;
        for (size_t i = 0; i < count; at = place_after(at, value_bytes(v, cargo[i++]))) {
            place held;
            if (sends)
                value_put(v, cargo[i], at);
            else if (!value_find(v, cargo[i], &held))
                value_hold(v, cargo[i], at);
        }
    }
    schedule_message(v->out, sends, peer, start, bytes);
}

/* Small values are packed into one message, and large ones go alone, which saves their copies. The first chunk sends
 * even an empty message, since that carries the signature. */
static void write_cargo(builder *b, bool sends, int peer)
{
    values *v = &b->values;
    size_t bytes = 0;
    for (size_t i = 0; i < b->cargo.count; i++)
        bytes += value_bytes(v, b->cargo.items[i]);
    if (bytes > b->cargo.count * PACKED_VALUE_BYTES)
        for (size_t i = 0; i < b->cargo.count; i++)
            write_message(v, sends, peer, &b->cargo.items[i], 1, value_bytes(v, b->cargo.items[i]));
    else if (bytes || v->chunk.offset == 0)
        write_message(v, sends, peer, b->cargo.items, b->cargo.count, bytes);
    b->cargo.count = 0;
}

static void write_round(builder *b, const stage *s, const move *first, const move *end)
{
    schedule_end_round(b->values.out);
    for (const move *m = first; m < end; m++) {
        bool sends = m->sends != stage_runs_backwards(s);
        int peer = stage_rank(b->values.route, s, m->peer);
        load_move(b, s, m, sends ? peer : b->values.rank);
        if (m + 1 == end || !moves_share_a_message(m, m + 1))
            write_cargo(b, sends, peer);
    }
}

static void write_stage(builder *b, const stage *s)
{
    stage_pattern(s, s->me, &b->pattern);
    const move *moves = b->pattern.moves.items;
    size_t count = b->pattern.moves.count;
    bool backwards = stage_runs_backwards(s);
    for (size_t done = 0, length; done < count; done += length) {
        size_t edge = backwards ? count - 1 - done : done;
        for (length = 1; done + length < count; length++)
            if (moves[backwards ? edge - length : edge + length].round != moves[edge].round)
                break;
        const move *first = &moves[backwards ? edge + 1 - length : edge];
        write_round(b, s, first, first + length);
    }
}

tutti_status build_schedule(builder *b, const recipe *r, const placement *p, const call *c, int rank, size_t chunk,
                            schedule *out)
{
    route way;
    route_find(r, p, c, rank, &way);
    values *v = &b->values;
    v->call = c;
    v->route = &way;
    v->rank = rank;
    v->chunk = (block){chunk * r->window, r->window};
    v->out = out;
    schedule_empty(out);
    LIST_CLEAR(b->pattern.moves);
    LIST_CLEAR(b->cargo);

    bool has_memory = values_reset(v);
    if (has_memory) {
        for (int i = 0; i < way.count; i++)
            write_stage(b, &way.stages[i]);
        values_settle_input(v);
        schedule_end_round(out);
        values_settle_results(v);
    }
    v->route = NULL;
    if (!has_memory || v->held.failed || b->pattern.moves.failed || b->cargo.failed || out->steps.failed ||
        out->sources.failed)
        return fail_memory();
    schedule_polish(out, c, p->size);
    return TUTTI_OK;
}
