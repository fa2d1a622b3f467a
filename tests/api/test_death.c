/* Ranks that die, leave or are cut off. */
#include "support/oracle.h"
#include "support/process.h"
#include "support/suite.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

static int victim_of(const member *me)
{
    return *(const int *)me->argument;
}

/* The failure blames the victim and nobody else. */
static void check_failed(const member *me, tutti_status status)
{
    CHECK_STATUS(status, TUTTI_RANK_FAILED);
    for (int rank = 0; rank < me->size; rank++)
        if (blames(rank) != (rank == victim_of(me)))
            FAIL("about rank %d: %s", rank, tutti_last_error());
}

/* Survivors leave as soon as they fail, which must not earn them the blame. */
static void killed_in_the_middle_of_a_call(member *me)
{
    size_t count = 2 * MIB;
    char *data = zeroed(count);
    tutti_request *request = request_of(me->comm, TUTTI_NONBLOCKING);
    tutti_status status = TUTTI_OK;
    for (int round = 0; status == TUTTI_OK; round++) {
        memset(data, 1, count);
        status = tutti_allreduce(me->comm, data, data, count, TUTTI_U8, TUTTI_SUM, request);
        if (me->rank == victim_of(me) && round == 2) {
            tutti_request_test(request);
            world_signal(me->rank, SIGKILL);
        }
        status = status ? status : tutti_request_wait(request);
        CHECK(status || (data[0] == me->size && memcmp(data, data + 1, count - 1) == 0));
    }
    free(data);
    check_failed(me, status);
    check_failed(me, tutti_barrier(me->comm, NULL));
    tutti_request_destroy(request);
}

/* No survivor has ever exchanged data with the victim, or is waiting for it. */
static void bystanders_hear_of_a_death(member *me)
{
    world_meet(me);
    if (me->rank == victim_of(me)) {
        sleep_ms(20);
        world_signal(me->rank, SIGKILL);
    }
    if (me->rank % 2) {
        check_failed(me, tutti_recv(me->comm, NULL, 0, TUTTI_U8, me->rank, 0, NULL, NULL));
        return;
    }
    while (tutti_comm_check(me->comm) == TUTTI_OK)
        sleep_ms(1);
    check_failed(me, tutti_comm_check(me->comm));
}

static void other_communicators_keep_working(member *me)
{
    int victim = victim_of(me);
    tutti_comm *rest = part_of(me->comm, me->rank != victim);
    tutti_comm *reversed;
    CHECK_OK(tutti_comm_split(me->comm, 0, -me->rank, &reversed));
    world_meet(me);
    if (me->rank == victim)
        world_signal(me->rank, SIGKILL);
    check_failed(me, tutti_barrier(me->comm, NULL));
    CHECK_STATUS(tutti_barrier(reversed, NULL), TUTTI_RANK_FAILED);
    CHECK_BLAMES(me->size - 1 - victim);
    tutti_comm *copy = copy_of(rest);
    oracle_probe(copy, me->rank - (me->rank > victim), me->size - 1);
    tutti_comm_destroy(reversed);
    CHECK_OK(tutti_comm_destroy(copy));
    CHECK_OK(tutti_comm_destroy(rest));
}

static void check_only_its_calls_fail(member *me)
{
    while (process_is_running(world_pid(victim_of(me))) && !note_is_written(victim_of(me)))
        sleep_ms(1);
    sleep_ms(20);
    CHECK_OK(tutti_comm_check(me->comm));
    int value = 0;
    CHECK_OK(me->rank == 0 ? tutti_send(me->comm, &value, 1, TUTTI_I32, 2, 0, NULL)
                           : tutti_recv(me->comm, &value, 1, TUTTI_I32, 0, 0, NULL, NULL));
    note_write(me->rank, 0);
    note_await(2 - me->rank);
    check_failed(me, tutti_allreduce(me->comm, &value, &value, 1, TUTTI_I32, TUTTI_SUM, NULL));
}

static void a_rank_that_exited_fails_only_calls_that_need_it(member *me)
{
    world_meet(me);
    if (me->rank == victim_of(me))
        exit(EXIT_SUCCESS);
    check_only_its_calls_fail(me);
}

/* The victim lives on, and keeps another communicator. */
static void a_rank_that_destroyed_fails_only_calls_that_need_it(member *me)
{
    tutti_comm *kept = copy_of(me->comm);
    if (me->rank == victim_of(me)) {
        CHECK_OK(tutti_comm_destroy(me->comm));
        me->comm = NULL;
        note_write(me->rank, 0);
    } else {
        check_only_its_calls_fail(me);
    }
    CHECK_EQUAL(sum_of(kept, 1), me->size);
    CHECK_OK(tutti_comm_destroy(kept));
}

/* The victim only loses its sockets. The last of the living must leave it the memory that it still reads. */
static void a_rank_that_is_taken_for_dead_keeps_its_memory(member *me)
{
    world_meet(me);
    for (int fd = 3; me->rank == victim_of(me) && fd < 256; fd++)
        shutdown(fd, SHUT_RDWR);
    while (tutti_comm_check(me->comm) == TUTTI_OK)
        sleep_ms(1);
    world_meet(me);
    if (me->rank != victim_of(me)) {
        tutti_comm_destroy(me->comm);
        me->comm = NULL;
    }
    world_meet(me);
    if (me->comm)
        CHECK_STATUS(tutti_comm_check(me->comm), TUTTI_RANK_FAILED, "died");
}

static void a_lost_host_is_reported(member *me)
{
    CHECK_EQUAL(sum_of(me->comm, 1), me->size);
    world_meet(me);
    if (me->rank == victim_of(me))
        world_cut("2");
    world_meet(me);
    if (me->rank == victim_of(me)) {
        CHECK_STATUS(tutti_barrier(me->comm, NULL), TUTTI_RANK_FAILED);
    } else {
        check_failed(me, tutti_barrier(me->comm, NULL));
        CHECK(strstr(tutti_last_error(), "host2"));
    }
    world_meet(me);
}

/* It is stopped for longer than a host may be silent, while data piles up before it. */
static void a_stopped_rank_is_not_dead(member *me)
{
    size_t count = 16 * MIB;
    char *data = zeroed(count);
    tutti_request *request = request_of(me->comm, TUTTI_NONBLOCKING);
    CHECK_OK(tutti_allreduce(me->comm, data, data, count, TUTTI_U8, TUTTI_SUM, request));
    if (me->rank == 0) {
        world_signal(victim_of(me), SIGSTOP);
        sleep_ms(3000);
        world_signal(victim_of(me), SIGCONT);
    }
    CHECK_OK(request_finish(request));
    CHECK_EQUAL(sum_of(me->comm, 1), me->size);
    free(data);
}

static const int ranks[] = {0, 1, 2};

#define VICTIM(rank) .argument = (&ranks[rank])
#define IMPATIENT "TUTTI_HOST_TIMEOUT=2s"

static const world worlds[] = {
    WORLD(killed_in_the_middle_of_a_call, 2, APART, VICTIM(1)),
    WORLD(killed_in_the_middle_of_a_call, 5, APART, VICTIM(0)),
    WORLD(killed_in_the_middle_of_a_call, 7, APART | ROUND_ROBIN, VICTIM(2)),
    WORLD(bystanders_hear_of_a_death, 4, APART, VICTIM(0)),
    WORLD(bystanders_hear_of_a_death, 13, PROCESSES | TCP | SPREAD, VICTIM(2)),
    WORLD(other_communicators_keep_working, 4, APART, VICTIM(0)),
    WORLD(a_rank_that_exited_fails_only_calls_that_need_it, 3, APART, VICTIM(1)),
    WORLD(a_rank_that_destroyed_fails_only_calls_that_need_it, 3, ANYWHERE, VICTIM(1)),
    WORLD(a_rank_that_is_taken_for_dead_keeps_its_memory, 2, PROCESSES, VICTIM(1)),
    WORLD(a_lost_host_is_reported, 6, SPREAD, VICTIM(2), .environment = IMPATIENT),
    WORLD(a_stopped_rank_is_not_dead, 3, SPREAD, VICTIM(1), .environment = IMPATIENT),
};

SUITE_MAIN(worlds)
