/* Ranks that disagree, die, stop or never come. */
#include "client.h"

#include "support/process.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

/* Rank 1 differs from the others. A rank that only sends learns of it at its next call. */
static void disagree(member *me, ncclComm_t comm, int difference, size_t count)
{
    static const char *const phrases[][2] = {
        {"x f32", "passed"}, {"i32", "f32"}, {"max", "sum"}, {"root 1", "root 0"}, {"allreduce", "reduce"}};
    bool odd = me->rank == 1;
    float *src = zeroed(2 * count * sizeof *src);
    float *dst = zeroed((2 * count + 1) * sizeof *dst);
    count <<= odd && difference == 0;
    dst[count] = 7;
    ncclDataType_t type = odd && difference == 1 ? ncclInt : ncclFloat;
    ncclRedOp_t op = odd && difference == 2 ? ncclMax : ncclSum;
    ncclResult_t result = odd && difference == 4
                              ? ncclAllReduce(src, dst, count, type, op, comm, NULL)
                              : ncclReduce(src, dst, count, type, op, odd && difference == 3, comm, NULL);
    if (result == ncclSuccess)
        result = try_sum(comm, &(int){0});
    CHECK_RESULT(result, ncclInvalidUsage, "rank 1", phrases[difference][0], phrases[difference][1]);
    CHECK_RESULT(async_error(comm), ncclInvalidUsage, "rank 1");
    CHECK(dst[count] == 7);
    free(src);
    free(dst);
}

static void calls_that_disagree(member *me)
{
    ncclComm_t all = join_world(me);
    for (int i = 0; i < 10; i++) {
        ncclComm_t comm;
        doing("difference %d", i);
        MUST(ncclCommSplit(all, 0, 0, &comm, NULL));
        disagree(me, comm, i / 2, i % 2 ? MIB / 2 : 1);
        MUST(ncclCommDestroy(comm));
    }
    MUST(ncclCommDestroy(all));
}

static void one_rank_is_refused(member *me)
{
    ncclComm_t comm = join_world(me);
    int value = 0;
    ncclResult_t result = ncclAllReduce(&value, &value, 1, me->rank ? ncclNumTypes : ncclInt, ncclSum, comm, NULL);
    CHECK_RESULT(result, me->rank ? ncclInvalidArgument : ncclInvalidUsage, "12 is not a type",
                 me->rank ? "" : "rank 1");
    world_meet(me);
    MUST(ncclCommAbort(comm));
}

/* One thread makes all the calls that should succeed, so that no load can make them late. */
static void a_rank_never_arrives(member *me)
{
    (void)me;
    ncclComm_t comms[2];
    ncclComm_t parts[2];
    MUST(ncclCommInitAll(comms, 2, NULL));
    MUST(ncclGroupStart());
    for (int rank = 0; rank < 2; rank++)
        MUST(ncclCommSplit(comms[rank], 0, 0, &parts[rank], NULL));
    MUST(ncclGroupEnd());
    int value = 0;
    CHECK_RESULT(try_sum(comms[0], &value), ncclTimeout, "rank 1");
    CHECK_RESULT(ncclRecv(&value, 1, ncclInt, 0, parts[1], NULL), ncclTimeout, "rank 0");
    CHECK_RESULT(async_error(comms[1]), ncclTimeout, "rank 1");
    for (int rank = 0; rank < 2; rank++) {
        MUST(ncclCommAbort(comms[rank]));
        MUST(ncclCommAbort(parts[rank]));
    }
    ncclUniqueId id;
    MUST(ncclGetUniqueId(&id));
    CHECK_RESULT(ncclCommInitRank(&comms[0], 2, id, 0), ncclTimeout);
    CHECK(!comms[0]);
}

static void survivors_go_on(member *me)
{
    ncclComm_t comm = join_world(me);
    float *values = zeroed(MIB);
    world_meet(me);
    ncclResult_t result = ncclSuccess;
    for (int i = 0; result == ncclSuccess; i++) {
        if (me->rank == 0 && i == 3)
            world_signal(0, SIGKILL);
        result = polled(comm, ncclAllReduce(values, values, MIB / sizeof *values, ncclFloat, ncclSum, comm, NULL));
    }
    CHECK_RESULT(result, ncclRemoteError, "rank 0");
    CHECK_RESULT(async_error(comm), ncclRemoteError, "rank 0");
    world_meet(me);
    ncclComm_t survivors;
    MUST(polled(comm, ncclCommShrink(comm, (int[]){0}, 1, &survivors, NULL, NCCL_SHRINK_ABORT)));
    MUST(ncclCommAbort(comm));
    probe(survivors, me->rank - 1, me->size - 1);
    MUST(ncclCommDestroy(survivors));
    free(values);
}

static void an_idle_watchdog_sees_a_death(member *me)
{
    ncclComm_t comm = join_world(me);
    world_meet(me);
    if (me->rank == 1)
        world_signal(1, SIGKILL);
    while (async_error(comm) == ncclSuccess)
        sleep_ms(1);
    CHECK_RESULT(async_error(comm), ncclRemoteError, "rank 1", "died");
    MUST(ncclCommAbort(comm));
}

static void a_rank_dies_while_joining(member *me)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    ncclUniqueId id = share_id(me, 0, 0, NULL);
    ncclComm_t comm;
    ncclResult_t result = ncclCommInitRankConfig(&comm, me->size + 1, id, me->rank, &config);
    world_meet(me);
    if (me->rank == 0)
        world_signal(0, SIGKILL);
    CHECK(polled(comm, result) != ncclSuccess);
    CHECK(try_sum(comm, &(int){0}) != ncclSuccess);
    MUST(ncclCommAbort(comm));
}

static void one_thread_gives_up(member *me)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    ncclComm_t comm;
    CHECK_RESULT(ncclCommInitRankConfig(&comm, 2, share_id(me, me->rank, 1 + me->rank, NULL), 0, &config),
                 ncclInProgress);
    MUST(ncclCommAbort(comm));

    comm = join_world(me);
    world_meet(me);
    int value = 0;
    if (me->rank == 0) {
        CHECK_RESULT(ncclAllReduce(&value, &value, 1, ncclInt, ncclSum, comm, NULL), ncclInProgress);
    } else {
        while (async_error(comm) == ncclSuccess)
            sleep_ms(1);
        CHECK_RESULT(async_error(comm), ncclRemoteError, "rank 0 aborted");
    }
    MUST(ncclCommAbort(comm));
    world_meet(me);
}

static void a_receive_that_is_only_polled(member *me)
{
    enum { POSTED };
    ncclComm_t comm = join_world(me);
    size_t count = SCALED(10) * MIB;
    char *bytes = zeroed(count);
    if (me->rank == 0) {
        CHECK_RESULT(ncclRecv(bytes, count, ncclChar, 1, comm, NULL), ncclInProgress);
        note_write(POSTED, 1);
        MUST(polled(comm, ncclInProgress));
    } else {
        bytes[count - 1] = (char)note_await(POSTED);
        MUST(polled(comm, ncclSend(bytes, count, ncclChar, 0, comm, NULL)));
    }
    CHECK_EQUAL(bytes[count - 1], 1);
    MUST(ncclCommDestroy(comm));
    free(bytes);
}

/* ---- From a second thread ---- */

typedef struct {
    ncclComm_t comm;
    bool grouped;
    ncclResult_t result;
    pthread_t thread;
} worker;

static void *sum_until_failure(void *argument)
{
    worker *w = argument;
    for (int value = 0; w->result == ncclSuccess;) {
        if (w->grouped)
            MUST(ncclGroupStart());
        w->result = try_sum(w->comm, &value);
        if (w->grouped)
            w->result = ncclGroupEnd();
    }
    return NULL;
}

static void abort_beside_a_stopped_peer(member *me)
{
    ncclComm_t all = join_world(me);
    worker workers[2] = {{.grouped = false}, {.grouped = true}};
    for (int i = 0; i < 2; i++)
        MUST(ncclCommSplit(all, 0, 0, &workers[i].comm, NULL));
    world_meet(me);
    if (me->rank == 0)
        world_signal(1, SIGSTOP);
    for (int i = 0; me->rank == 0 && i < 2; i++) {
        CHECK_EQUAL(pthread_create(&workers[i].thread, NULL, sum_until_failure, &workers[i]), 0);
        sleep_ms(30);
        MUST(ncclCommAbort(workers[i].comm));
        pthread_join(workers[i].thread, NULL);
        CHECK_RESULT(ncclCommAbort(workers[i].comm), ncclInvalidArgument, "aborted");
        /* On a loaded machine the abort may come before the call. */
        CHECK(workers[i].result == ncclRemoteError || workers[i].result == ncclInvalidArgument);
    }
    if (me->rank == 0) {
        MUST(ncclCommAbort(all));
        world_signal(1, SIGKILL);
    }
    world_meet(me);
}

static void aborts_at_any_moment(member *me)
{
    uint64_t random = random_seed();
    for (int i = 0; i < SCALED(50); i++) {
        doing("round %d", i);
        worker w = {.grouped = i % 2};
        MUST(ncclCommInitAll(&w.comm, me->size, NULL));
        CHECK_EQUAL(pthread_create(&w.thread, NULL, sum_until_failure, &w), 0);
        sleep_us((int64_t)random_below(&random, 500));
        MUST(ncclCommAbort(w.comm));
        pthread_join(w.thread, NULL);
    }
    process_check_released(false);
}

static void revoke_then_split(member *me)
{
    worker w = {.comm = join_world(me)};
    world_meet(me);
    if (me->rank == 0)
        CHECK_EQUAL(pthread_create(&w.thread, NULL, sum_until_failure, &w), 0);
    sleep_ms(20);
    MUST(ncclCommRevoke(w.comm, NCCL_REVOKE_DEFAULT));
    if (me->rank == 0)
        pthread_join(w.thread, NULL);
    MUST(async_error(w.comm));
    CHECK_RESULT(try_sum(w.comm, &(int){0}), ncclInvalidUsage, "revoked");
    CHECK_RESULT(ncclCommFinalize(w.comm), ncclInvalidUsage, "revoked");
    ncclComm_t part;
    MUST(polled(w.comm, ncclCommSplit(w.comm, 0, -me->rank, &part, NULL)));
    MUST(ncclCommDestroy(w.comm));
    probe(part, me->size - 1 - me->rank, me->size);
    MUST(ncclCommDestroy(part));
}

static const world worlds[] = {
    NCCL_WORLD(calls_that_disagree, 3, PROCESSES),
    NCCL_WORLD(one_rank_is_refused, 2, PROCESSES),
    NCCL_WORLD(a_rank_never_arrives, 1, THREADS, .environment = "TUTTI_TIMEOUT=200ms"),
    NCCL_WORLD(survivors_go_on, 4, PROCESSES | HALVES),
    NCCL_WORLD(survivors_go_on, 3, TCP, .argument = NONBLOCKING),
    NCCL_WORLD(an_idle_watchdog_sees_a_death, 3, PROCESSES | SPREAD),
    NCCL_WORLD(a_rank_dies_while_joining, 3, PROCESSES, .environment = "TUTTI_JOIN_TIMEOUT=1s"),
    NCCL_WORLD(one_thread_gives_up, 2, THREADS | TCP, .argument = NONBLOCKING),
    NCCL_WORLD(a_receive_that_is_only_polled, 2, PROCESSES | TCP, .argument = NONBLOCKING),
    NCCL_WORLD(abort_beside_a_stopped_peer, 2, PROCESSES | TCP),
    NCCL_WORLD(aborts_at_any_moment, 1, THREADS),
    NCCL_WORLD(revoke_then_split, 3, THREADS | TCP),
    NCCL_WORLD(revoke_then_split, 2, PROCESSES, .argument = NONBLOCKING),
};
SUITE_MAIN(worlds)
