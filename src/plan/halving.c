/* Recursive halving: at distances 1, 2, 4... a member hands half of the shares that it still has to its partner.
 * Any count is cut into blocks by its binary digits. Each block halves alone, and then adds its shares to the next
 * larger block's, which is the one tree's order.
 * Cost: log p latencies and n(p-1)/p bytes; up to 2n bytes and two more rounds when p is no power of two. */
#include "plan/pattern.h"

/* Moves every `stride`th share, from `first`. */
static void move_shares(pattern *p, bool sends, int peer, int first, int stride, range sources)
{
    for (int share = first; share < p->shares; share += stride)
        (sends ? pattern_send : pattern_receive)(p, peer, share, sources);
}

static range block_at(const pattern *p, int member)
{
    int width = power_of_two_within(p->size ^ member);
    return (range){member - member % width, width};
}

static void join_blocks(pattern *p, range mine)
{
    int index = p->me - mine.first;
    int end = mine.first + mine.count;
    if (end < p->size) {
        int peer = end + index % block_at(p, end).count;
        move_shares(p, false, peer, index, mine.count, between(end, p->size));
        pattern_end_round(p);
    }
    if (mine.first > 0) {
        range larger = block_at(p, mine.first - 1);
        for (int other = index; other < larger.count; other += mine.count)
            move_shares(p, true, larger.first + other, other, larger.count, between(mine.first, p->size));
        pattern_end_round(p);
    }
}

void halving_to_owners(pattern *p)
{
    range mine = block_at(p, p->me);
    for (int width = 1; width < mine.count; width *= 2) {
        int peer = p->me ^ width;
        move_shares(p, true, peer, peer % (2 * width), 2 * width, pattern_group(p, p->me, width));
        move_shares(p, false, peer, p->me % (2 * width), 2 * width, pattern_group(p, peer, width));
        pattern_end_round(p);
    }
    join_blocks(p, mine);

    /* The largest block has finished every share, also those of the members after it. */
    int largest = power_of_two_within(p->size);
    if (p->me >= largest)
        pattern_receive(p, p->me - largest, p->me, between(0, p->size));
    else if (p->me + largest < p->size)
        pattern_send(p, p->me + largest, p->me + largest, between(0, p->size));
    p->round += p->shares > largest;
}
