/* Ring: each member passes on what arrived in the round before, with its own added. Toward a root that is a chain,
 * which a call's chunks fill like a pipeline.
 * Cost: p-1 latencies; n(p-1)/p bytes to the owners, n to a root. Each member talks to two others. */
#include "plan/pattern.h"

void ring_to_owners(pattern *p)
{
    for (int count = 1; count < p->size; count++) {
        pattern_send(p, p->me + 1, p->me - count, (range){p->me - count + 1, count});
        pattern_receive(p, p->me - 1, p->me - count - 1, (range){p->me - count, count});
        pattern_end_round(p);
    }
}

static void chain(pattern *p, int first)
{
    int before = (p->me - first + p->size) % p->size;
    p->round = before - 1;
    if (before > 0)
        pattern_receive(p, p->me - 1, 0, (range){first, before});
    pattern_end_round(p);
    if (before < p->size - 1)
        pattern_send(p, p->me + 1, 0, (range){first, before + 1});
    p->round = p->size - 1;
}

void ring_to_root(pattern *p)
{
    chain(p, p->root + 1);
}

void ring_prefix(pattern *p)
{
    chain(p, 0);
}
