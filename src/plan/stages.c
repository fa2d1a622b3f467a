#include "plan/stages.h"

#define GOAL(name) (1U << GOAL_##name)

static const unsigned goals_of[CALL_KIND_COUNT] = {
    [CALL_BARRIER] = GOAL(ALL) | GOAL(ROOT) | GOAL(OWNERS),
    [CALL_BROADCAST] = GOAL(ROOT) | GOAL(OWNERS),
    [CALL_REDUCE] = GOAL(ROOT) | GOAL(OWNERS),
    [CALL_ALLREDUCE] = GOAL(ALL) | GOAL(ROOT) | GOAL(OWNERS),
    [CALL_SCAN] = GOAL(PREFIX),
    [CALL_EXSCAN] = GOAL(PREFIX),
    [CALL_REDUCE_SCATTER] = GOAL(OWNERS),
    [CALL_ALLGATHER] = GOAL(ALL) | GOAL(OWNERS),
    [CALL_GATHER] = GOAL(ROOT),
    [CALL_SCATTER] = GOAL(ROOT),
    [CALL_ALLTOALL] = GOAL(OWNERS),
};

static bool ring_regroups(const recipe *r, const call *c)
{
    return r->algorithm == ALGORITHM_RING && r->goal != GOAL_PREFIX && c->fold && !c->fold->exact;
}

/* Whether another order changes the rounding and nothing else. */
static bool is_arithmetic(const fold *f)
{
    return f->op == TUTTI_SUM || f->op == TUTTI_PROD || f->op == TUTTI_AVG || f->op == FOLD_PREMUL_SUM;
}

bool recipe_serves(const recipe *r, const placement *p, const call *c, bool forced)
{
    if (!patterns[r->algorithm][r->goal] || !(goals_of[c->sig.kind] >> r->goal & 1))
        return false;
    if (ring_regroups(r, c) && !(forced && is_arithmetic(c->fold)))
        return false;
    if (counts_are_pairwise(&c->sig)) /* nobody can pass on a block whose length it does not know */
        return !r->rails && !recipe_relays(r);
    bool has_host_stages = p->host_count > 1 && p->host_count < p->size && (r->goal != GOAL_PREFIX || p->in_order);
    if (!r->rails) /* relays that ignore hosts would send the same data across again and again */
        return !has_host_stages || !recipe_relays(r);
    bool one_rail_only = c->sig.kind == CALL_GATHER || c->sig.kind == CALL_SCATTER;
    return has_host_stages && r->rails <= (one_rail_only ? 1 : p->fewest);
}

static grouping grouping_of(const recipe *r, const call *c)
{
    if (c->sig.kind == CALL_ALLTOALL)
        return GROUPING_APART;
    if (r->goal == GOAL_PREFIX)
        return GROUPING_TREE;
    return !c->fold || c->fold->exact || ring_regroups(r, c) ? GROUPING_ANY : GROUPING_TREE;
}

/* Which of a host's ranks is on a rail. A single rail runs through the root. */
static int carrier(const route *r, int host, int rail)
{
    if (r->rails == 1 && r->root >= 0 && r->seats->host_of[r->root] == host)
        return r->seats->seat_of[r->root] - r->seats->host_first[host];
    return rail;
}

static void add(route *r, stage s, motion m)
{
    s.motion = m;
    if (s.size > 1)
        r->stages[r->count++] = s;
}

/* The stages that collectives are made of. One that this rank has no part in has size 0. */
typedef struct {
    stage to_rails;   /* within a host, to its rank on each rail */
    stage network;    /* the recipe's algorithm, along a rail */
    stage rail_ends;  /* along a rail, from the owners of its slices to the root's host */
    stage root_ends;  /* within the root's host, from its rank on each rail to the root */
    stage block_ends; /* within a host, from the owners of blocks to their rail */
} stage_set;

static stage_set find_stages(const recipe *how, const route *r, int rank)
{
    const placement *p = r->seats;
    int host = p->host_of[rank];
    int index = p->seat_of[rank] - r->host.first;
    int leader = carrier(r, host, 0);
    int root_host = r->root < 0 ? 0 : p->host_of[r->root];
    stage_set set = {0};

    /* A scan needs each rank's own values on the rail, which a tree would have folded on the way. */
    bool climbs = r->rails == 1 && how->goal != GOAL_PREFIX;
    set.to_rails =
        (stage){TEAM_HOST, 0, climbs ? tree_to_root : direct_to_owners, r->host.count, index, leader, r->rails};
    if (index == carrier(r, host, r->rail)) {
        int shares = r->by_block ? p->host_count : r->slices;
        set.network =
            (stage){TEAM_RAIL, 0, patterns[how->algorithm][how->goal], p->host_count, host, root_host, shares};
        bool few_peers = how->algorithm == ALGORITHM_HALVING || how->algorithm == ALGORITHM_BRUCK;
        if (how->goal == GOAL_OWNERS) {
            set.rail_ends = set.network;
            set.rail_ends.pattern = few_peers ? tree_to_root : direct_to_root;
        }
    }
    if (r->rails > 1 && r->root >= 0 && host == root_host) {
        int root = p->seat_of[r->root] - r->host.first;
        set.root_ends = (stage){TEAM_HOST, 0, direct_to_root, r->host.count, index, root, r->rails};
    }
    int served = (r->host.count - r->rail + r->rails - 1) / r->rails;
    set.block_ends = (stage){TEAM_SERVED, 0, tree_to_root, served, index / r->rails, leader, served};
    return set;
}

static void compose(route *r, call_kind kind, goal g, const stage_set *set)
{
    switch (kind) {
    case CALL_BROADCAST:
        add(r, set->root_ends, MOTION_SCATTER);
        add(r, set->rail_ends, MOTION_SCATTER);
        add(r, set->network, MOTION_SPREAD);
        add(r, set->to_rails, MOTION_SPREAD);
        break;
    case CALL_REDUCE:
        add(r, set->to_rails, MOTION_COLLECT);
        add(r, set->network, MOTION_COLLECT);
        add(r, set->rail_ends, MOTION_GATHER);
        add(r, set->root_ends, MOTION_GATHER);
        break;
    case CALL_REDUCE_SCATTER:
    case CALL_ALLTOALL:
        add(r, set->to_rails, MOTION_COLLECT);
        add(r, set->network, MOTION_COLLECT);
        add(r, set->block_ends, MOTION_SCATTER);
        break;
    case CALL_ALLGATHER:
        add(r, set->block_ends, MOTION_GATHER);
        add(r, set->network, g == GOAL_ALL ? MOTION_GATHER : MOTION_SPREAD);
        add(r, set->to_rails, MOTION_SPREAD);
        break;
    case CALL_GATHER:
        add(r, set->block_ends, MOTION_GATHER);
        add(r, set->network, MOTION_GATHER);
        break;
    case CALL_SCATTER:
        add(r, set->network, MOTION_SCATTER);
        add(r, set->block_ends, MOTION_SCATTER);
        break;
    default: /* In a barrier, an owner that has heard from all has nothing to spread. */
        add(r, set->to_rails, MOTION_COLLECT);
        add(r, set->network, MOTION_COLLECT);
        if (g == GOAL_ROOT || (g == GOAL_OWNERS && kind != CALL_BARRIER))
            add(r, set->network, MOTION_SPREAD);
        add(r, set->to_rails, MOTION_SPREAD);
    }
}

void route_find(const recipe *r, const placement *p, const call *c, int rank, route *out)
{
    const call_shape *shape = &call_shapes[c->sig.kind];
    p = r->rails ? p : p->flat;
    *out = (route){.seats = p,
                   .grouping = grouping_of(r, c),
                   .by_block = shape->src_blocks || shape->dst_blocks,
                   .root = shape->from_root || shape->to_root ? c->sig.root : -1,
                   .rails = r->rails ? r->rails : 1,
                   .slices = r->goal == GOAL_OWNERS ? p->host_count : 1,
                   .host = placement_host(p, p->host_of[rank])};
    /* Halving finishes slices in its largest block, so that is where they stay. */
    if (r->algorithm == ALGORITHM_HALVING && c->sig.kind != CALL_BARRIER)
        out->slices = power_of_two_within(p->host_count);
    out->part_count = out->by_block ? p->size : out->rails * out->slices;
    out->rail = (p->seat_of[rank] - out->host.first) % out->rails;
    stage_set set = find_stages(r, out, rank);
    compose(out, c->sig.kind, r->goal, &set);
}

void stage_pattern(const stage *s, int me, pattern *out)
{
    *out = (pattern){.size = s->size, .me = me, .root = s->root, .shares = s->shares, .moves = out->moves};
    out->moves.count = 0;
    s->pattern(out);
}

int stage_rank(const route *r, const stage *s, int member)
{
    if (s->team == TEAM_RAIL)
        return r->seats->rank_at[r->seats->host_first[member] + carrier(r, member, r->rail)];
    return r->seats->rank_at[r->host.first + (s->team == TEAM_HOST ? member : r->rail + member * r->rails)];
}

range stage_seats(const route *r, const stage *s, range members)
{
    if (s->team == TEAM_HOST)
        return (range){r->host.first + members.first, members.count};
    const int *first = r->seats->host_first;
    int end = members.first + members.count;
    return between(first[members.first], end <= s->size ? first[end] : first[end - s->size] + r->seats->size);
}

static bool next_slice(const route *r, const stage *s, int share, int *part)
{
    range slices = s->team == TEAM_HOST ? (range){share * r->slices, r->slices} : just(r->rail * r->slices + share);
    *part = *part < 0 ? slices.first : *part + 1;
    return *part < slices.first + slices.count;
}

bool stage_next_part(const route *r, const stage *s, int share, int *part)
{
    if (share >= s->shares)
        return false;
    if (!r->by_block)
        return next_slice(r, s, share, part);
    const placement *p = r->seats;
    bool begins = *part < 0;
    if (s->team == TEAM_SERVED) {
        *part = r->host.first + r->rail + share * r->rails;
        return begins;
    }
    if (s->team == TEAM_RAIL) {
        *part = begins ? p->host_first[share] + r->rail : *part + r->rails;
        return *part < p->host_first[share + 1];
    }
    int host_end = begins ? 0 : p->host_first[p->host_of[p->rank_at[*part]] + 1];
    *part = !begins && *part + r->rails < host_end ? *part + r->rails : host_end + share;
    return *part < p->size;
}
