/* Each algorithm, forced: it runs where it can, and every call is right whether it can or not. */
#include "support/oracle.h"
#include "support/suite.h"

#include <stdlib.h>
#include <string.h>

#define ONE(kind) (1U << (kind))
#define COPIES (ONE(FIRST_FOLD) - ONE(BROADCAST))
#define EVERYTHING (ONE(COLLECTIVE_COUNT) - 1)

typedef struct {
    const char *name;
    unsigned serves;
    bool in_host;
} algorithm;

static const algorithm algorithms[] = {
    {"exchange", COPIES, true},
    {"flat", ONE(ALLREDUCE) | ONE(REDUCE) | ONE(SCAN) | ONE(EXSCAN), true},
    {"slices", ONE(ALLREDUCE) | ONE(REDUCE), true},
    {"climb", ONE(ALLREDUCE), true},
    {"direct", EVERYTHING, false},
    {"doubling", ONE(ALLREDUCE) | ONE(SCAN) | ONE(EXSCAN) | ONE(BARRIER), false},
    {"halving", ONE(ALLREDUCE) | ONE(REDUCE_SCATTER) | ONE(ALLGATHER), false},
    {"bruck", ONE(ALLGATHER) | ONE(ALLTOALL), false},
    {"pairwise", ONE(REDUCE_SCATTER) | ONE(ALLTOALL) | ONE(ALLTOALLV), false},
    {"tree", ONE(BROADCAST) | ONE(REDUCE) | ONE(GATHER) | ONE(SCATTER), false},
    {"ring", ONE(ALLREDUCE) | ONE(REDUCE_SCATTER) | ONE(ALLGATHER) | ONE(ALLGATHERV) | ONE(BROADCAST), false},
};

static const char *algorithm_of(tutti_comm *comm, collective kind, size_t count)
{
    arguments a = collective_plain(kind, tutti_size(comm), count);
    CHECK_OK(collective_call(comm, &a, NULL));
    collective_free(&a);
    tutti_stats stats;
    CHECK_OK(tutti_comm_stats(comm, &stats));
    return stats.algorithm;
}

static void check_that_it_runs(const member *me, const algorithm *forced)
{
    for (collective kind = 0; kind < COLLECTIVE_COUNT; kind++) {
        const char *ran = algorithm_of(me->comm, kind, 4);
        if (forced->serves & ONE(kind) && !strstr(ran, forced->name))
            FAIL("%s ran as %s, though %s was forced", shapes[kind].name, ran, forced->name);
    }
}

static void forced(member *me)
{
    const algorithm *a = me->argument;
    check_that_it_runs(me, a);
    uint64_t random = random_branch(random_seed(), (uint64_t)me->size << 16 | me->venue | (uint64_t)a->serves << 32);
    for (collective kind = 0; kind < COLLECTIVE_COUNT; kind++) {
        int trials = !(a->serves & ONE(kind)) ? 1 : SCALED(me->size > 9 ? 1 : 24 / __builtin_popcount(a->serves) + 1);
        for (int i = 0; i < trials; i++) {
            size_t most_bytes = i == 1 ? SCALED(8) * MIB / (size_t)me->size : 32 * KIB;
            trial t = trial_draw(kind, algebra_draw(kind, &random), me->size, most_bytes, &random);
            t.algebra.tame = strcmp(a->name, "ring") == 0;
            oracle_run(me, &t, 1);
        }
    }
}

/* A forced ring leaves the one tree, but all ranks still get the same bits, close to the exact sum. */
static void ring_on_floats_is_alike_everywhere(member *me)
{
    enum { COUNT = 1000 };
    float values[COUNT];
    double exact[COUNT] = {0};
    for (int rank = 0; rank < me->size; rank++) {
        uint64_t random = random_branch(random_seed(), (uint64_t)rank);
        for (int i = 0; i < COUNT; i++) {
            float value = (float)(1 + random_below(&random, 1 << 24)) / (float)(1 + rank);
            exact[i] += value;
            if (rank == me->rank)
                values[i] = value;
        }
    }
    CHECK_OK(tutti_allreduce(me->comm, values, values, COUNT, TUTTI_F32, TUTTI_SUM, NULL));
    float first[COUNT];
    CHECK_OK(tutti_broadcast(me->comm, values, first, COUNT, TUTTI_F32, 0, NULL));
    for (int i = 0; i < COUNT; i++)
        CHECK(values[i] == first[i] && values[i] > exact[i] * 0.99999 && values[i] < exact[i] * 1.00001);
}

static void rules_pick_by_collective_and_size(member *me)
{
    CHECK(strstr(algorithm_of(me->comm, ALLREDUCE, 256), "doubling"));
    CHECK(strstr(algorithm_of(me->comm, ALLREDUCE, 257), "ring"));
    CHECK(strstr(algorithm_of(me->comm, ALLGATHER, 1), "direct"));
    tutti_comm *copy;
    CHECK_OK(tutti_comm_dup(me->comm, &copy));
    CHECK(strstr(algorithm_of(copy, ALLREDUCE, 257), "ring"));
    CHECK_OK(tutti_comm_destroy(copy));
}

#define RULES "allreduce:0-1k=doubling,broadcast=bruck,allreduce=ring,direct"

int main(int argc, char **argv)
{
    /* Where a host's algorithms and the schedules are tried. Climbing differs from flat only above 8 ranks.
     * Sanitizers take 5 and 9 ranks. */
    static const struct {
        int size;
        unsigned in_host;
        unsigned schedules;
    } places[] = {
        {2, PROCESSES, TCP},
        {3, THREADS, TCP | SPREAD},
        {4, MIXED, THREADS | HALVES},
        {5, PROCESSES, TCP | UCX | HALVES},
        {6, THREADS, MIXED | ROUND_ROBIN},
        {7, PROCESSES, TCP | HOST_PAIRS},
        {8, THREADS, THREADS},
        {9, PROCESSES, THREADS},
        {16, MIXED, THREADS},
        {33, THREADS, THREADS},
    };
    world worlds[3 + COUNT_OF(places) * COUNT_OF(algorithms)] = {
        WORLD(ring_on_floats_is_alike_everywhere, 5, PROCESSES | TCP | HALVES, .tune = "ring"),
        WORLD(rules_pick_by_collective_and_size, 3, THREADS | TCP, .tune = RULES),
        WORLD(rules_pick_by_collective_and_size, 4, PROCESSES | HALVES, .environment = "TUTTI_TUNE=" RULES),
    };
    size_t count = 3;
    for (size_t i = 0; i < COUNT_OF(places); i++)
        for (const algorithm *a = algorithms; a < algorithms + COUNT_OF(algorithms); a++)
            if ((places[i].size > 8 || strcmp(a->name, "climb") != 0) &&
                (!SANITIZED || places[i].size == 5 || places[i].size == 9))
                worlds[count++] =
                    (world)WORLD(forced, places[i].size, a->in_host ? places[i].in_host : places[i].schedules,
                                 .argument = a, .tune = a->name);
    return suite_run(argc, argv, worlds, count);
}
