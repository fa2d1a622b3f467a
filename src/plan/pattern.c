#include "plan/pattern.h"

pattern_function *const patterns[ALGORITHM_COUNT][GOAL_COUNT] = {
    [ALGORITHM_DIRECT] = {direct_to_all, direct_to_root, direct_to_owners, direct_prefix},
    [ALGORITHM_DOUBLING] = {[GOAL_ALL] = doubling_to_all, [GOAL_PREFIX] = doubling_prefix},
    [ALGORITHM_HALVING] = {[GOAL_OWNERS] = halving_to_owners},
    [ALGORITHM_BRUCK] = {[GOAL_OWNERS] = bruck_to_owners},
    [ALGORITHM_PAIRWISE] = {[GOAL_OWNERS] = pairwise_to_owners},
    [ALGORITHM_TREE] = {[GOAL_ROOT] = tree_to_root},
    [ALGORITHM_RING] = {[GOAL_ROOT] = ring_to_root, [GOAL_OWNERS] = ring_to_owners, [GOAL_PREFIX] = ring_prefix},
};

static int wrap(const pattern *p, int member)
{
    while (member < 0)
        member += p->size;
    while (member >= p->size)
        member -= p->size;
    return member;
}

static void add(pattern *p, bool sends, int peer, int share, range sources)
{
    if (wrap(p, share) < p->shares)
        LIST_ADD(p->moves,
                 (move){p->round, wrap(p, peer), sends, wrap(p, share), {wrap(p, sources.first), sources.count}});
}

void pattern_send(pattern *p, int peer, int share, range sources)
{
    add(p, true, peer, share, sources);
}

void pattern_receive(pattern *p, int peer, int share, range sources)
{
    add(p, false, peer, share, sources);
}
