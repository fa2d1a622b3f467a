/* Every way to make and to end a communicator. */
#include "client.h"

#include "support/process.h"

#include <sys/resource.h>

enum { RANKS = 4 };

static ncclConfig_t nonblocking(void)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    return config;
}

/* One thread sums for all ranks of one communicator, and then destroys them in a group. */
static void drive_and_destroy(ncclComm_t *comms, int size)
{
    int values[size];
    MUST(ncclGroupStart());
    for (int rank = 0; rank < size; rank++) {
        MUST(ncclCommUserRank(comms[rank], &values[rank]));
        CHECK_EQUAL(values[rank]++, rank);
        MUST(ncclAllReduce(&values[rank], &values[rank], 1, ncclInt, ncclSum, comms[rank], NULL));
        MUST(ncclCommDestroy(comms[rank]));
    }
    MUST(ncclGroupEnd());
    for (int rank = 0; rank < size; rank++)
        CHECK_EQUAL(values[rank], size * (size + 1) / 2);
}

static void all_in_one_thread(member *me)
{
    (void)me;
    ncclComm_t comms[RANKS];
    ncclComm_t parts[RANKS];
    int device;
    MUST(ncclCommInitAll(comms, RANKS, NULL));
    MUST(ncclCommCuDevice(comms[3], &device));
    CHECK_EQUAL(device, 3);
    drive_and_destroy(comms, RANKS);

    MUST(ncclCommInitAll(comms, RANKS, (int[]){1, 1, 0, 1}));
    MUST(ncclGroupStart());
    for (int rank = 0; rank < RANKS; rank++)
        MUST(ncclCommSplit(comms[rank], 0, -rank, &parts[RANKS - 1 - rank], NULL));
    MUST(ncclGroupEnd());
    MUST(ncclCommCuDevice(parts[0], &device));
    CHECK_EQUAL(device, 1);
    drive_and_destroy(comms, RANKS);
    drive_and_destroy(parts, RANKS);

    ncclUniqueId id;
    MUST(ncclGetUniqueId(&id));
    MUST(ncclGroupStart());
    for (int rank = 0; rank < RANKS; rank++)
        MUST(ncclCommInitRank(&comms[rank], RANKS, id, rank));
    CHECK_RESULT(ncclCommCount(comms[0], &device), ncclInvalidUsage, "end its group");
    MUST(ncclGroupEnd());
    drive_and_destroy(comms, RANKS);
    process_check_released(false);
}

static void nonblocking_ranks_need_no_group(member *me)
{
    ncclUniqueId id = share_id(me, 0, 0, NULL);
    ncclConfig_t config = nonblocking();
    ncclComm_t comms[2];
    int values[] = {1, 2};
    CHECK_RESULT(ncclCommInitRankConfig(&comms[0], 2, id, 0, &config), ncclInProgress);
    CHECK_RESULT(async_error(comms[0]), ncclInProgress);
    ncclResult_t result = ncclCommInitRankConfig(&comms[1], 2, id, 1, &config);
    MUST(polled(comms[1], result));
    CHECK_RESULT(ncclAllReduce(values, values, 1, ncclInt, ncclSum, comms[0], NULL), ncclInProgress);
    MUST(try_sum(comms[1], &values[1]));
    MUST(polled(comms[0], ncclInProgress));
    CHECK(values[0] == 3 && values[1] == 3);
    drive_and_destroy(comms, 2);
}

static void bad_requests_make_nothing(member *me)
{
    ncclUniqueId id = share_id(me, 0, 0, NULL);
    ncclComm_t comm = (ncclComm_t)me;
    ncclConfig_t config = {0};
    CHECK_RESULT(ncclCommInitRank(&comm, 2, id, 2), ncclInvalidArgument, "rank 2");
    CHECK(!comm);
    CHECK_RESULT(ncclCommInitRank(&comm, 0, id, 0), ncclInvalidArgument, "not 0");
    CHECK_RESULT(ncclCommInitRank(&comm, 1, (ncclUniqueId){{0}}, 0), ncclInvalidArgument, "id");
    CHECK_RESULT(ncclCommInitRank(NULL, 1, id, 0), ncclInvalidArgument, "null");
    CHECK_RESULT(ncclCommInitRankConfig(&comm, 1, id, 0, &config), ncclInvalidArgument, "NCCL_CONFIG_INITIALIZER");
    CHECK_RESULT(ncclCommInitRankScalable(&comm, 1, 0, 0, &id, NULL), ncclInvalidArgument, "0 ids");
    CHECK_RESULT(ncclCommInitAll(&comm, -1, NULL), ncclInvalidArgument, "-1");
    CHECK_RESULT(ncclCommInitAll(&comm, 1, (int[]){-2}), ncclInvalidArgument, "device -2");
    config = nonblocking();
    CHECK_RESULT(ncclCommInitRankConfig(&comm, 2, id, 2, &config), ncclInvalidArgument, "rank 2");
    CHECK_RESULT(async_error(comm), ncclInvalidArgument, "rank 2");
    MUST(ncclCommAbort(comm));
    config.blocking = 2;
    CHECK_RESULT(ncclCommInitRankConfig(&comm, 1, id, 0, &config), ncclInvalidArgument, "blocking is 2");

    MUST(ncclCommInitRank(&comm, 1, id, 0));
    ncclComm_t child;
    CHECK_RESULT(ncclCommSplit(comm, -2, 0, &child, NULL), ncclInvalidArgument, "-2");
    CHECK_RESULT(ncclCommShrink(comm, (int[]){0}, 1, &child, NULL, 0), ncclInvalidArgument, "cannot exclude rank 0");
    CHECK_RESULT(ncclCommShrink(comm, NULL, 0, &child, NULL, 2), ncclInvalidArgument, "flags");
    CHECK_RESULT(ncclCommGrow(comm, 1, &id, -1, &child, NULL), ncclInvalidArgument, "cannot grow");
    CHECK_RESULT(ncclCommGrow(comm, 2, NULL, -1, &child, NULL), ncclInvalidArgument, "id");
    probe(comm, 0, 1);
    MUST(ncclCommFinalize(comm));
    CHECK_RESULT(try_sum(comm, &config.blocking), ncclInvalidUsage, "finalized");
    CHECK_RESULT(ncclCommFinalize(comm), ncclInvalidUsage, "finalized");
    MUST(async_error(comm));
    MUST(ncclCommDestroy(comm));
    MUST(ncclCommDestroy(NULL));
}

static void joins_with_a_name_and_many_ids(member *me)
{
    ncclUniqueId ids[] = {share_id(me, 1, 0, NULL), share_id(me, 2, 1, NULL), share_id(me, 0, 2, NULL)};
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.commName = "100%s gradients";
    ncclComm_t comm;
    MUST(ncclCommInitRankScalable(&comm, me->size, me->rank, 2, ids, &config));
    probe(comm, me->rank, me->size);
    CHECK_RESULT(ncclBcast(NULL, 0, ncclInt, -1, comm, NULL), ncclInvalidArgument, "\"100%s gradients\"");
    MUST(ncclCommDestroy(comm));

    config.size = offsetof(ncclConfig_t, commName); /* as from an older header */
    MUST(ncclCommInitRankConfig(&comm, me->size, ids[2], me->rank, &config));
    CHECK_RESULT(ncclBcast(NULL, 0, ncclInt, -1, comm, NULL), ncclInvalidArgument, "\"world\"");
    MUST(ncclCommDestroy(comm));
}

static void splits(member *me)
{
    ncclComm_t comm = join_world(me);
    ncclComm_t part;
    MUST(polled(comm, ncclCommSplit(comm, me->rank == 4 ? NCCL_SPLIT_NOCOLOR : me->rank % 2, -me->rank, &part, NULL)));
    MUST(polled(comm, ncclCommFinalize(comm)));
    MUST(ncclCommDestroy(comm));
    CHECK_EQUAL(part == NULL, me->rank == 4);
    if (part)
        probe(part, 1 - me->rank / 2, 2);
    MUST(ncclCommDestroy(part));
}

/* Rank 1 makes no call while the others leave it out, and then comes back as a new rank. */
static void shrinks_and_grows(member *me)
{
    enum { SHRUNK };
    ncclComm_t comm = join_world(me);
    ncclComm_t fewer = NULL;
    ncclComm_t more;
    int rank = me->rank == 1 ? me->size - 1 : me->rank - (me->rank > 1);
    probe(comm, me->rank, me->size);
    world_meet(me);
    if (me->rank != 1) {
        MUST(polled(comm, ncclCommShrink(comm, (int[]){1}, 1, &fewer, NULL, NCCL_SHRINK_DEFAULT)));
        probe(fewer, rank, me->size - 1);
        note_write(SHRUNK, 1);
    }
    note_await(SHRUNK);
    MUST(ncclCommDestroy(comm));

    ncclUniqueId id;
    if (me->rank == 2)
        MUST(ncclCommGetUniqueId(fewer, &id));
    id = share_id(me, 2, 1, &id);
    ncclResult_t result =
        ncclCommGrow(fewer, me->size, me->rank == 1 || me->rank == 2 ? &id : NULL, fewer ? -1 : rank, &more, NULL);
    MUST(polled(more, result));
    probe(more, rank, me->size);
    if (fewer)
        probe(fewer, rank, me->size - 1);
    MUST(ncclCommDestroy(fewer));
    MUST(ncclCommDestroy(more));
}

static void many_come_and_go(member *me)
{
    enum { LIVE = 200 };
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){1024, 1024});
    ncclComm_t comm = join_world(me);
    ncclComm_t live[LIVE] = {NULL};
    size_t resident_bytes = 0;
    for (int i = 0; i < (SANITIZED ? 600 : 10000); i++) {
        doing("communicator %d", i);
        MUST(i % 2 ? ncclCommDestroy(live[i % LIVE]) : ncclCommAbort(live[i % LIVE]));
        MUST(ncclCommSplit(comm, 0, 0, &live[i % LIVE], NULL));
        if (i % 97 == 0)
            probe(live[i % LIVE], me->rank, me->size);
        if (i == 1999)
            resident_bytes = process_resident_bytes();
    }
    CHECK(SANITIZED || process_resident_bytes() < resident_bytes + 4 * MIB);
    for (int i = 0; i < LIVE; i++)
        MUST(ncclCommDestroy(live[i]));
    MUST(ncclCommDestroy(comm));
    process_check_released(true);
}

/* An abort ends a sound communicator too, and must not fail a slower rank's last call. */
static void ends_with_skew(member *me)
{
    ncclComm_t all = join_world(me);
    uint64_t random = random_branch(random_seed(), (uint64_t)me->rank);
    for (int i = 0; i < SCALED(1000); i++) {
        ncclComm_t comm;
        int value = me->rank;
        MUST(ncclCommSplit(all, 0, 0, &comm, NULL));
        if (random_below(&random, 8) == 0)
            sleep_us(200);
        MUST(i % 3 ? ncclBcast(&value, 1, ncclInt, 1, comm, NULL)
                   : ncclAllReduce(&value, &value, 1, ncclInt, ncclAvg, comm, NULL));
        CHECK_EQUAL(value, 1);
        MUST(async_error(comm));
        MUST(i % 2 ? ncclCommDestroy(comm) : ncclCommAbort(comm));
    }
    /* The process then exits with no destroy, and a leak checker can still reach the handle. */
    static volatile ncclComm_t kept;
    probe(kept = all, me->rank, me->size);
}

static const world worlds[] = {
    NCCL_WORLD(all_in_one_thread, 1, THREADS),
    NCCL_WORLD(nonblocking_ranks_need_no_group, 1, THREADS),
    NCCL_WORLD(bad_requests_make_nothing, 1, THREADS),
    NCCL_WORLD(joins_with_a_name_and_many_ids, 3, PROCESSES | SPREAD),
    NCCL_WORLD(splits, 5, THREADS | HALVES),
    NCCL_WORLD(splits, 5, MIXED, .argument = NONBLOCKING),
    NCCL_WORLD(shrinks_and_grows, 4, THREADS | PROCESSES | HALVES),
    NCCL_WORLD(shrinks_and_grows, 4, TCP, .argument = NONBLOCKING),
    NCCL_WORLD(many_come_and_go, 2, PROCESSES),
    NCCL_WORLD(ends_with_skew, 3, PROCESSES),
};
SUITE_MAIN(worlds)
