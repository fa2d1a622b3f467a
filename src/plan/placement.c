#include "plan/placement.h"

#include <limits.h>
#include <stdlib.h>

static placement *allocate(int size)
{
    int leaves = power_of_two_within(2 * size - 1);
    placement *p = calloc(1, sizeof *p + sizeof(int) * (4 * (size_t)size + 1 + 4 * (size_t)leaves));
    if (!p)
        return NULL;
    p->size = size;
    p->leaves = leaves;
    p->host_of = (int *)(p + 1);
    p->seat_of = p->host_of + size;
    p->rank_at = p->seat_of + size;
    p->host_first = p->rank_at + size;
    p->lowest = p->host_first + size + 1;
    p->highest = p->lowest + 2 * (size_t)leaves;
    p->flat = p;
    return p;
}

static void seat_ranks(placement *p)
{
    int *host_end = p->host_first + 1;
    for (int rank = 0; rank < p->size; rank++)
        p->seat_of[rank] = host_end[p->host_of[rank]]++;
    p->fewest = p->size;
    for (int host = 0, most = 0; host < p->host_count; host++) {
        int count = host_end[host];
        host_end[host] += p->host_first[host];
        if (count < p->fewest)
            p->fewest = count;
        if (count > most) {
            most = count;
            p->fullest_host = host;
        }
    }
    p->in_order = true;
    for (int rank = 0; rank < p->size; rank++) {
        p->seat_of[rank] += p->host_first[p->host_of[rank]];
        p->rank_at[p->seat_of[rank]] = rank;
        p->in_order &= p->seat_of[rank] == rank;
    }
}

static void bound_nodes(placement *p)
{
    for (int rank = 0; rank < p->leaves; rank++) {
        p->lowest[p->leaves + rank] = rank < p->size ? p->seat_of[rank] : INT_MAX;
        p->highest[p->leaves + rank] = rank < p->size ? p->seat_of[rank] : -1;
    }
    for (size_t node = (size_t)p->leaves - 1; node > 0; node--) {
        const int *low = &p->lowest[2 * node];
        const int *high = &p->highest[2 * node];
        p->lowest[node] = low[0] < low[1] ? low[0] : low[1];
        p->highest[node] = high[0] > high[1] ? high[0] : high[1];
    }
}

static placement *create_flat(int size)
{
    placement *p = allocate(size);
    if (!p)
        return NULL;
    for (; p->host_count < size; p->host_count++)
        p->host_of[p->host_count] = p->host_count;
    seat_ranks(p);
    bound_nodes(p);
    return p;
}

placement *placement_create(int size, const int *hosts, int label_limit)
{
    placement *p = allocate(size);
    placement *flat = create_flat(size);
    int *numbers = calloc((size_t)label_limit, sizeof *numbers);
    if (!p || !flat || !numbers) {
        free(p);
        free(flat);
        free(numbers);
        return NULL;
    }
    for (int rank = 0; rank < size; rank++) {
        if (!numbers[hosts[rank]])
            numbers[hosts[rank]] = ++p->host_count;
        p->host_of[rank] = numbers[hosts[rank]] - 1;
    }
    free(numbers);
    seat_ranks(p);
    bound_nodes(p);
    p->flat = flat;
    return p;
}

void placement_destroy(placement *p)
{
    if (p)
        free(p->flat);
    free(p);
}

bool placement_next_subtree(const placement *p, range seats, int *done, range *ranks)
{
    int end = seats.first + seats.count;
    while (*done < seats.count) {
        /* A range that wraps around is two ranges. */
        int seat = seats.first + *done;
        bool wrapped = seat >= p->size;
        int least = wrapped ? 0 : seats.first;
        int limit = wrapped ? end - p->size : end;
        seat -= wrapped ? p->size : 0;

        int node = p->leaves + p->rank_at[seat];
        int width = 1;
        for (; node > 1 && p->lowest[node / 2] >= least && p->highest[node / 2] < limit; node /= 2)
            width *= 2;
        ranks->first = node * width - p->leaves;
        ranks->count = width < p->size - ranks->first ? width : p->size - ranks->first;

        /* A subtree counts at its lowest seat. */
        bool seated_together = p->highest[node] - p->lowest[node] < ranks->count;
        *done += seated_together ? ranks->count : 1;
        if (p->lowest[node] == seat)
            return true;
    }
    return false;
}
