/* Pairwise: direct, one peer at a time, for networks that suffer when many send to one.
 * Cost: p-1 latencies, n(p-1)/p bytes. */
#include "plan/pattern.h"

void pairwise_to_owners(pattern *p)
{
    for (int distance = 1; distance < p->size; distance++) {
        pattern_send(p, p->me + distance, p->me + distance, just(p->me));
        pattern_receive(p, p->me - distance, p->me, just(p->me - distance));
        pattern_end_round(p);
    }
}
