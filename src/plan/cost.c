/* A chunk takes its stages one after the other. Each stage takes its rounds' latencies, and what its busiest member
 * needs to move its messages. Further chunks overlap it, so each adds only the time of the busiest resource: a host's
 * link or a rank's core. */
#include "plan/cost.h"

#include <math.h>

const machine typical_machine = {
    .network = {.latency = 10e-6, .gap = 4e-6, .bytes_per_second = 25e9 / 8},
    .host = {.latency = 0.5e-6, .gap = 0.2e-6, .bytes_per_second = 12e9},
    .socket_bytes_per_second = 10e9,
    .fold_bytes_per_second = 32e9,
    .value_seconds = 20e-9,
};

/* A chunk gives each part this many bytes, unless one rank would then take in more than it should keep. They stay in
 * a core's cache, and with their headers fill three of the 64 KiB packets that the kernel hands to a network card.
 * Several rails fill the link together and share a cache, so there two packets are better. */
static const double part_bytes = 3 * 63 * KIB;
static const double rail_part_bytes = 2 * 63 * KIB;
static const double scratch_bytes = 8 * MIB;

enum { WITHIN, BETWEEN };
enum { IN, OUT };

/* What one member does in one stage. Bytes are per element of the window. */
typedef struct {
    double messages[2][2]; /* [WITHIN or BETWEEN][IN or OUT] */
    double bytes[2][2];
    double rounds[2];
    double folded_bytes;
    double values;
    double stretch; /* the stage's rounds, over those that the member takes part in */
    double sharers; /* the ranks of a host that use its link in this way */
} load;

typedef struct {
    double latency;
    double core;
    double link[2]; /* [IN or OUT] */
    double stay;    /* from the member's first message to its last */
} seconds;

lengths call_lengths(const call *c, int size)
{
    if (c->sig.form != FORM_V)
        return (lengths){c->count, c->count};
    if (counts_are_pairwise(&c->sig))
        return (lengths){SIZE_MAX, 0};
    const block *blocks = c->src_blocks ? c->src_blocks : c->dst_blocks;
    size_t longest = 0;
    size_t total = 0;
    for (int rank = 0; rank < size; rank++) {
        longest = size_max(longest, blocks[rank].count);
        total += blocks[rank].count;
    }
    return (lengths){longest, total / (size_t)size};
}

/* The values that a move carries for each part, and their bytes per element. */
static double weigh(const route *r, const call *c, const stage *s, const move *m, double *count)
{
    range seats = s->motion == MOTION_COLLECT ? stage_seats(r, s, m->sources) : between(0, r->seats->size);
    *count = r->grouping == GROUPING_APART ? seats.count : 1;
    if (!c->fold || seats.count == r->seats->size)
        return *count * c->sig.element_bytes;
    size_t leaf_bytes = c->fold->private ? c->fold->partial_bytes : c->sig.element_bytes;
    if (r->grouping == GROUPING_ANY)
        return (double)(seats.count > 1 ? c->fold->partial_bytes : leaf_bytes);
    size_t bytes = 0;
    range subtree;
    int subtrees = 0;
    for (int done = 0; placement_next_subtree(r->seats, seats, &done, &subtree); subtrees++)
        bytes += subtree.count > 1 ? c->fold->partial_bytes : leaf_bytes;
    *count = subtrees;
    return (double)bytes;
}

static double parts_moved(const route *r, const stage *s, const move *m)
{
    range shares = stage_shares(s, m);
    if (s->shares < s->size && shares.first + shares.count > s->shares)
        shares.count = shares.first < s->shares ? s->shares - shares.first : 0;
    if (s->team == TEAM_HOST)
        return (double)shares.count * r->part_count / r->rails;
    return s->team == TEAM_RAIL && r->by_block ? (double)stage_seats(r, s, shares).count / r->rails : shares.count;
}

static load measure(const placement *p, const route *r, const call *c, const stage *s, int member, pattern *scratch)
{
    stage_pattern(s, member, scratch);
    int host = p->host_of[stage_rank(r, s, member)];
    load l = {.sharers = r->rails};
    if (r->seats != p && s->pattern != direct_to_root && s->pattern != tree_to_root && s->pattern != ring_to_root)
        l.sharers = placement_host(p, host).count;
    int last_round[2] = {-1, -1};
    int active_rounds = 0;
    const move *previous = NULL;
    double count = 0;
    double bytes = 0;
    for (size_t i = 0; i < scratch->moves.count; i++) {
        const move *m = &scratch->moves.items[i];
        int way = p->host_of[stage_rank(r, s, m->peer)] != host;
        int direction = m->sends != stage_runs_backwards(s);
        if (!previous || memcmp(&m->sources, &previous->sources, sizeof m->sources) != 0)
            bytes = weigh(r, c, s, m, &count);
        double parts = parts_moved(r, s, m);
        double moved = bytes * parts / (r->by_block ? 1 : r->part_count);
        l.bytes[way][direction] += moved;
        /* Finished parts mostly lie in a row, except as they spread between hosts. */
        if (s->motion == MOTION_COLLECT || (s->motion == MOTION_SPREAD && s->team == TEAM_RAIL))
            l.values += count * parts;
        l.messages[way][direction] += !previous || !moves_share_a_message(previous, m);
        l.folded_bytes += c->fold && s->motion == MOTION_COLLECT && direction == IN ? 2 * moved : 0;
        active_rounds += !previous || previous->round != m->round;
        l.rounds[way] += last_round[way] != m->round;
        last_round[way] = m->round;
        previous = m;
    }
    l.rounds[WITHIN] = active_rounds - l.rounds[BETWEEN];
    l.stretch = active_rounds ? fmax(1, (double)scratch->round / active_rounds) : 0;
    return l;
}

static seconds time_load(const machine *m, const load *l, double elements)
{
    seconds t = {.latency = l->rounds[WITHIN] * m->host.latency + l->rounds[BETWEEN] * m->network.latency};
    double own = l->folded_bytes * elements / m->fold_bytes_per_second + l->values * m->value_seconds * (elements > 0);
    double socket = 0;
    for (int direction = IN; direction <= OUT; direction++) {
        double bytes = l->bytes[BETWEEN][direction] * elements;
        double gaps = l->messages[BETWEEN][direction] * m->network.gap;
        t.link[direction] = l->sharers * fmax(gaps, bytes / m->network.bytes_per_second);
        socket += gaps / 2 + bytes / m->socket_bytes_per_second;
        own += l->messages[WITHIN][direction] * m->host.gap +
               l->bytes[WITHIN][direction] * elements / m->host.bytes_per_second;
    }
    t.core = own + socket;
    t.stay = t.latency + own + fmax(socket, fmax(t.link[IN], t.link[OUT]));
    return t;
}

/* Whether data passes through scratch memory whatever its size; else it does so only to be packed. */
static bool needs_scratch(const recipe *r, const call *c)
{
    return c->fold || c->sig.kind == CALL_BROADCAST || (c->sig.kind != CALL_ALLGATHER && recipe_relays(r));
}

static size_t choose_window(const recipe *r, const route *way, const call *c, double received_bytes)
{
    double element_bytes = c->sig.element_bytes;
    double bytes = way->rails > 1 ? rail_part_bytes : part_bytes;
    double window =
        fmin(bytes * (way->by_block ? 1 : way->part_count) / element_bytes, scratch_bytes / fmax(received_bytes, 1));
    if (!needs_scratch(r, c))
        window = fmax(window, 2 * PACKED_VALUE_BYTES / element_bytes);
    return (size_t)fmax(window, 1);
}

forecast cost_predict(const machine *m, const placement *p, const call *c, lengths blocks, pattern *scratch, recipe *r)
{
    /* The route of a rank that takes part in every stage; in each, the busiest member is the root or the last. */
    const call_shape *shape = &call_shapes[c->sig.kind];
    bool rooted = shape->from_root || shape->to_root;
    int host = rooted ? p->host_of[c->sig.root] : p->fullest_host;
    route way;
    route_find(r, p, c, rooted && r->rails <= 1 ? c->sig.root : p->rank_at[p->host_first[host]], &way);

    forecast f = {0};
    load loads[COUNT_OF(way.stages)][2];
    double received_bytes = 0;
    double link_bytes[2][2] = {{0}};
    for (int i = 0; i < way.count; i++) {
        const stage *s = &way.stages[i];
        double most = 0;
        int rounds = 0;
        for (int k = 0; k < 2; k++) {
            int last = s->root == s->size - 1 ? 0 : s->size - 1;
            const load *l = &loads[i][k];
            loads[i][k] = measure(p, &way, c, s, k ? last : s->root, scratch);
            most = fmax(most, l->bytes[WITHIN][IN] + l->bytes[BETWEEN][IN]);
            rounds = scratch->round > rounds ? scratch->round : rounds;
            for (int direction = IN; direction <= OUT; direction++)
                link_bytes[k][direction] += l->sharers * l->bytes[BETWEEN][direction] * (double)blocks.mean;
        }
        received_bytes += most;
        f.rounds += rounds;
    }
    r->window = choose_window(r, &way, c, received_bytes);
    f.chunks = counts_are_pairwise(&c->sig) || !blocks.longest ? 1 : (blocks.longest - 1) / r->window + 1;

    double busiest = 0;
    double paths[COUNT_OF(way.stages)] = {0};
    for (int k = 0; k < 2; k++) {
        seconds sum = {0};
        for (int i = 0; i < way.count; i++) {
            seconds t = time_load(m, &loads[i][k], (double)blocks.mean / (double)f.chunks);
            paths[i] = fmax(paths[i], loads[i][k].stretch * t.stay);
            sum.stay += t.stay;
            sum.core += t.core;
            sum.link[IN] += t.link[IN];
            sum.link[OUT] += t.link[OUT];
        }
        busiest = fmax(fmax(busiest, sum.stay / CHUNKS_IN_FLIGHT), fmax(sum.core, fmax(sum.link[IN], sum.link[OUT])));
        f.link_bytes = fmax(f.link_bytes, fmax(link_bytes[k][IN], link_bytes[k][OUT]));
    }
    for (int i = 0; i < way.count; i++)
        f.seconds += paths[i];
    f.seconds += (double)(f.chunks - 1) * busiest;
    return f;
}
