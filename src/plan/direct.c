/* Direct: every member sends straight to where its data is wanted, all at once.
 * Cost: 1 latency and p-1 messages; n(p-1)/p bytes to the owners, and n(p-1) to a root or to all. */
#include "plan/pattern.h"

void direct_to_all(pattern *p)
{
    for (int distance = 1; distance < p->size; distance++) {
        pattern_send(p, p->me + distance, 0, just(p->me));
        pattern_receive(p, p->me - distance, 0, just(p->me - distance));
    }
    pattern_end_round(p);
}

void direct_to_root(pattern *p)
{
    if (p->me != p->root)
        pattern_send(p, p->root, 0, just(p->me));
    else
        for (int peer = p->me + 1; peer < p->me + p->size; peer++)
            pattern_receive(p, peer, 0, just(peer));
    pattern_end_round(p);
}

void direct_to_owners(pattern *p)
{
    for (int distance = 1; distance < p->size; distance++) {
        pattern_send(p, p->me + distance, p->me + distance, just(p->me));
        pattern_receive(p, p->me - distance, p->me, just(p->me - distance));
    }
    pattern_end_round(p);
}

void direct_prefix(pattern *p)
{
    for (int peer = p->me + 1; peer < p->size; peer++)
        pattern_send(p, peer, 0, just(p->me));
    for (int peer = 0; peer < p->me; peer++)
        pattern_receive(p, peer, 0, just(peer));
    pattern_end_round(p);
}
