/* Recursive doubling: groups of 1, 2, 4... members swap all that they have with the group beside them.
 * Cost: log p latencies and n log p bytes; two more rounds to reach all when p is no power of two. */
#include "plan/pattern.h"

/* The first `pairs` players stand for two members each, so that the players are a power of two. */
static int member_of(int player, int pairs)
{
    return player < pairs ? 2 * player : player + pairs;
}

static range members_of(int player, int width, int pairs)
{
    int first = player - player % width;
    return between(member_of(first, pairs), member_of(first + width, pairs));
}

void doubling_to_all(pattern *p)
{
    int players = power_of_two_within(p->size);
    int pairs = p->size - players;
    bool paired = p->me < 2 * pairs;
    bool plays = !paired || p->me % 2 == 0;
    int player = paired ? p->me / 2 : p->me - pairs;

    if (paired)
        (plays ? pattern_receive : pattern_send)(p, p->me ^ 1, 0, just(p->me | 1));
    p->round += pairs > 0;
    for (int width = 1; width < players; width *= 2) {
        int peer = member_of(player ^ width, pairs);
        if (plays) {
            pattern_send(p, peer, 0, members_of(player, width, pairs));
            pattern_receive(p, peer, 0, members_of(player ^ width, width, pairs));
        }
        pattern_end_round(p);
    }
    if (paired)
        (plays ? pattern_send : pattern_receive)(p, p->me ^ 1, 0, between(0, p->size));
    p->round += pairs > 0;
}

void doubling_prefix(pattern *p)
{
    for (int width = 1; width < p->size; width *= 2) {
        int peer = p->me ^ width;
        /* The lower group needs the upper one's data only to pass it on to later members. */
        range both = pattern_group(p, p->me, 2 * width);
        bool others_follow = both.first + both.count < p->size;
        if (peer < p->size && (peer > p->me || others_follow))
            pattern_send(p, peer, 0, pattern_group(p, p->me, width));
        if (peer < p->me || others_follow)
            pattern_receive(p, peer, 0, pattern_group(p, peer, width));
        pattern_end_round(p);
    }
}
