/* Late ranks: timeouts, warnings, the idle callback and abort. */
#include "support/oracle.h"
#include "support/process.h"
#include "support/suite.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LATE = 1, TIMEOUT_MS = 300 };

static tutti_request *request_timed(tutti_mode mode, int64_t timeout_ms)
{
    tutti_request_options options = {sizeof options, mode, .timeout_ms = timeout_ms};
    tutti_request *request;
    CHECK_OK(tutti_request_create(NULL, &options, &request));
    return request;
}

static void join_with(member *me, tutti_options options)
{
    options.size = sizeof options;
    CHECK_OK(tutti_comm_join(me->id, me->rank, me->size, &options, &me->comm));
}

/* All collectives wait at once, each on its own split, in which the ranks are reversed. The barrier behind each catches
 * the ranks that need nothing from the late one. */
static void a_timeout_names_the_late_rank_in_every_call(member *me)
{
    tutti_comm *parts[COLLECTIVE_COUNT];
    arguments calls[COLLECTIVE_COUNT];
    tutti_request *requests[COLLECTIVE_COUNT][2];
    int late = me->size - 1 - LATE;
    for (collective kind = 0; kind < COLLECTIVE_COUNT; kind++)
        CHECK_OK(tutti_comm_split(me->comm, 0, -me->rank, &parts[kind]));
    world_meet(me);
    for (collective kind = 0; me->rank != LATE && kind < COLLECTIVE_COUNT; kind++) {
        calls[kind] = collective_plain(kind, me->size, kind % 2 ? 1 : 50000);
        calls[kind].root = shapes[kind].from_root ? late : 0;
        for (int i = 0; i < 2; i++)
            requests[kind][i] = request_timed(TUTTI_NONBLOCKING, 3 * TIMEOUT_MS);
        CHECK_OK(collective_call(parts[kind], &calls[kind], requests[kind][0]));
        CHECK_OK(tutti_barrier(parts[kind], requests[kind][1]));
    }
    for (collective kind = 0; me->rank != LATE && kind < COLLECTIVE_COUNT; kind++) {
        doing("%s", shapes[kind].name);
        CHECK_STATUS(tutti_request_wait(requests[kind][1]), TUTTI_TIMEOUT);
        CHECK_BLAMES(late);
        for (int i = 0; i < 2; i++)
            tutti_request_destroy(requests[kind][i]);
        collective_free(&calls[kind]);
    }
    world_meet(me);
    for (collective kind = 0; kind < COLLECTIVE_COUNT; kind++)
        tutti_comm_destroy(parts[kind]);
    CHECK_EQUAL(sum_of(me->comm, 1), me->size);
}

static void a_timeout_shows_the_late_ranks_last_call(member *me)
{
    CHECK_OK(tutti_broadcast(me->comm, NULL, NULL, 0, TUTTI_U8, 0, NULL));
    tutti_request *request = request_timed(TUTTI_BLOCKING, TIMEOUT_MS);
    char pid[32];
    snprintf(pid, sizeof pid, "pid %d", world_pid(LATE));
    int64_t start = now_ms();
    world_meet(me);
    if (me->rank != LATE) {
        CHECK_STATUS(tutti_barrier(me->comm, request), TUTTI_TIMEOUT, "barrier #2", "broadcast #1", pid);
        CHECK_BLAMES(LATE);
        CHECK_BETWEEN(now_ms() - start, TIMEOUT_MS - 1, SOON_MS);
    }
    world_meet(me);
    /* Until the news reaches its host, the late rank could still finish on what the others have sent. */
    while (tutti_comm_check(me->comm) == TUTTI_OK)
        sleep_ms(1);
    CHECK_STATUS(tutti_barrier(me->comm, NULL), TUTTI_TIMEOUT);
    CHECK_BLAMES(LATE);
    world_meet(me);
    tutti_request_destroy(request);
}

/* The late rank answers nothing, and yet is not taken for dead. Splits inherit the timeout. */
static void a_stopped_rank_times_out(member *me)
{
    join_with(me, (tutti_options){.timeout_ms = 2000});
    tutti_comm *copy = copy_of(me->comm);
    world_meet(me);
    if (me->rank == LATE) {
        note_await(0);
    } else {
        world_signal(LATE, SIGSTOP);
        tutti_comm *part;
        CHECK_STATUS(tutti_comm_split(copy, 0, 0, &part), TUTTI_TIMEOUT);
        CHECK_BLAMES(LATE);
        note_write(me->rank, 0);
        note_await(2 - me->rank);
        world_signal(LATE, SIGCONT);
    }
    tutti_comm_destroy(copy);
    CHECK_EQUAL(sum_of(me->comm, 1), me->size);
}

static void messages_time_out(member *me)
{
    char *data = zeroed(8 * MIB);
    tutti_request *request = request_timed(TUTTI_BLOCKING, TIMEOUT_MS);
    tutti_comm *copy = copy_of(me->comm);
    if (me->rank == 0) {
        CHECK_STATUS(tutti_recv(me->comm, data, 1, TUTTI_U8, LATE, 0, NULL, request), TUTTI_TIMEOUT, "recv");
        CHECK_BLAMES(LATE);
    } else if (me->rank == 2) {
        CHECK_STATUS(tutti_send(copy, data, 8 * MIB, TUTTI_U8, LATE, 0, request), TUTTI_TIMEOUT, "send");
        CHECK_BLAMES(LATE);
    }
    free(data);
    world_meet(me);
    tutti_request_destroy(request);
    tutti_comm_destroy(copy);
}

static void a_request_may_wait_longer_than_its_communicator(member *me)
{
    join_with(me, (tutti_options){.timeout_ms = 1000});
    tutti_request *request = request_timed(TUTTI_BLOCKING, TUTTI_FOREVER);
    sleep_ms(me->rank == LATE ? 1300 : 0);
    CHECK_OK(tutti_barrier(me->comm, request));
    CHECK_OK(tutti_request_destroy(request));
}

static void a_late_rank_gets_one_warning(member *me)
{
    CHECK_OK(tutti_broadcast(me->comm, NULL, NULL, 0, TUTTI_U8, 0, NULL));
    tutti_request *request = request_of(me->comm, TUTTI_NONBLOCKING);
    world_meet(me);
    process_capture_start();
    if (me->rank == LATE)
        note_await(0);
    CHECK_OK(tutti_barrier(me->comm, request));
    if (me->rank != LATE) {
        CHECK_STATUS(tutti_request_wait_for(request, 1500), TUTTI_PENDING);
        note_write(0, 0);
    }
    CHECK_OK(request_finish(request));
    char *text = process_capture_end();
    if (me->rank == 0 && (!strstr(text, "rank 1") || !strstr(text, "broadcast #1") || strchr(text, '\n')[1]))
        FAIL("the warning was: %s", text);
    free(text);
}

static bool give_up_when_noted(void *calls)
{
    ++*(atomic_int *)calls;
    return note_is_written(0);
}

static void the_idle_callback_can_abort(member *me)
{
    atomic_int calls = 0;
    join_with(me, (tutti_options){.idle = me->rank == 0 ? give_up_when_noted : NULL, .idle_context = &calls});
    tutti_comm *copy = copy_of(me->comm);
    world_meet(me);
    if (me->rank == LATE) {
        sleep_ms(100);
        note_write(0, 0);
    } else {
        CHECK_STATUS(tutti_barrier(copy, NULL), TUTTI_ABORTED);
        CHECK(me->rank == 0 ? calls > 0 : blames(0));
    }
    world_meet(me);
    tutti_comm_destroy(copy);
    tutti_comm_destroy(me->comm);
    me->comm = NULL;
}

static void the_idle_callback_can_abort_a_join(member *me)
{
    atomic_int calls = 0;
    note_write(0, 0);
    tutti_options options = {sizeof options, .idle = give_up_when_noted, .idle_context = &calls};
    CHECK_STATUS(tutti_comm_join(me->id, 0, 2, &options, &me->comm), TUTTI_ABORTED);
    CHECK(!me->comm && calls > 0);
}

static void *abort_soon(void *comm)
{
    sleep_ms(50);
    CHECK_OK(tutti_comm_abort(comm, "the user pressed 100%s stop"));
    return NULL;
}

/* The stopped rank is in the middle of the call, and hears the reason when it wakes. */
static void abort_needs_no_peer(member *me)
{
    size_t count = 4 * MIB;
    char *data = zeroed(count);
    pthread_t thread = 0;
    tutti_status status = TUTTI_OK;
    tutti_request *request = request_of(me->comm, TUTTI_NONBLOCKING);
    for (int round = 0; status == TUTTI_OK; round++) {
        status = tutti_allreduce(me->comm, data, data, count, TUTTI_U8, TUTTI_SUM, request);
        if (me->rank == 0 && round == 1) {
            world_signal(LATE, SIGSTOP);
            CHECK_EQUAL(pthread_create(&thread, NULL, abort_soon, me->comm), 0);
        }
        status = status ? status : tutti_request_wait(request);
    }
    free(data);
    CHECK_STATUS(status, TUTTI_ABORTED, "the user pressed 100%s stop");
    CHECK_BLAMES(0);
    tutti_request_destroy(request);
    note_write(me->rank, 0);
    if (me->rank == 0) {
        pthread_join(thread, NULL);
        tutti_comm_destroy(me->comm);
        me->comm = NULL;
        note_await(2);
        world_signal(LATE, SIGCONT);
    }
    world_meet(me);
}

static void abort_ends_one_communicator(member *me)
{
    tutti_comm *copy = copy_of(me->comm);
    int value;
    world_meet(me);
    if (me->rank == 2) {
        CHECK_OK(tutti_comm_abort(copy, NULL));
        CHECK_OK(tutti_comm_abort(copy, "second thoughts"));
    }
    CHECK_STATUS(tutti_recv(copy, &value, 1, TUTTI_I32, TUTTI_ANY_SOURCE, 0, NULL, NULL), TUTTI_ABORTED);
    CHECK(blames(2) && !strstr(tutti_last_error(), "second thoughts"));
    CHECK_STATUS(tutti_comm_check(copy), TUTTI_ABORTED);
    CHECK_STATUS(tutti_send(copy, &value, 1, TUTTI_I32, 0, 0, NULL), TUTTI_ABORTED);
    CHECK_STATUS(tutti_comm_dup(copy, &(tutti_comm *){NULL}), TUTTI_ABORTED);
    for (collective kind = 0; kind < COLLECTIVE_COUNT; kind++) {
        arguments a = collective_plain(kind, me->size, 1);
        CHECK_STATUS(collective_call(copy, &a, NULL), TUTTI_ABORTED);
        collective_free(&a);
    }
    tutti_comm_destroy(copy);
    CHECK_OK(tutti_comm_check(me->comm));
    oracle_probe(me->comm, me->rank, me->size);
}

static atomic_bool outcome_seen;

static void note_outcome(tutti_status status, void *context)
{
    (void)status;
    (void)context;
    outcome_seen = true;
}

/* The receive is left to the background, and then blocks. Each time, a long transfer keeps its rank from resting. */
static void a_call_times_out_beside_busy_ones(member *me)
{
    enum { COUNT = 2000, BYTES = 32 * MIB };
    char *data = zeroed(2 * BYTES);
    join_with(me, (tutti_options){.timeout_ms = TIMEOUT_MS});
    for (int blocks = 0; blocks < 2; blocks++) {
        tutti_comm *busy = copy_of(me->comm);
        tutti_comm *quiet = copy_of(me->comm);
        tutti_request *traffic = request_timed(TUTTI_NONBLOCKING, TUTTI_FOREVER);
        CHECK_OK(tutti_group_start());
        for (int i = 0; i < COUNT; i++) {
            CHECK_OK(tutti_send(busy, data, BYTES, TUTTI_U8, 0, 0, NULL));
            CHECK_OK(tutti_recv(busy, data + BYTES, BYTES, TUTTI_U8, 0, 0, NULL, NULL));
        }
        CHECK_OK(tutti_group_end(traffic));
        outcome_seen = false;
        tutti_request_options options = {sizeof options, .callback = note_outcome};
        tutti_request *receive = NULL;
        if (!blocks)
            CHECK_OK(tutti_request_create(quiet, &options, &receive));
        tutti_status status = tutti_recv(quiet, NULL, 0, TUTTI_U8, 0, 0, NULL, receive);
        while (receive && !outcome_seen)
            sleep_ms(1);
        CHECK_STATUS(receive ? request_finish(receive) : status, TUTTI_TIMEOUT);
        CHECK_OK(tutti_comm_abort(busy, NULL));
        CHECK_STATUS(request_finish(traffic), TUTTI_ABORTED);
        tutti_comm_destroy(busy);
        tutti_comm_destroy(quiet);
    }
    free(data);
}

static bool give_up_once(void *asked)
{
    return note_is_written(0) && !atomic_exchange((atomic_bool *)asked, true);
}

static void the_idle_callback_aborts_a_whole_group(member *me)
{
    static atomic_bool asked;
    join_with(me, (tutti_options){.idle = me->rank == 0 ? give_up_once : NULL, .idle_context = &asked});
    tutti_comm *copy = copy_of(me->comm);
    world_meet(me);
    if (me->rank == 0) {
        note_write(0, 0);
        CHECK_OK(tutti_group_start());
        CHECK_OK(tutti_barrier(me->comm, NULL));
        CHECK_OK(tutti_barrier(copy, NULL));
        CHECK_STATUS(tutti_group_end(NULL), TUTTI_ABORTED);
    }
    world_meet(me);
    tutti_comm_destroy(copy);
}

/* The news of the abort comes while the stopped rank has not yet made the communicator. */
static void an_abort_reaches_a_rank_that_is_still_splitting(member *me)
{
    for (int round = 0; round < 8; round++) {
        tutti_comm *copy;
        tutti_request *request = request_of(me->comm, TUTTI_NONBLOCKING);
        CHECK_OK(tutti_barrier(me->comm, NULL));
        if (me->rank == 0) {
            note_await(round);
            world_signal(LATE, SIGSTOP);
        }
        CHECK_OK(tutti_group_start());
        CHECK_OK(tutti_comm_dup(me->comm, &copy));
        CHECK_OK(tutti_group_end(request));
        note_write(round, 0);
        CHECK_OK(request_finish(request));
        if (me->rank == 0)
            CHECK_OK(tutti_comm_abort(copy, "bad configuration"));
        else
            CHECK_STATUS(tutti_barrier(copy, NULL), TUTTI_ABORTED, "bad configuration");
        tutti_comm_destroy(copy);
        if (me->rank == 0) {
            sleep_ms(10);
            world_signal(LATE, SIGCONT);
        }
    }
}

#define SOME (PROCESSES | TCP | HALVES)

static const world worlds[] = {
    WORLD(a_timeout_names_the_late_rank_in_every_call, 4, MIXED | TCP | HALVES),
    WORLD(a_timeout_shows_the_late_ranks_last_call, 5, SOME | THREADS),
    WORLD(a_stopped_rank_times_out, 3, PROCESSES | SPREAD, .unjoined = true),
    WORLD(messages_time_out, 3, SOME | UCX),
    WORLD(a_request_may_wait_longer_than_its_communicator, 2, MIXED, .unjoined = true),
    WORLD(a_late_rank_gets_one_warning, 2, PROCESSES | HALVES, .environment = "TUTTI_WARN_AFTER=300ms"),
    WORLD(the_idle_callback_can_abort, 3, SOME, .unjoined = true),
    WORLD(the_idle_callback_can_abort_a_join, 1, PROCESSES | TCP, .unjoined = true),
    WORLD(abort_needs_no_peer, 3, APART),
    WORLD(abort_ends_one_communicator, 3, ANYWHERE),
    WORLD(a_call_times_out_beside_busy_ones, 1, PROCESSES, .unjoined = true),
    WORLD(the_idle_callback_aborts_a_whole_group, 2, PROCESSES, .unjoined = true),
    WORLD(an_abort_reaches_a_rank_that_is_still_splitting, 2, TCP | HALVES),
};

SUITE_MAIN(worlds)
