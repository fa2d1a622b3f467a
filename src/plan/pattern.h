/* The algorithms, as peer arithmetic alone.
 *
 * Each *member* of a team has something to add to each *share* of the data. A pattern says which members' additions to
 * which share travel where, until they have all met. The same pattern serves a fold, which combines them on the way,
 * and an alltoall, which keeps them apart. Run backwards, it spreads finished shares: allgather is reduce-scatter
 * backwards, and broadcast is reduce backwards. */
#pragma once

#include "plan/list.h"
#include "plan/placement.h"
#include "plan/tune.h"

typedef enum {
    GOAL_ALL,    /* the one share meets at every member */
    GOAL_ROOT,   /* the one share meets at the root */
    GOAL_OWNERS, /* share s meets at member s */
    GOAL_PREFIX, /* each member gets the one share from the members before it */
    GOAL_COUNT,
} goal;

/* Neighbouring moves of one round, peer and direction travel as one message. */
typedef struct {
    int round;
    int peer;
    bool sends;
    int share;
    range sources; /* members; it may wrap around */
} move;

typedef struct {
    int size;
    int me;
    int root;
    int shares;
    int round; /* in the end, the rounds of the longest path */
    LIST(move) moves;
} pattern;

typedef void pattern_function(pattern *p);

/* By algorithm and goal; null where the algorithm has no way to that goal. */
extern pattern_function *const patterns[ALGORITHM_COUNT][GOAL_COUNT];

pattern_function direct_to_all, direct_to_root, direct_to_owners, direct_prefix;
pattern_function doubling_to_all, doubling_prefix;
pattern_function halving_to_owners;
pattern_function bruck_to_owners;
pattern_function pairwise_to_owners;
pattern_function tree_to_root;
pattern_function ring_to_root, ring_to_owners, ring_prefix;

/* Peers, shares and the first source count modulo the team's size. A move for a share past `shares` is left out. */
void pattern_send(pattern *p, int peer, int share, range sources);
void pattern_receive(pattern *p, int peer, int share, range sources);

static inline void pattern_end_round(pattern *p)
{
    p->round++;
}

static inline range just(int member)
{
    return (range){member, 1};
}

static inline range between(int first, int end)
{
    return (range){first, end - first};
}

/* The aligned group of `width` members that holds `member`, cut off at the team's end. */
static inline range pattern_group(const pattern *p, int member, int width)
{
    int first = member - member % width;
    return between(first, first + width < p->size ? first + width : p->size);
}
