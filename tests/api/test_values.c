/* Results that other libraries have got wrong, written out so that they depend on no oracle. */
#include "support/collective.h"
#include "support/suite.h"

#include <fenv.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static void allreduce(const member *me, void *values, size_t count, tutti_type type, tutti_op op)
{
    CHECK_OK(tutti_allreduce(me->comm, values, values, count, type, op, NULL));
}

static void bf16_rounds_once(member *me)
{
    enum { BF16_1 = 0x3f80, BF16_256 = 0x4380, BF16_264 = 0x4384 };
    uint16_t values[9];
    for (int i = 0; i < me->size; i++)
        values[i] = i == me->rank ? BF16_256 : BF16_1;
    allreduce(me, values, COUNT_OF(values), TUTTI_BF16, TUTTI_SUM);
    for (int i = 0; i < me->size; i++)
        CHECK_EQUAL(values[i], BF16_264);
}

static void a_row_has_the_same_bits_at_any_offset(member *me)
{
    enum { ROW = 509 };
    float row[ROW];
    float alone[ROW];
    uint64_t own = random_branch(random_seed(), (uint64_t)me->rank);
    for (int i = 0; i < ROW; i++)
        row[i] = ldexpf((float)(int32_t)random_next(&own), (int)random_below(&own, 12));
    CHECK_OK(tutti_allreduce(me->comm, row, alone, ROW, TUTTI_F32, TUTTI_SUM, NULL));

    uint64_t random = random_seed();
    size_t most = (SANITIZED ? 4 : 64) * MIB / sizeof(float);
    float *values = zeroed(most * sizeof(float));
    for (size_t count = most; count > ROW; count /= 8) {
        size_t offset = random_below(&random, ROW);
        for (size_t i = 0; i < count; i++)
            values[i] = row[(i + offset) % ROW];
        allreduce(me, values, count, TUTTI_F32, TUTTI_SUM);
        for (size_t i = 0; i < count; i++)
            CHECK(values[i] == alone[(i + offset) % ROW]);
    }
    free(values);
}

/* 1e8 swallows a 1 that is added to it, so each pair of ranks gives 1e8 or -1e8. */
static void cancellation_follows_the_tree(member *me)
{
    static const float inputs[] = {1e8F, 1, -1e8F, 1};
    static const float sums[] = {1e8F, 1e8F, 0, 0};
    float prefix;
    CHECK_OK(tutti_scan(me->comm, &inputs[me->rank % 4], &prefix, 1, TUTTI_F32, TUTTI_SUM, NULL));
    CHECK(prefix == sums[me->rank % 4]);
    for (int size = 3; size <= me->size; size++) {
        tutti_comm *part;
        CHECK_OK(tutti_comm_split(me->comm, me->rank < size ? 0 : TUTTI_NO_COLOR, 0, &part));
        float sum = sums[(size - 1) % 4];
        if (part)
            CHECK_OK(tutti_allreduce(part, &inputs[me->rank % 4], &sum, 1, TUTTI_F32, TUTTI_SUM, NULL));
        CHECK(sum == sums[(size - 1) % 4]);
        CHECK_OK(tutti_comm_destroy(part));
    }
}

static void averages(member *me)
{
    float blocks[3] = {3.0F * (float)me->rank, 6.0F * (float)me->rank, 9.0F * (float)me->rank};
    float mine;
    CHECK_OK(tutti_reduce_scatter(me->comm, blocks, &mine, 1, TUTTI_F32, TUTTI_AVG, NULL));
    CHECK(mine == 3.0F * (float)(me->rank + 1));

    int8_t whole[] = {me->rank ? 2 : 1, me->rank ? -2 : -1, 127, -128};
    allreduce(me, whole, COUNT_OF(whole), TUTTI_I8, TUTTI_AVG);
    CHECK(whole[0] == 1 && whole[1] == -1 && whole[2] == 127 && whole[3] == -128);
}

static void nan_wins_min_and_max(member *me)
{
    enum { COUNT = 67 };
    for (int holder = 0; holder < me->size; holder++)
        for (tutti_op op = TUTTI_MAX; op <= TUTTI_MIN; op++) {
            float values[COUNT];
            for (int i = 0; i < COUNT; i++)
                values[i] = me->rank == holder && i % 11 == 0 ? NAN : (float)me->rank;
            allreduce(me, values, COUNT, TUTTI_F32, op);
            for (int i = 0; i < COUNT; i++)
                CHECK(i % 11 ? values[i] == (float)(op == TUTTI_MAX ? me->size - 1 : 0) : isnan(values[i]));
        }
}

static void unsigned_extremes(member *me)
{
    static const tutti_type types[] = {TUTTI_U8, TUTTI_U16, TUTTI_U32, TUTTI_U64};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        uint64_t largest = UINT64_MAX >> (64 - 8 * tutti_type_bytes(types[i]));
        uint64_t least = me->rank % 2 ? largest : 0;
        uint64_t most = least;
        allreduce(me, &least, 1, types[i], TUTTI_MIN);
        allreduce(me, &most, 1, types[i], TUTTI_MAX);
        CHECK(least == 0 && most == largest);
    }
}

static void i16_wraps_alike_at_every_count(member *me)
{
    for (size_t count = 1; count <= 100; count++) {
        int16_t values[100];
        for (size_t i = 0; i < count; i++)
            values[i] = 30000;
        allreduce(me, values, count, TUTTI_I16, TUTTI_SUM);
        for (size_t i = 0; i < count; i++)
            CHECK_EQUAL(values[i], 3 * 30000 - 65536);
    }
}

static void nothing_is_a_call_too(member *me)
{
    const size_t none[3] = {0};
    for (collective kind = 0; kind < COLLECTIVE_COUNT; kind++) {
        doing("%s", shapes[kind].name);
        arguments a = {kind, .type = TUTTI_F32, .src_counts = none, .dst_counts = none};
        CHECK_OK(collective_call(me->comm, &a, NULL));
        int one = 1;
        allreduce(me, &one, 1, TUTTI_I32, TUTTI_SUM);
        CHECK_EQUAL(one, me->size);
    }
}

static void the_callers_rounding_mode_changes_nothing(member *me)
{
    CHECK_EQUAL(fesetround(FE_UPWARD), 0);
    for (size_t count = 1; count < MIB; count *= 300) {
        float *values = zeroed(count * sizeof(float));
        for (size_t i = 0; i < count; i++)
            values[i] = me->rank ? 0x1p-30F : 1;
        allreduce(me, values, count, TUTTI_F32, TUTTI_SUM);
        for (size_t i = 0; i < count; i++)
            CHECK(values[i] == 1);
        free(values);
    }
    CHECK_EQUAL(fegetround(), FE_UPWARD);
}

static void a_send_block_may_serve_all_ranks(member *me)
{
    const size_t counts[3] = {2, 2, 2};
    const size_t same[3] = {1, 1, 1};
    const size_t backwards[3] = {4, 2, 0};
    const int src[3] = {-1, me->rank, 10 + me->rank};
    int dst[6];
    CHECK_OK(tutti_alltoallv(me->comm, src, counts, same, dst, counts, backwards, TUTTI_I32, NULL));
    CHECK_EQUAL(memcmp(dst, (int[]){2, 12, 1, 11, 0, 10}, sizeof dst), 0);
}

#define SOME (PROCESSES | TCP | ROUND_ROBIN)

/* Blocks for each way of travelling, side by side, in calls that follow each other with no rank waiting. */
static void very_uneven_blocks_run_ahead(member *me)
{
    static const size_t lengths[] = {0, 3, 200, 9000, 70001, 262144, 330000, 800003};
    size_t most = lengths[COUNT_OF(lengths) - 1];
    size_t counts[WORLD_MOST_RANKS];
    uint32_t *all;
    CHECK_OK(tutti_alloc(me->comm, ((size_t)me->size + 1) * most * sizeof *all, (void **)&all));
    uint32_t *plain = zeroed(most * sizeof *plain);
    for (uint32_t round = 0; round < 2 * COUNT_OF(lengths); round++) {
        int root = (int)round / 3 % me->size;
        uint32_t *own = round < COUNT_OF(lengths) ? plain : all + (size_t)me->size * most;
        for (int rank = 0; rank < me->size; rank++)
            counts[rank] = lengths[(round + 3 * (size_t)rank) % COUNT_OF(lengths)];
        size_t count = counts[me->rank];
        for (uint32_t i = 0; i < count; i++)
            own[i] = i * 64 + round * 4 + (uint32_t)me->rank;
        CHECK_OK(tutti_gatherv(me->comm, own, count, all, counts, NULL, TUTTI_U32, root, NULL));
        const uint32_t *got = all;
        for (int rank = 0; me->rank == root && rank < me->size; rank++)
            for (uint32_t i = 0; i < counts[rank]; i++)
                CHECK(*got++ == i * 64 + round * 4 + (uint32_t)rank);
        memset(own, 0, count * sizeof *own);
        CHECK_OK(tutti_scatterv(me->comm, all, counts, NULL, own, count, TUTTI_U32, root, NULL));
        for (uint32_t i = 0; i < count; i++)
            CHECK(own[i] == i * 64 + round * 4 + (uint32_t)me->rank);
    }
    free(plain);
    CHECK_OK(tutti_free(all));
}

static const world worlds[] = {
    WORLD(very_uneven_blocks_run_ahead, 2, PROCESSES),
    WORLD(very_uneven_blocks_run_ahead, 4, THREADS | PROCESSES),
    WORLD(bf16_rounds_once, 9, SOME | HALVES),
    WORLD(a_row_has_the_same_bits_at_any_offset, 3, SOME),
    WORLD(cancellation_follows_the_tree, 9, SOME | HALVES),
    WORLD(averages, 3, SOME),
    WORLD(nan_wins_min_and_max, 5, SOME),
    WORLD(unsigned_extremes, 3, SOME),
    WORLD(i16_wraps_alike_at_every_count, 3, SOME),
    WORLD(nothing_is_a_call_too, 3, ANYWHERE),
    WORLD(the_callers_rounding_mode_changes_nothing, 3, SOME),
    WORLD(a_send_block_may_serve_all_ranks, 3, SOME),
};

SUITE_MAIN(worlds)
