/* Groups, and one thread driving many ranks. */
#include "support/oracle.h"
#include "support/suite.h"

#include <pthread.h>
#include <stdlib.h>

/* Ranks list the communicators in different orders, and every rank sends before it receives. */
static void a_group_takes_any_mix(member *me)
{
    size_t bytes = MIB;
    tutti_comm *comms[2] = {me->comm, copy_of(me->comm)};
    int sums[2] = {1, 2};
    char *src = pattern_create(bytes, (uint64_t)me->rank);
    char *dst = zeroed((size_t)me->size * bytes);
    tutti_comm *part = NULL;
    CHECK_OK(tutti_group_start());
    for (int peer = 0; peer < me->size; peer++)
        CHECK_OK(tutti_send(me->comm, src, bytes, TUTTI_U8, peer, 0, NULL));
    for (int i = 0, k = me->rank % 2; i < 2; i++, k = !k)
        CHECK_OK(tutti_allreduce(comms[k], &sums[k], &sums[k], 1, TUTTI_I32, TUTTI_SUM, NULL));
    CHECK_OK(tutti_comm_split(me->comm, 0, -me->rank, &part));
    for (int peer = 0; peer < me->size; peer++)
        CHECK_OK(tutti_recv(me->comm, dst + (size_t)peer * bytes, bytes, TUTTI_U8, peer, 0, NULL, NULL));
    CHECK_OK(tutti_group_end(NULL));

    CHECK(sums[0] == me->size && sums[1] == 2 * me->size);
    for (int peer = 0; peer < me->size; peer++)
        pattern_check(dst + (size_t)peer * bytes, bytes, (uint64_t)peer);
    oracle_probe(part, me->size - 1 - me->rank, me->size);
    CHECK_OK(tutti_comm_destroy(part));
    CHECK_OK(tutti_comm_destroy(comms[1]));
    free(src);
    free(dst);
}

static void calls_start_at_the_outermost_end(member *me)
{
    int src = 0;
    int sum = -1;
    CHECK_OK(tutti_group_start());
    CHECK_OK(tutti_group_start());
    CHECK_OK(tutti_allreduce(me->comm, &src, &sum, 1, TUTTI_I32, TUTTI_SUM, NULL));
    CHECK_OK(tutti_group_end(NULL));
    world_meet(me);
    CHECK_EQUAL(sum, -1);
    src = 1;
    CHECK_OK(tutti_group_end(NULL));
    CHECK_EQUAL(sum, me->size);

    CHECK_REFUSED(tutti_group_end(NULL), "group");
    tutti_request *request = request_of(NULL, TUTTI_NONBLOCKING);
    CHECK_OK(tutti_group_start());
    CHECK_OK(tutti_group_end(request));
    CHECK_OK(request_finish(request));
}

static void a_group_can_be_persistent(member *me)
{
    int sent = 0;
    int received = 0;
    int sum = 0;
    tutti_request *request = request_of(me->comm, TUTTI_PERSISTENT);
    CHECK_OK(tutti_group_start());
    CHECK_OK(tutti_recv(me->comm, &received, 1, TUTTI_I32, (me->rank + me->size - 1) % me->size, 0, NULL, NULL));
    CHECK_OK(tutti_allreduce(me->comm, &sent, &sum, 1, TUTTI_I32, TUTTI_SUM, NULL));
    CHECK_OK(tutti_send(me->comm, &sent, 1, TUTTI_I32, (me->rank + 1) % me->size, 0, NULL));
    CHECK_OK(tutti_group_end(request));
    for (sent = 1; sent < 10; sent++) {
        CHECK_OK(tutti_request_start(request));
        CHECK_OK(tutti_request_wait(request));
        CHECK(received == sent && sum == sent * me->size);
        tutti_stats stats;
        CHECK_OK(tutti_request_stats(request, &stats));
        CHECK_EQUAL(stats.calls, 3);
    }
    CHECK_OK(tutti_request_destroy(request));
}

static void the_end_reports_a_refused_call(member *me)
{
    int value = 1;
    CHECK_OK(tutti_group_start());
    CHECK_REFUSED(tutti_broadcast(me->comm, &value, &value, 1, TUTTI_I32, 77, NULL), "77");
    CHECK_OK(tutti_allreduce(me->comm, &value, &value, 1, TUTTI_I32, TUTTI_SUM, NULL));
    CHECK_REFUSED(tutti_group_end(NULL), "77");
    CHECK_EQUAL(value, me->size);
    CHECK_EQUAL(sum_of(me->comm, 1), me->size);
}

static void the_end_waits_for_all_and_reports_a_failure(member *me)
{
    tutti_comm *copy = copy_of(me->comm);
    world_meet(me);
    if (me->rank == 1) {
        CHECK_OK(tutti_comm_abort(copy, "out of patience"));
        sleep_ms(30);
    }
    int value = 1;
    CHECK_OK(tutti_group_start());
    tutti_barrier(copy, NULL);
    CHECK_OK(tutti_allreduce(me->comm, &value, &value, 1, TUTTI_I32, TUTTI_SUM, NULL));
    CHECK_STATUS(tutti_group_end(NULL), TUTTI_ABORTED, "out of patience");
    CHECK_EQUAL(value, me->size);
    tutti_comm_destroy(copy);
}

static void *sum_outside_any_group(void *argument)
{
    member *me = argument;
    CHECK_EQUAL(sum_of(me->comm, 1), me->size);
    CHECK_REFUSED(tutti_group_end(NULL), "group");
    return NULL;
}

static void a_group_belongs_to_its_thread(member *me)
{
    CHECK_OK(tutti_group_start());
    pthread_t thread;
    CHECK_EQUAL(pthread_create(&thread, NULL, sum_outside_any_group, me), 0);
    pthread_join(thread, NULL);
    CHECK_OK(tutti_group_end(NULL));
}

enum { DRIVEN = 5 };

/* Runs `call` for each `rank` inside a group. */
#define FOR_ALL_RANKS(call)                                                                                            \
    do {                                                                                                               \
        CHECK_OK(tutti_group_start());                                                                                 \
        for (int rank = 0; rank < DRIVEN; rank++)                                                                      \
            CHECK_OK(call);                                                                                            \
        CHECK_OK(tutti_group_end(NULL));                                                                               \
    } while (0)

static void check_driven(tutti_comm **comms, const int *sizes)
{
    int sums[DRIVEN];
    static const int one = 1;
    FOR_ALL_RANKS(tutti_allreduce(comms[rank], &one, &sums[rank], 1, TUTTI_I32, TUTTI_SUM, NULL));
    for (int rank = 0; rank < DRIVEN; rank++)
        CHECK(sums[rank] == sizes[rank] && tutti_size(comms[rank]) == sizes[rank]);
}

static void one_thread_runs_a_communicators_whole_life(member *me)
{
    static const int all[DRIVEN] = {5, 5, 5, 5, 5};
    tutti_comm *joined[DRIVEN];
    tutti_comm *parts[DRIVEN];
    tutti_comm *copies[DRIVEN];
    tutti_comm *shrunk[DRIVEN];
    int64_t values[DRIVEN] = {7, 6, -2, 9, 8};
    FOR_ALL_RANKS(tutti_comm_join(me->id, rank, DRIVEN, NULL, &joined[rank]));
    check_driven(joined, all);
    FOR_ALL_RANKS(tutti_comm_split(joined[rank], rank % 2, 0, &parts[rank]));
    check_driven(parts, (int[]){3, 2, 3, 2, 3});
    FOR_ALL_RANKS(tutti_comm_dup(joined[rank], &copies[rank]));
    FOR_ALL_RANKS(tutti_comm_agree(copies[rank], &values[rank]));
    FOR_ALL_RANKS(tutti_comm_shrink(copies[rank], NULL, 0, &shrunk[rank]));
    check_driven(shrunk, all);
    FOR_ALL_RANKS(tutti_comm_destroy(joined[rank]));
    FOR_ALL_RANKS(tutti_comm_destroy(parts[rank]));
    FOR_ALL_RANKS(tutti_comm_destroy(copies[rank]));
    for (int rank = 0; rank < DRIVEN; rank++) {
        CHECK_EQUAL(values[rank], -2);
        CHECK_OK(tutti_comm_destroy(shrunk[rank]));
    }
}

#define SOME (MIXED | TCP | HALVES)

static const world worlds[] = {
    WORLD(a_group_takes_any_mix, 4, ANYWHERE),
    WORLD(calls_start_at_the_outermost_end, 1, THREADS),
    WORLD(calls_start_at_the_outermost_end, 3, SOME),
    WORLD(a_group_can_be_persistent, 3, SOME),
    WORLD(the_end_reports_a_refused_call, 3, SOME),
    WORLD(the_end_waits_for_all_and_reports_a_failure, 3, SOME),
    WORLD(a_group_belongs_to_its_thread, 2, PROCESSES),
    WORLD(one_thread_runs_a_communicators_whole_life, 1, PROCESSES | TCP | UCX, .unjoined = true),
};

SUITE_MAIN(worlds)
