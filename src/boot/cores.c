#include "boot/cores.h"

#include "base/compiler.h"
#include "boot/machine.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

typedef int comparison(const void *, const void *);

cores cores_read(int rank)
{
    cores c = {.kernel = machine_kernel(), .rank = (uint16_t)rank};
    if (sched_getaffinity(0, sizeof c.affinity, (cpu_set_t *)c.affinity) != 0)
        memset(c.affinity, 0xff, sizeof c.affinity);
    c.quota = machine_quota(&c.quota_group);
    return c;
}

static int by_kernel(const void *a, const void *b)
{
    return memcmp(&((const cores *)a)->kernel, &((const cores *)b)->kernel, sizeof(uint64_t));
}

static int by_affinity(const void *a, const void *b)
{
    return memcmp(((const cores *)a)->affinity, ((const cores *)b)->affinity, sizeof((cores){0}.affinity));
}

static int by_quota_group(const void *a, const void *b)
{
    return memcmp(&((const cores *)a)->quota_group, &((const cores *)b)->quota_group, sizeof(uint64_t));
}

/* Sorts the ranks into runs of equals, and returns whether `holds` is true of any run. Visits them all. */
static bool any_run(cores *ranks, int count, comparison *compare, bool (*holds)(cores *, int))
{
    qsort(ranks, (size_t)count, sizeof *ranks, compare);
    bool found = false;
    for (int first = 0, end = 1; end <= count; end++) {
        if (end < count && compare(&ranks[first], &ranks[end]) == 0)
            continue;
        found |= holds(&ranks[first], end - first);
        first = end;
    }
    return found;
}

static bool outnumber_cores(cores *ranks, int count)
{
    int core_count = 0;
    for (size_t word = 0; word < COUNT_OF(ranks->affinity); word++) {
        uint64_t either = 0;
        for (int i = 0; i < count; i++)
            either |= ranks[i].affinity[word];
        core_count += __builtin_popcountll(either);
    }
    return count > core_count;
}

static bool exceed_quota(cores *ranks, int count)
{
    return ranks->quota && (uint32_t)count * 1000 > ranks->quota;
}

static bool judge_kernel(cores *ranks, int count)
{
    bool crowded = outnumber_cores(ranks, count) || any_run(ranks, count, by_affinity, outnumber_cores) ||
                   any_run(ranks, count, by_quota_group, exceed_quota);
    for (int i = 0; i < count; i++)
        ranks[i].crowded = crowded;
    return crowded;
}

void cores_judge(cores *ranks, int count)
{
    any_run(ranks, count, by_kernel, judge_kernel);
}
