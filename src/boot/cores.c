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

static int least(int a, int b)
{
    return a < b ? a : b;
}

/* Sorts the ranks into runs of equals, and returns the least that `spare` gives for any. */
static int least_of_runs(cores *ranks, int count, comparison *compare, int (*spare)(cores *, int))
{
    qsort(ranks, (size_t)count, sizeof *ranks, compare);
    int found = INT16_MAX;
    for (int first = 0, end = 1; end <= count; end++) {
        if (end < count && compare(&ranks[first], &ranks[end]) == 0)
            continue;
        found = least(found, spare(&ranks[first], end - first));
        first = end;
    }
    return found;
}

static int spare_cores(cores *ranks, int count)
{
    int core_count = 0;
    for (size_t word = 0; word < COUNT_OF(ranks->affinity); word++) {
        uint64_t either = 0;
        for (int i = 0; i < count; i++)
            either |= ranks[i].affinity[word];
        core_count += __builtin_popcountll(either);
    }
    return core_count - count;
}

static int spare_quota(cores *ranks, int count)
{
    return ranks->quota ? (int)(ranks->quota / 1000) - count : INT16_MAX;
}

static int judge_kernel(cores *ranks, int count)
{
    int spare = least(spare_cores(ranks, count), least_of_runs(ranks, count, by_affinity, spare_cores));
    spare = least(spare, least_of_runs(ranks, count, by_quota_group, spare_quota));
    for (int i = 0; i < count; i++)
        ranks[i].spare_count = (int16_t)(spare < INT16_MIN ? INT16_MIN : spare);
    return spare;
}

void cores_judge(cores *ranks, int count)
{
    least_of_runs(ranks, count, by_kernel, judge_kernel);
}
