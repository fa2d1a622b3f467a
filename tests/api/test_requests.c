/* Requests, callbacks, progress in the background, and statistics. */
#include "support/oracle.h"
#include "support/suite.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    atomic_int runs;
    tutti_status status;
    char message[512];
    tutti_comm *comm; /* if not null, the callback starts a barrier on `then` */
    tutti_request *then;
} outcome;

static void record(tutti_status status, void *context)
{
    outcome *o = context;
    o->status = status;
    strncpy(o->message, tutti_last_error(), sizeof o->message - 1);
    if (o->comm)
        CHECK_OK(tutti_barrier(o->comm, o->then));
    o->runs++;
}

static tutti_request *request_recording(tutti_comm *comm, tutti_mode mode, outcome *o)
{
    tutti_request_options options = {sizeof options, mode, .callback = record, .callback_context = o};
    tutti_request *request;
    CHECK_OK(tutti_request_create(comm, &options, &request));
    return request;
}

static void await_callback(const outcome *o)
{
    while (!o->runs)
        sleep_us(200);
}

static void a_deadline_leaves_the_call_running(member *me)
{
    int value = 1;
    tutti_request *request = request_of(me->comm, TUTTI_NONBLOCKING);
    CHECK_OK(tutti_request_test(request));
    CHECK_OK(tutti_request_wait(request));
    CHECK_OK(tutti_request_wait_for(request, 0));
    if (me->rank == 0)
        note_await(0);
    CHECK_OK(tutti_allreduce(me->comm, &value, &value, 1, TUTTI_I32, TUTTI_SUM, request));
    if (me->rank == 1) {
        int64_t start = now_ms();
        CHECK_STATUS(tutti_request_test(request), TUTTI_PENDING);
        CHECK_STATUS(tutti_request_wait_for(request, 0), TUTTI_PENDING);
        CHECK_STATUS(tutti_request_wait_for(request, 40), TUTTI_PENDING);
        CHECK_BETWEEN(now_ms() - start, 39, SOON_MS);
        note_write(0, 0);
    }
    CHECK_OK(tutti_request_wait_for(request, me->rank ? TUTTI_FOREVER : INT64_MAX));
    CHECK_EQUAL(value, me->size);

    CHECK_OK(tutti_allreduce(me->comm, &value, &value, 1, TUTTI_I32, TUTTI_SUM, request));
    CHECK_OK(tutti_request_destroy(request));
    CHECK_EQUAL(value, me->size * me->size);
}

/* No rank enters the library between starting a call and seeing its callback. */
static void calls_finish_in_the_background(member *me)
{
    for (collective kind = 0; kind < COLLECTIVE_COUNT; kind++) {
        outcome o = {0};
        tutti_request *request = request_recording(me->comm, TUTTI_NONBLOCKING, &o);
        role *p =
            role_create(&(trial){kind, algebra_of(TUTTI_F32, TUTTI_SUM), kind % 2 ? 150000 : 3, 1, kind}, me->comm);
        role_fill(p);
        CHECK_OK(role_call(p, request));
        await_callback(&o);
        role_check(p);
        CHECK_OK(request_finish(request));
        CHECK(o.runs == 1 && o.status == TUTTI_OK);
        role_destroy(p);
    }
}

/* Rank 0 stays away until its peer's blocking calls have returned. */
static void a_rank_that_computes_holds_nobody_up(member *me)
{
    size_t bytes = 4 * MIB;
    char *data = pattern_create(bytes, (uint64_t)me->rank);
    tutti_request *request = me->rank == 0 ? request_of(me->comm, TUTTI_NONBLOCKING) : NULL;
    for (int step = 0; step < 2; step++) {
        CHECK_OK(step            ? tutti_broadcast(me->comm, data, data, bytes, TUTTI_U8, 0, request)
                 : me->rank == 0 ? tutti_send(me->comm, data, bytes, TUTTI_U8, 1, 0, request)
                                 : tutti_recv(me->comm, data, bytes, TUTTI_U8, 0, 0, NULL, NULL));
        world_meet(me);
        if (request)
            CHECK_OK(tutti_request_wait(request));
        pattern_check(data, bytes, 0);
    }
    CHECK_OK(tutti_request_destroy(request));
    free(data);
}

static void a_callback_runs_once_per_run(member *me)
{
    for (tutti_mode mode = TUTTI_NONBLOCKING; mode <= TUTTI_BLOCKING; mode++) {
        outcome o = {0};
        tutti_request *request = request_recording(me->comm, mode, &o);
        for (int run = 0; run < 50; run++) {
            if (run == 0 || mode != TUTTI_PERSISTENT)
                CHECK_OK(tutti_barrier(me->comm, request));
            if (mode == TUTTI_PERSISTENT) {
                CHECK_EQUAL(o.runs, run);
                CHECK_OK(tutti_request_start(request));
            }
            if (mode != TUTTI_BLOCKING)
                CHECK_OK(tutti_request_wait(request));
            CHECK_EQUAL(o.runs, run + 1);
        }
        CHECK_OK(request_finish(request));
        CHECK_EQUAL(o.runs, 50);
    }
}

static void a_callback_may_start_a_call(member *me)
{
    outcome second = {0};
    outcome first = {.comm = me->comm, .then = request_recording(me->comm, TUTTI_NONBLOCKING, &second)};
    tutti_request *request = request_recording(me->comm, TUTTI_NONBLOCKING, &first);
    CHECK_OK(tutti_barrier(me->comm, request));
    await_callback(&second);
    CHECK_OK(request_finish(request));
    CHECK_OK(request_finish(first.then));
}

static void a_callback_sees_the_failure(member *me)
{
    outcome o = {0};
    tutti_request *request = request_recording(me->comm, TUTTI_NONBLOCKING, &o);
    if (me->rank != 0)
        CHECK_OK(tutti_barrier(me->comm, request));
    world_meet(me);
    if (me->rank == 0) {
        CHECK_OK(tutti_comm_abort(me->comm, "no more data"));
    } else {
        await_callback(&o);
        CHECK(o.status == TUTTI_ABORTED && strstr(o.message, "no more data"));
        CHECK_STATUS(tutti_request_wait(request), TUTTI_ABORTED, "no more data");
        CHECK_STATUS(tutti_request_test(request), TUTTI_ABORTED, "no more data");
    }
    tutti_request_destroy(request);
}

static void many_calls_keep_their_order(member *me)
{
    enum { COUNT = SCALED(2000) };
    int values[COUNT];
    tutti_request *requests[COUNT];
    if (me->rank == 1)
        sleep_ms(20);
    for (int i = 0; i < COUNT; i++) {
        values[i] = i * me->rank;
        requests[i] = request_of(me->comm, TUTTI_NONBLOCKING);
        CHECK_OK(tutti_allreduce(me->comm, &values[i], &values[i], 1, TUTTI_I32, TUTTI_MAX, requests[i]));
    }
    CHECK_EQUAL(sum_of(me->comm, 1), me->size);
    for (int i = COUNT; i-- > 0;) {
        CHECK_OK(request_finish(requests[i]));
        CHECK_EQUAL(values[i], i * (me->size - 1));
    }
}

static void messages_can_be_persistent(member *me)
{
    int sent;
    int received;
    tutti_envelope envelope;
    tutti_request *send = request_of(me->comm, TUTTI_PERSISTENT);
    tutti_request *receive = request_of(me->comm, TUTTI_PERSISTENT);
    CHECK_OK(tutti_send(me->comm, &sent, 1, TUTTI_I32, (me->rank + 1) % me->size, 0, send));
    CHECK_OK(tutti_recv(me->comm, &received, 1, TUTTI_I32, TUTTI_ANY_SOURCE, 0, &envelope, receive));
    for (sent = 0; sent < 20; sent++) {
        CHECK_OK(tutti_request_start(receive));
        CHECK_OK(tutti_request_start(send));
        CHECK_OK(tutti_request_wait(send));
        CHECK_OK(tutti_request_wait(receive));
        CHECK(received == sent && envelope.count == 1 && (envelope.source + 1) % me->size == me->rank);
    }
    CHECK_OK(tutti_request_destroy(send));
    CHECK_OK(tutti_request_destroy(receive));
}

static tutti_stats stats_of(const member *me, collective kind, size_t count, tutti_stats *totals)
{
    arguments a = collective_plain(kind, me->size, count);
    tutti_request *request = request_of(me->comm, kind % 2 ? TUTTI_BLOCKING : TUTTI_NONBLOCKING);
    CHECK_OK(collective_call(me->comm, &a, request));
    CHECK_OK(tutti_request_wait(request));
    tutti_stats s;
    CHECK_OK(tutti_request_stats(request, &s));
    CHECK_OK(tutti_request_destroy(request));
    collective_free(&a);
    *totals = (tutti_stats){s.algorithm,
                            s.transport,
                            totals->calls + s.calls,
                            totals->steps + s.steps,
                            totals->bytes_sent + s.bytes_sent,
                            totals->bytes_received + s.bytes_received,
                            totals->folds + s.folds};
    return s;
}

/* Whatever the algorithm, what is sent is received, and the work cannot be less than the call needs. */
static void statistics_add_up(member *me)
{
    tutti_comm *side = copy_of(me->comm);
    tutti_stats totals;
    CHECK_OK(tutti_comm_stats(me->comm, &totals));
    for (size_t count = 3; count < MIB / 2; count *= 200)
        for (collective kind = 0; kind < COLLECTIVE_COUNT; kind++) {
            doing("%s of %zu", shapes[kind].name, count);
            tutti_stats s = stats_of(me, kind, count, &totals);
            CHECK(s.calls == 1 && s.steps >= 1 && *s.algorithm);
            CHECK(strstr(s.transport, me->venue == UCX ? "ucx" : me->venue & (TCP | SPREAD) ? "tcp" : "shm"));
            int received = sum_of(side, (int)s.bytes_received);
            int folds = sum_of(side, (int)s.folds);
            CHECK_EQUAL(sum_of(side, (int)s.bytes_sent), received);
            size_t least = kind == BARRIER ? 0 : count * (size_t)(me->size - 1);
            CHECK_BETWEEN(received, least * sizeof(int), 2 * least * sizeof(int) * (size_t)(me->size * me->size));
            if (kind < FIRST_FOLD)
                CHECK_EQUAL(folds, 0);
            else
                CHECK_BETWEEN(folds, kind == EXSCAN ? least - count : least, 2 * least * (size_t)me->size);
        }
    tutti_stats kept;
    CHECK_OK(tutti_comm_stats(me->comm, &kept));
    CHECK_EQUAL(memcmp(&kept, &totals, sizeof kept), 0);

    int value = 0;
    CHECK_OK(me->rank == 0   ? tutti_send(me->comm, &value, 1, TUTTI_I32, 1, 0, NULL)
             : me->rank == 1 ? tutti_recv(me->comm, &value, 1, TUTTI_I32, 0, 0, NULL, NULL)
                             : TUTTI_OK);
    CHECK_OK(tutti_comm_stats(me->comm, &kept));
    CHECK_EQUAL(kept.calls - totals.calls, me->rank < 2);
    CHECK_EQUAL(kept.bytes_sent - totals.bytes_sent, me->rank == 0 ? sizeof value : 0);
    CHECK_EQUAL(kept.bytes_received - totals.bytes_received, me->rank == 1 ? sizeof value : 0);
    CHECK_OK(tutti_comm_destroy(side));
}

typedef struct {
    tutti_comm *comm;
    tutti_request *requests[2];
    int left;
} relay;

static void pass_on(tutti_status status, void *context)
{
    relay *r = context;
    CHECK_OK(status);
    if (--r->left)
        CHECK_OK(tutti_barrier(r->comm, r->requests[r->left % 2]));
}

/* With one rank every call finishes as it starts, inside the callback of the one before. */
static void callbacks_can_take_turns_for_ever(member *me)
{
    relay r = {.comm = me->comm, .left = 100000};
    tutti_request_options options = {sizeof options, .callback = pass_on, .callback_context = &r};
    for (int i = 0; i < 2; i++)
        CHECK_OK(tutti_request_create(me->comm, &options, &r.requests[i]));
    CHECK_OK(tutti_barrier(me->comm, r.requests[0]));
    for (int i = 0; i < 2; i++)
        CHECK_OK(request_finish(r.requests[i]));
    CHECK_EQUAL(r.left, 0);
}

/* The callback is likely to run on this thread, since the message is there by the time that it waits. */
static void a_callbacks_call_stays_out_of_the_threads_group(member *me)
{
    for (int round = 0; round < 20; round++) {
        outcome first = {.comm = me->comm, .then = request_of(me->comm, TUTTI_NONBLOCKING)};
        tutti_request *request = request_recording(me->comm, TUTTI_NONBLOCKING, &first);
        CHECK_OK(tutti_recv(me->comm, NULL, 0, TUTTI_U8, 0, 0, NULL, request));
        CHECK_OK(tutti_send(me->comm, NULL, 0, TUTTI_U8, 0, 0, NULL));
        CHECK_OK(tutti_group_start());
        CHECK_OK(request_finish(request));
        CHECK_OK(request_finish(first.then));
        CHECK_OK(tutti_group_end(NULL));
    }
}

#define SOME (MIXED | TCP | UCX | HALVES)

static const world worlds[] = {
    WORLD(a_deadline_leaves_the_call_running, 3, SOME),
    WORLD(calls_finish_in_the_background, 3, ANYWHERE),
    WORLD(a_rank_that_computes_holds_nobody_up, 2, ANYWHERE),
    WORLD(a_rank_that_computes_holds_nobody_up, 2, UCX, .environment = "UCX_TCP_SNDBUF=4k UCX_TCP_RCVBUF=8k"),
    WORLD(a_callback_runs_once_per_run, 1, THREADS),
    WORLD(a_callback_runs_once_per_run, 3, SOME),
    WORLD(a_callback_may_start_a_call, 1, THREADS),
    WORLD(a_callback_may_start_a_call, 3, SOME),
    WORLD(a_callback_sees_the_failure, 3, SOME),
    WORLD(many_calls_keep_their_order, 3, SOME),
    WORLD(messages_can_be_persistent, 3, SOME),
    WORLD(statistics_add_up, 3, PROCESSES | THREADS | TCP | UCX | SPREAD),
    WORLD(callbacks_can_take_turns_for_ever, 1, THREADS),
    WORLD(a_callbacks_call_stays_out_of_the_threads_group, 1, THREADS),
};

SUITE_MAIN(worlds)
