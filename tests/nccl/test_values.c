/* Results: the whole matrix, and the inputs on which other libraries have gone wrong. */
#include "matrix.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void matches_the_oracle(member *me)
{
    ncclComm_t comm = join_world(me);
    matrix_run(me, comm, NULL);
    MUST(ncclCommDestroy(comm));
}

static void narrow_floats_round_once(member *me)
{
    enum { ONE = 0x3f80, TWO_FIFTY_SIX = 0x4380, TWO_SIXTY_FOUR = 0x4384 };
    ncclComm_t comm = join_world(me);
    for (int large = 0; large < me->size; large++) {
        uint16_t value = me->rank == large ? TWO_FIFTY_SIX : ONE;
        MUST(ncclAllReduce(&value, &value, 1, ncclBfloat16, ncclSum, comm, NULL));
        CHECK_EQUAL(value, TWO_SIXTY_FOUR);
    }
    MUST(ncclCommDestroy(comm));
}

static void bits_do_not_depend_on_position(member *me)
{
    enum { ROW = 37 };
    ncclComm_t comm = join_world(me);
    uint64_t random = random_branch(random_seed(), (uint64_t)me->rank);
    float row[ROW];
    float alone[ROW];
    for (int i = 0; i < ROW; i++)
        row[i] = ldexpf((float)random_below(&random, 1 << 24), -(int)random_below(&random, 30));
    MUST(ncclAllReduce(row, alone, ROW, ncclFloat, ncclSum, comm, NULL));
    for (size_t bytes = KIB; bytes <= (SANITIZED ? 1 : 64) * MIB; bytes *= 16) {
        size_t count = bytes / sizeof(float);
        float *many = zeroed(bytes);
        for (size_t i = 0; i < count; i++)
            many[i] = row[i % ROW];
        MUST(ncclAllReduce(many, many, count, ncclFloat, ncclSum, comm, NULL));
        for (size_t i = 0; i < count; i++)
            CHECK(many[i] == alone[i % ROW]);
        free(many);
    }
    MUST(ncclCommDestroy(comm));
}

static void all_ranks_get_the_same_bits(member *me)
{
    ncclComm_t all = join_world(me);
    for (int size = 3; size <= me->size; size++) {
        ncclComm_t comm;
        MUST(ncclCommSplit(all, me->rank < size ? 0 : NCCL_SPLIT_NOCOLOR, 0, &comm, NULL));
        if (!comm)
            continue;
        float value = (float[]){1e8F, 1, -1e8F, 1}[me->rank % 4];
        MUST(ncclAllReduce(&value, &value, 1, ncclFloat, ncclSum, comm, NULL));
        /* Each 1 is lost beside its left neighbour, and each four ranks then cancel. */
        CHECK(value == (size % 4 == 1 || size % 4 == 2 ? 1e8F : 0));
        MUST(ncclCommDestroy(comm));
    }
    MUST(ncclCommDestroy(all));
}

static void averages(member *me)
{
    ncclComm_t comm = join_world(me);
    float blocks[3] = {3.0F * me->rank, 6.0F * me->rank, 9.0F * me->rank};
    MUST(ncclReduceScatter(blocks, &blocks[me->rank], 1, ncclFloat, ncclAvg, comm, NULL));
    CHECK(blocks[me->rank] == 3.0F * (me->rank + 1));
    int whole[] = {me->rank ? 2 : 1, me->rank ? -2 : -1};
    MUST(ncclAllReduce(whole, whole, 2, ncclInt, ncclAvg, comm, NULL));
    CHECK(whole[0] == 1 && whole[1] == -1);
    MUST(ncclCommDestroy(comm));
}

static void extremes(member *me)
{
    enum { COUNT = 67 };
    ncclComm_t comm = join_world(me);
    for (ncclRedOp_t op = ncclMax; op <= ncclMin; op++) {
        for (int turn = 0; turn < me->size; turn++) {
            float values[COUNT] = {0};
            values[5] = values[COUNT - 1] = me->rank == turn ? NAN : 1;
            MUST(ncclAllReduce(values, values, COUNT, ncclFloat, op, comm, NULL));
            CHECK(isnan(values[5]) && isnan(values[COUNT - 1]) && values[6] == 0);
        }
        for (ncclDataType_t type = ncclUint8; type <= ncclUint64; type += 2) {
            uint64_t largest = type == ncclUint8 ? UINT8_MAX : type == ncclUint32 ? UINT32_MAX : UINT64_MAX;
            uint64_t value = me->rank == 1 ? largest : 0;
            MUST(ncclAllReduce(&value, &value, 1, type, op, comm, NULL));
            CHECK(value == (op == ncclMax ? largest : 0));
        }
    }
    for (size_t count = 1; count <= 100; count++) {
        int8_t values[100];
        memset(values, 100, sizeof values);
        MUST(ncclAllReduce(values, values, count, ncclInt8, ncclSum, comm, NULL));
        for (size_t i = 0; i < COUNT_OF(values); i++)
            CHECK_EQUAL(values[i], i < count ? 300 - 256 : 100);
    }
    MUST(ncclCommDestroy(comm));
}

static void empty_and_read_only_buffers(member *me)
{
    static const int constants[] = {1, 2, 3};
    ncclComm_t comm = join_world(me);
    MUST(ncclAllReduce(NULL, NULL, 0, ncclFloat, ncclSum, comm, NULL));
    MUST(ncclAlltoAll(NULL, NULL, 0, ncclFloat, comm, NULL));
    MUST(ncclGroupStart());
    MUST(ncclBroadcast(NULL, NULL, 0, ncclFloat, 1, comm, NULL));
    MUST(ncclSend(NULL, 0, ncclFloat, (me->rank + 1) % 3, comm, NULL));
    MUST(ncclRecv(NULL, 0, ncclFloat, (me->rank + 2) % 3, comm, NULL));
    MUST(ncclGroupEnd());
    int block;
    MUST(ncclReduceScatter(constants, &block, 1, ncclInt, ncclSum, comm, NULL));
    CHECK_EQUAL(block, 3 * constants[me->rank]);
    MUST(ncclCommDestroy(comm));
}

/* Over 4 GiB of addresses on little memory: one window again and again, and a page of its own under each mark. */
static void counts_past_32_bits(member *me)
{
    const size_t marks[] = {0, (1UL << 30) - 1, 1UL << 30, (1UL << 31) - 1, 1UL << 31, (1UL << 31) + 2};
    const size_t window_bytes = 4 * MIB;
    const size_t count = (1UL << 31) + 3;
    const size_t page_bytes = (size_t)getpagesize();
    int window = memfd_create("window", 0);
    char *span = mmap(NULL, 2 * count + window_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(span != MAP_FAILED && ftruncate(window, (off_t)window_bytes) == 0);
    for (char *at = span; at < span + 2 * count; at += window_bytes)
        CHECK(mmap(at, window_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE, window, 0) == at);
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        char *page = span + 2 * marks[i] / page_bytes * page_bytes;
        CHECK(mmap(page, page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == page);
    }
    uint16_t *values = (uint16_t *)span;
    for (size_t i = 0; me->rank == 0 && i < COUNT_OF(marks); i++)
        values[marks[i]] = (uint16_t)(i + 1);
    ncclComm_t comm = join_world(me);
    MUST(ncclBcast(values, count, ncclHalf, 0, comm, NULL));
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        CHECK_EQUAL(values[marks[i]], i + 1);
    MUST(ncclCommDestroy(comm));
}

static const world worlds[] = {
    NCCL_WORLD(matches_the_oracle, 1, THREADS),
    NCCL_WORLD(matches_the_oracle, 3, PROCESSES, .argument = NONBLOCKING),
    NCCL_WORLD(matches_the_oracle, 5, MIXED | HALVES),
    NCCL_WORLD(narrow_floats_round_once, 9, THREADS | ROUND_ROBIN),
    NCCL_WORLD(bits_do_not_depend_on_position, 3, PROCESSES),
    NCCL_WORLD(all_ranks_get_the_same_bits, 9, MIXED),
    NCCL_WORLD(averages, 3, PROCESSES | TCP),
    NCCL_WORLD(extremes, 3, PROCESSES),
    NCCL_WORLD(empty_and_read_only_buffers, 3, PROCESSES | TCP),
    NCCL_WORLD(counts_past_32_bits, 2, SANITIZED ? 0 : PROCESSES),
};
SUITE_MAIN(worlds)
