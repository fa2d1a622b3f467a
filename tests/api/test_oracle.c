/* Every collective, type, operator and mode against the serial oracle, bit for bit. */
#include "support/oracle.h"
#include "support/suite.h"

static uint64_t seed_of(const member *me)
{
    return random_branch(random_seed(), (uint64_t)me->size << 16 | me->venue);
}

/* Each pair meets each folding collective, or in a large world one of them. Sanitizers take a sample. */
static void every_type_and_operator(member *me)
{
    uint64_t random = seed_of(me);
    int kinds = COLLECTIVE_COUNT - FIRST_FOLD;
    int each = me->size > 3 || SANITIZED ? 1 : kinds;
    for (tutti_type type = 0; type < TUTTI_TYPE_COUNT; type++)
        for (int op = 0; op < OP_KINDS; op++) {
            if (SANITIZED && random_below(&random, (size_t)me->size / 2 + 1) != 0)
                continue;
            int first = (int)random_below(&random, (size_t)kinds);
            for (int i = 0; i < each && algebra_is_defined(type, op); i++) {
                trial t = trial_draw(FIRST_FOLD + (first + i) % kinds, algebra_of(type, op), me->size, 0, &random);
                t.count = 1 + random_below(&random, me->size > 9 ? 20 : 140);
                oracle_run(me, &t, 1);
            }
        }
}

static void run_sequence(member *me, int batches, size_t most_bytes)
{
    uint64_t random = random_branch(seed_of(me), most_bytes);
    for (int i = 0; i < batches; i++) {
        trial trials[ORACLE_MOST_TRIALS];
        int count = random_below(&random, 3) ? 1 : 1 + (int)random_below(&random, ORACLE_MOST_TRIALS);
        for (int k = 0; k < count; k++)
            trials[k] = trial_draw_any(me->size, most_bytes, &random);
        oracle_run(me, trials, count);
    }
}

static void random_sequence(member *me)
{
    run_sequence(me, SCALED(160 / me->size + 4), 256 * KIB);
    run_sequence(me, SCALED(60 / me->size + 4), SCALED(24) * MIB / (size_t)(me->size + 1));
}

/* Many tiny calls let ranks that only send run far ahead of the rest. */
static void long_sequence(member *me)
{
    run_sequence(me, SCALED(1500), 64);
}

/* Each collective on both sides of each power of two, where an algorithm or a buffer's round may change. */
static void every_size(member *me)
{
    uint64_t random = seed_of(me);
    for (collective kind = 0; kind < COLLECTIVE_COUNT; kind++)
        for (size_t bytes = 0; bytes <= (SANITIZED ? MIB / 4 : 2 * MIB); bytes = bytes ? 2 * bytes : 1) {
            algebra a = algebra_of(kind < FIRST_FOLD ? TUTTI_U8 : TUTTI_F32, TUTTI_SUM);
            trial t = trial_draw(kind, a, me->size, 0, &random);
            t.count = bytes / a.bytes + (bytes ? random_below(&random, 2) : 0);
            oracle_run(me, &t, 1);
        }
}

static const world worlds[] = {
    WORLD(every_type_and_operator, 1, THREADS),
    WORLD(every_type_and_operator, 2, PROCESSES),
    WORLD(every_type_and_operator, 3, ONE_THREAD | TCP),
    WORLD(every_type_and_operator, 4, MIXED | HALVES),
    WORLD(every_type_and_operator, 5, PROCESSES | UCX | HALVES),
    WORLD(every_type_and_operator, 6, THREADS | ROUND_ROBIN),
    WORLD(every_type_and_operator, 7, PROCESSES | TCP | HOST_PAIRS),
    WORLD(every_type_and_operator, 8, ONE_THREAD),
    WORLD(every_type_and_operator, 9, MIXED),
    WORLD(every_type_and_operator, 16, THREADS),
    WORLD(every_type_and_operator, 33, ONE_THREAD),

    WORLD(random_sequence, 1, THREADS | PROCESSES),
    WORLD(random_sequence, 2, THREADS | ONE_THREAD | PROCESSES | TCP | UCX | HALVES),
    WORLD(random_sequence, 3, ANYWHERE | ONE_THREAD),
    WORLD(random_sequence, 4, PROCESSES | MIXED | TCP | HALVES | ROUND_ROBIN),
    WORLD(random_sequence, 5, ANYWHERE | ONE_THREAD),
    WORLD(random_sequence, 6, THREADS | TCP | HOST_PAIRS),
    WORLD(random_sequence, 7, PROCESSES | TCP | HALVES | SPREAD),
    WORLD(random_sequence, 8, MIXED | TCP | HALVES),
    WORLD(random_sequence, 9, PROCESSES | ONE_THREAD | TCP | ROUND_ROBIN),
    WORLD(random_sequence, 16, THREADS | PROCESSES | TCP | HOST_PAIRS),
    WORLD(random_sequence, 33, THREADS | MIXED | TCP | HALVES),

    WORLD(long_sequence, 2, PROCESSES),
    WORLD(long_sequence, 5, MIXED | TCP | HALVES),

    WORLD(every_size, 2, PROCESSES | UCX),
    WORLD(every_size, 3, THREADS | TCP | HALVES),
};

SUITE_MAIN(worlds)
