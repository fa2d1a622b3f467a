/* k-nomial tree: the heads of k neighbouring groups meet at the head of their union. Groups are aligned, so they are
 * subtrees of the one tree whichever member is the root: it heads every group that it is in.
 * Cost: log_k p latencies; the root takes (k-1) log_k p messages of n bytes. */
#include "plan/pattern.h"

enum { RADIX = 4 };

static int head_of(const pattern *p, range group)
{
    return p->root >= group.first && p->root < group.first + group.count ? p->root : group.first;
}

void tree_to_root(pattern *p)
{
    for (int width = 1; width < p->size; width *= RADIX) {
        range mine = pattern_group(p, p->me, width);
        range all = pattern_group(p, p->me, RADIX * width);
        if (p->me == head_of(p, all)) {
            for (int first = all.first; first < all.first + all.count; first += width) {
                range other = pattern_group(p, first, width);
                if (first != mine.first)
                    pattern_receive(p, head_of(p, other), 0, other);
            }
        } else if (p->me == head_of(p, mine)) {
            pattern_send(p, head_of(p, all), 0, mine);
        }
        pattern_end_round(p);
    }
}
