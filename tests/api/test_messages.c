/* Send and receive. */
#include "support/oracle.h"
#include "support/process.h"
#include "support/suite.h"

#include <stdlib.h>
#include <string.h>

static const size_t small_and_large[] = {8, 3 * MIB};

static int next(const member *me)
{
    return (me->rank + 1) % me->size;
}

static int previous(const member *me)
{
    return (me->rank + me->size - 1) % me->size;
}

static tutti_request *start_send(tutti_comm *comm, const void *src, size_t bytes, int peer, uint64_t tag)
{
    tutti_request *request = request_of(comm, TUTTI_NONBLOCKING);
    CHECK_OK(tutti_send(comm, src, bytes, TUTTI_U8, peer, tag, request));
    return request;
}

static void receive_pattern(tutti_comm *comm, size_t bytes, int peer, uint64_t tag, uint64_t seed)
{
    char *dst = zeroed(bytes + 2);
    tutti_envelope envelope;
    CHECK_OK(tutti_recv(comm, dst + 1, bytes + 1, TUTTI_U8, peer, tag, &envelope, NULL));
    CHECK(envelope.source == peer && envelope.count == bytes && !dst[0] && !dst[bytes + 1]);
    pattern_check(dst + 1, bytes, seed);
    free(dst);
}

/* In a world of one, this sends to self. */
static void every_size_goes_round(member *me)
{
    for (size_t power = 1; power <= (SANITIZED ? 1 : 4) * MIB; power *= 2)
        for (size_t bytes = power - 1; bytes <= power + (power < MIB); bytes++) {
            doing("%zu bytes", bytes);
            char *src = pattern_create(bytes, bytes + (size_t)me->rank);
            tutti_request *send = start_send(me->comm, bytes ? src : NULL, bytes, next(me), 0);
            receive_pattern(me->comm, bytes, previous(me), 0, bytes + (size_t)previous(me));
            CHECK_OK(request_finish(send));
            free(src);
        }
}

/* The tags differ in their high bits alone, and are taken in the opposite order. */
static void tags_match_and_keep_their_order(member *me)
{
    static const uint64_t tags[] = {0, UINT64_C(1) << 32, UINT64_C(1) << 63, UINT64_MAX};
    static const size_t sizes[] = {300 * KIB, 1, 20 * KIB, 0, 100};
    enum { COUNT = COUNT_OF(tags) * COUNT_OF(sizes) };
    char *sent[COUNT];
    tutti_request *sends[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        size_t bytes = sizes[i / COUNT_OF(tags)];
        sent[i] = pattern_create(bytes, i);
        sends[i] = start_send(me->comm, sent[i], bytes, next(me), tags[i % COUNT_OF(tags)]);
        CHECK_EQUAL(sum_of(me->comm, 1), me->size);
    }
    for (size_t tag = COUNT_OF(tags); tag-- > 0;)
        for (size_t i = tag; i < COUNT; i += COUNT_OF(tags))
            receive_pattern(me->comm, sizes[i / COUNT_OF(tags)], previous(me), tags[tag], i);
    for (size_t i = 0; i < COUNT; i++) {
        CHECK_OK(request_finish(sends[i]));
        free(sent[i]);
    }
}

static void any_source_takes_each_in_order(member *me)
{
    enum { EACH = 20, STEP = 5000 };
    int *values = zeroed(EACH * STEP * sizeof(int));
    for (int i = 0; me->rank != 1 && i < EACH; i++) {
        values[0] = me->rank;
        CHECK_OK(tutti_send(me->comm, values, 1 + (size_t)i * STEP, TUTTI_I32, 1, 7, NULL));
    }
    size_t taken[WORLD_MOST_RANKS] = {0};
    for (int i = 0; me->rank == 1 && i < EACH * (me->size - 1); i++) {
        tutti_envelope envelope;
        CHECK_OK(tutti_recv(me->comm, values, EACH * STEP, TUTTI_I32, TUTTI_ANY_SOURCE, 7, &envelope, NULL));
        CHECK_EQUAL(envelope.source, values[0]);
        CHECK_EQUAL(envelope.count, 1 + taken[envelope.source]++ * STEP);
    }
    free(values);
}

static void a_message_that_does_not_fit_is_dropped(member *me)
{
    for (size_t i = 0; i < COUNT_OF(small_and_large); i++) {
        size_t bytes = small_and_large[i];
        char *src = pattern_create(bytes, 1);
        char *dst = pattern_create(bytes, 2);
        tutti_request *sends[3];
        for (size_t k = 0; k < COUNT_OF(sends); k++)
            sends[k] = start_send(me->comm, src, bytes, next(me), 0);
        tutti_envelope envelope;
        CHECK_STATUS(tutti_recv(me->comm, dst, bytes - 1, TUTTI_U8, previous(me), 0, &envelope, NULL), TUTTI_TRUNCATED);
        CHECK_BLAMES(previous(me));
        CHECK(envelope.source == previous(me) && envelope.count == bytes);
        CHECK_STATUS(tutti_recv(me->comm, dst, bytes / 4, TUTTI_F32, previous(me), 0, NULL, NULL), TUTTI_MISMATCH, "u8",
                     "f32");
        pattern_check(dst, bytes, 2);
        receive_pattern(me->comm, bytes, previous(me), 0, 1);
        for (size_t k = 0; k < COUNT_OF(sends); k++)
            CHECK_OK(request_finish(sends[k]));
        CHECK_EQUAL(sum_of(me->comm, 1), me->size);
        free(src);
        free(dst);
    }
}

static void a_receive_that_is_only_polled_completes(member *me)
{
    for (size_t i = 0; i < COUNT_OF(small_and_large); i++) {
        size_t bytes = small_and_large[i];
        char *data = pattern_create(bytes, (uint64_t)me->rank);
        tutti_request *request = request_of(me->comm, TUTTI_NONBLOCKING);
        if (me->rank == 1) {
            CHECK_OK(tutti_recv(me->comm, data, bytes, TUTTI_U8, 0, 0, NULL, request));
            CHECK_STATUS(tutti_request_test(request), TUTTI_PENDING);
        }
        world_meet(me);
        if (me->rank == 0)
            CHECK_OK(tutti_send(me->comm, data, bytes, TUTTI_U8, 1, 0, NULL));
        while (tutti_request_test(request) == TUTTI_PENDING)
            sleep_us(50);
        CHECK_OK(request_finish(request));
        pattern_check(data, bytes, 0);
        world_meet(me);
        free(data);
    }
}

/* What waits unreceived on one communicator neither reaches nor holds up another. */
static void communicators_keep_their_messages_apart(member *me)
{
    enum { COUNT = 200, BYTES = 30000 };
    tutti_comm *copy = copy_of(me->comm);
    char *src = pattern_create(BYTES, 1);
    char *other = pattern_create(BYTES, 2);
    tutti_request *sends[COUNT];
    for (int i = 0; i < COUNT; i++)
        sends[i] = start_send(me->comm, src, BYTES, next(me), 0);
    tutti_request *send = start_send(copy, other, BYTES, next(me), 0);
    receive_pattern(copy, BYTES, previous(me), 0, 2);
    CHECK_OK(request_finish(send));
    oracle_probe(copy, me->rank, me->size);
    for (int i = 0; i < COUNT; i++)
        receive_pattern(me->comm, BYTES, previous(me), 0, 1);
    for (int i = 0; i < COUNT; i++)
        CHECK_OK(request_finish(sends[i]));
    CHECK_OK(tutti_comm_destroy(copy));
    free(src);
    free(other);
}

/* Rank 0 sends 400 MB in small messages while rank 1, busy in the library with another receive, takes none. */
static void unreceived_messages_meet_back_pressure(member *me)
{
    enum { COUNT = 100000, BYTES = 4000 };
    char data[BYTES] = {0};
    size_t before = process_resident_bytes();
    tutti_request *request = request_of(me->comm, TUTTI_NONBLOCKING);
    if (me->rank == 1)
        CHECK_OK(tutti_recv(me->comm, NULL, 0, TUTTI_U8, 0, 1, NULL, request));
    world_meet(me);
    int sent = 0;
    for (; me->rank == 0 && sent < COUNT && tutti_request_wait_for(request, 200) == TUTTI_OK; sent++)
        CHECK_OK(tutti_send(me->comm, data, BYTES, TUTTI_U8, 1, 0, request));
    if (me->rank == 0) {
        CHECK(sent < COUNT);
        note_write(0, sent);
        CHECK_OK(tutti_send(me->comm, NULL, 0, TUTTI_U8, 1, 1, NULL));
    }
    int64_t count = note_await(0);
    CHECK_BETWEEN(process_resident_bytes(), 0, before + (SANITIZED ? 1000 : 100) * MIB);
    for (int i = 0; me->rank == 1 && i < count; i++)
        CHECK_OK(tutti_recv(me->comm, data, BYTES, TUTTI_U8, 0, 0, NULL, NULL));
    CHECK_OK(request_finish(request));
}

/* The sender has left before the receiver looks. */
static void a_message_outlives_its_sender(member *me)
{
    char *src = pattern_create(100, 1);
    if (me->rank == 0) {
        tutti_request *send = start_send(me->comm, src, 100, 1, 0);
        CHECK_OK(tutti_comm_destroy(me->comm));
        CHECK_OK(request_finish(send));
        me->comm = NULL;
    } else {
        sleep_ms(100);
        receive_pattern(me->comm, 100, 0, 0, 1);
        CHECK_STATUS(tutti_recv(me->comm, src, 100, TUTTI_U8, 0, 0, NULL, NULL), TUTTI_RANK_FAILED);
        CHECK_BLAMES(0);
    }
    free(src);
}

/* Each rank's destroy waits for its send, whose receiver is destroying too. */
static void destroy_turns_away_what_it_will_not_receive(member *me)
{
    char *src = zeroed(3 * MIB);
    tutti_request *send = start_send(me->comm, src, 3 * MIB, next(me), 0);
    CHECK_OK(tutti_comm_destroy(me->comm));
    me->comm = NULL;
    CHECK_STATUS(request_finish(send), TUTTI_RANK_FAILED);
    CHECK_BLAMES(next(me));
    free(src);
}

/* Were they held, these messages would use up the room for small ones, and every later send would wait. */
static void messages_for_a_destroyed_communicator_are_not_held(member *me)
{
    enum { COUNT = 200, BYTES = 60000 };
    char *src = zeroed(BYTES);
    for (int i = 0; i < COUNT; i++) {
        tutti_comm *copy = copy_of(me->comm);
        if (me->rank == 1) {
            CHECK_OK(tutti_comm_destroy(copy));
            CHECK_OK(tutti_send(me->comm, NULL, 0, TUTTI_U8, 0, 0, NULL));
            CHECK_OK(tutti_recv(me->comm, NULL, 0, TUTTI_U8, 0, 0, NULL, NULL));
        } else {
            CHECK_OK(tutti_recv(me->comm, NULL, 0, TUTTI_U8, 1, 0, NULL, NULL));
            CHECK_OK(tutti_send(copy, src, BYTES, TUTTI_U8, 1, 0, NULL));
            CHECK_OK(tutti_send(me->comm, NULL, 0, TUTTI_U8, 1, 0, NULL));
            CHECK_OK(tutti_comm_destroy(copy));
        }
    }
    free(src);
}

static void a_receive_from_anyone_fails_once_all_have_left(member *me)
{
    tutti_comm *copy = copy_of(me->comm);
    if (me->rank == 1)
        CHECK_STATUS(tutti_recv(copy, NULL, 0, TUTTI_U8, TUTTI_ANY_SOURCE, 0, NULL, NULL), TUTTI_RANK_FAILED,
                     "has left");
    CHECK_OK(tutti_comm_destroy(copy));
    CHECK_OK(tutti_barrier(me->comm, NULL));
}

static const world worlds[] = {
    WORLD(every_size_goes_round, 1, THREADS | TCP | UCX),
    WORLD(every_size_goes_round, 3, THREADS | PROCESSES | TCP | UCX | HALVES),
    WORLD(tags_match_and_keep_their_order, 1, PROCESSES),
    WORLD(tags_match_and_keep_their_order, 3, ANYWHERE),
    WORLD(any_source_takes_each_in_order, 5, ANYWHERE),
    WORLD(a_message_that_does_not_fit_is_dropped, 1, THREADS),
    WORLD(a_message_that_does_not_fit_is_dropped, 3, MIXED | TCP | UCX | HALVES),
    WORLD(a_receive_that_is_only_polled_completes, 2, ANYWHERE),
    WORLD(communicators_keep_their_messages_apart, 3, MIXED | TCP | UCX | HALVES),
    WORLD(unreceived_messages_meet_back_pressure, 2, PROCESSES | TCP | UCX),
    WORLD(a_message_outlives_its_sender, 2, ANYWHERE),
    WORLD(destroy_turns_away_what_it_will_not_receive, 1, THREADS),
    WORLD(destroy_turns_away_what_it_will_not_receive, 3, MIXED | TCP | UCX | HALVES),
    WORLD(messages_for_a_destroyed_communicator_are_not_held, 2, PROCESSES),
    WORLD(a_receive_from_anyone_fails_once_all_have_left, 4, MIXED | TCP | HALVES),
};

SUITE_MAIN(worlds)
