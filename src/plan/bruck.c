/* Bruck: data moves toward its owner by the binary digits of their distance, so in round k a member sends to the one
 * 2^k after it. With nothing to carry, this is the dissemination barrier.
 * Cost: ceil(log p) latencies for any p; n(p-1)/p bytes to spread, and (n/2) log p for an alltoall. */
#include "plan/pattern.h"

static void pass_on(pattern *p, bool sends, int distance)
{
    int holder = sends ? p->me : p->me - distance;
    for (int ahead = distance; ahead < p->size; ahead += 2 * distance) {
        int count = distance < p->size - ahead ? distance : p->size - ahead;
        range sources = {holder - count + 1, count};
        if (sends)
            pattern_send(p, holder + distance, holder + ahead, sources);
        else
            pattern_receive(p, holder, holder + ahead, sources);
    }
}

void bruck_to_owners(pattern *p)
{
    for (int distance = 1; distance < p->size; distance *= 2) {
        pass_on(p, true, distance);
        pass_on(p, false, distance);
        pattern_end_round(p);
    }
}
