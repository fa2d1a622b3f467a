/* Every collective, type, operator and mode on CUDA buffers against the serial oracle, bit for bit. */
#include "gpu.h"

#define ANY_KIND ((1U << STORAGE_KINDS) - 1)

/* A real GPU gets the whole matrix. */
#define TIMES(count) (ON_HARDWARE ? 4 * (count) : SCALED(count))

static uint64_t open_rank(const member *me, unsigned kinds)
{
    uint64_t random = random_branch(random_seed(), (uint64_t)me->size << 16 | me->venue);
    gpu_open(me, (me->rank + me->size) % 3);
    gpu_keep_buffers_in(kinds, random_branch(random, (uint64_t)me->rank));
    return random;
}

static bool must_be_kernel(const member *me, const trial *t)
{
    bool may_be_staged = t->algebra.op == OP_USER || t->kind == REDUCE_SCATTERV;
    return me->venue & (THREADS | ONE_THREAD | PROCESSES | MIXED) && gpu_are_peers(me->size) && !may_be_staged;
}

static void every_type_and_operator(member *me)
{
    uint64_t random = open_rank(me, 1 << PLAIN);
    int kinds = COLLECTIVE_COUNT - FIRST_FOLD;
    int each = ON_HARDWARE ? kinds : 1;
    size_t odds = ON_HARDWARE ? 1 : (SANITIZED ? 4 : 1) * (1 + (size_t)me->size / 6);
    for (tutti_type type = 0; type < TUTTI_TYPE_COUNT; type++)
        for (int op = 0; op < OP_KINDS; op++) {
            int first = (int)random_below(&random, (size_t)kinds);
            bool drawn = random_below(&random, odds) == 0;
            for (int i = 0; drawn && i < each && algebra_is_defined(type, op); i++) {
                trial t = trial_draw(FIRST_FOLD + (first + i) % kinds, algebra_of(type, op), me->size, 0, &random);
                t.count = 1 + random_below(&random, me->size > 9 ? 20 : 300);
                oracle_run(me, &t, 1);
                CHECK(ran_as_kernel(me->comm) || !must_be_kernel(me, &t));
            }
        }
}

static void run_sequence(member *me, int batches, size_t most_bytes, uint64_t random)
{
    for (int i = 0; i < batches; i++) {
        trial trials[ORACLE_MOST_TRIALS];
        int count = random_below(&random, 3) ? 1 : 1 + (int)random_below(&random, ORACLE_MOST_TRIALS);
        for (int k = 0; k < count; k++)
            trials[k] = trial_draw_any(me->size, most_bytes, &random);
        oracle_run(me, trials, count);
    }
}

static void all_on_devices(member *me)
{
    run_sequence(me, TIMES(200 / me->size + 2), 128 * KIB, open_rank(me, 1 << PLAIN));
}

/* Each rank draws each buffer's kind by itself, and mostly the one that would let a kernel run. */
static void mixed_kinds(member *me)
{
    uint64_t random = open_rank(me, ANY_KIND);
    for (int i = 0; i < TIMES(160 / me->size); i++) {
        uint64_t own = random_branch(random_next(&random), (uint64_t)me->rank);
        gpu_keep_buffers_in(random_below(&own, (size_t)me->size) ? 1 << PLAIN : ANY_KIND, own);
        run_sequence(me, 1, 128 * KIB, random_next(&random));
    }
}

/* Blocks of several pieces, which are still coming down while the host works. Rank 0 has host buffers if it is told. */
static void long_blocks(member *me)
{
    uint64_t random = open_rank(me, me->rank == 0 && me->argument ? 1 << PAGEABLE : 1 << PLAIN);
    for (collective kind = BROADCAST; kind < COLLECTIVE_COUNT; kind++) {
        algebra a = algebra_of(kind < FIRST_FOLD ? TUTTI_I16 : TUTTI_F32, TUTTI_SUM);
        trial t = trial_draw(kind, a, me->size, 0, &random);
        t.count = ((ON_HARDWARE ? 40 : 2) * MIB + random_below(&random, MIB)) / a.bytes;
        if (ON_HARDWARE || !SANITIZED || random_below(&random, 6) == 0)
            oracle_run(me, &t, 1);
    }
}

#define DETECT .memory = TUTTI_MEMORY_DETECT
#define TWO_DEVICES DETECT, .environment = "STAND_IN_DEVICES=2"

static const world worlds[] = {
    WORLD(every_type_and_operator, 1, THREADS, DETECT),
    WORLD(every_type_and_operator, 2, PROCESSES, DETECT),
    WORLD(every_type_and_operator, 3, THREADS | TCP, TWO_DEVICES),
    WORLD(every_type_and_operator, 5, MIXED, TWO_DEVICES),
    WORLD(every_type_and_operator, 7, ONE_THREAD, DETECT),
    WORLD(every_type_and_operator, 8, THREADS, DETECT),
    WORLD(every_type_and_operator, 29, ONE_THREAD, DETECT),
    WORLD(every_type_and_operator, 64, ONE_THREAD, DETECT),

    WORLD(all_on_devices, 1, THREADS, DETECT),
    WORLD(all_on_devices, 2, THREADS | PROCESSES, DETECT),
    WORLD(all_on_devices, 3, PROCESSES | ONE_THREAD | HALVES, TWO_DEVICES),
    WORLD(all_on_devices, 6, MIXED | THREADS, DETECT, .environment = "STAND_IN_DEVICES=4"),
    WORLD(all_on_devices, 65, ONE_THREAD, DETECT),

    WORLD(mixed_kinds, 2, THREADS | PROCESSES, DETECT),
    WORLD(mixed_kinds, 3, PROCESSES | ONE_THREAD | TCP, DETECT),
    WORLD(mixed_kinds, 5, MIXED | HALVES, TWO_DEVICES),

    WORLD(long_blocks, 2, PROCESSES, TWO_DEVICES),
    WORLD(long_blocks, 2, THREADS, DETECT, .argument = "rank 0 on the host"),
    WORLD(long_blocks, 3, PROCESSES | TCP | HALVES, DETECT, .environment = "TUTTI_CUDA_DIRECT=off"),
};

SUITE_MAIN(worlds)
