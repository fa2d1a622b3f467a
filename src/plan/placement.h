/* Which rank is on which host, and which subtrees of the one tree a set of hosts therefore holds whole.
 *
 * Ranks take *seats* in the order of their hosts, and within a host in their own. So a host, a run of hosts and a run
 * of one host's ranks are all ranges of seats. */
#pragma once

#include "tutti.h"

typedef struct {
    int first;
    int count;
} range;

typedef struct placement {
    int size;
    int host_count; /* hosts are numbered in the order of their lowest ranks */
    int fewest;     /* ranks on the emptiest host */
    int fullest_host;
    bool in_order; /* every rank's seat is its rank */
    int *host_of;  /* by rank */
    int *seat_of;
    int *rank_at;    /* by seat */
    int *host_first; /* each host's first seat, and then `size` */
    /* The lowest and highest seat under each node of the one tree. Leaf r is node `leaves + r`, a parent is half. */
    int leaves;
    int *lowest;
    int *highest;
    struct placement *flat; /* the same ranks, each as a host of its own */
} placement;

/* `hosts` labels each rank's host with a number below `label_limit`. Returns null for want of memory. */
placement *placement_create(int size, const int *hosts, int label_limit);
void placement_destroy(placement *p);

static inline range placement_host(const placement *p, int host)
{
    return (range){p->host_first[host], p->host_first[host + 1] - p->host_first[host]};
}

/* Takes from `seats`, which may wrap around, the ranks of the next largest subtree that lies whole within them.
 * Start with `*done` at 0. Returns false when all seats are covered. */
bool placement_next_subtree(const placement *p, range seats, int *done, range *ranks);

/* The largest power of two that is at most `n`, which is positive. */
static inline int power_of_two_within(int n)
{
    return 1 << (31 - __builtin_clz((unsigned)n));
}
