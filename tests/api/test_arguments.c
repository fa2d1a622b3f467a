/* Bad arguments: each is refused by name, and leaves no rank waiting. */
#include "support/oracle.h"
#include "support/suite.h"

#include <string.h>

enum { SIZE = 3, COUNT = 4, CULPRIT = 1 };

typedef enum {
    ROOT_TOO_HIGH,
    ROOT_NEGATIVE,
    NO_TYPE,
    OPAQUE_COPY,
    NO_OPERATOR,
    SENSELESS_PAIR,
    HUGE_COUNT,
    HUGE_TOTAL,
    HUGE_OFFSET,
    NULL_SRC,
    NULL_DST,
    NULL_COUNTS,
    OVERLAP,
    FAULT_COUNT,
} fault;

/* Spoils a call whose root is this rank. Returns a phrase of the refusal, or null if the call has no such fault. */
static const char *spoil(arguments *a, fault f)
{
    static const size_t huge_counts[SIZE] = {COUNT, COUNT, SIZE_MAX / 4};
    static const size_t huge_offsets[SIZE] = {0, COUNT, SIZE_MAX - 1};
    const shape *s = &shapes[a->kind];
    bool rooted = s->from_root || s->to_root;
    switch (f) {
    case ROOT_TOO_HIGH:
        a->root = SIZE;
        return rooted ? "root 3" : NULL;
    case ROOT_NEGATIVE:
        a->root = -1;
        return rooted ? "root -1" : NULL;
    case NO_TYPE:
        a->type = 99;
        return "99";
    case OPAQUE_COPY:
        a->type = TUTTI_OPAQUE;
        return "opaque";
    case NO_OPERATOR:
        a->op = -7;
        return a->kind >= FIRST_FOLD ? "-7" : NULL;
    case SENSELESS_PAIR:
        a->type = TUTTI_F32;
        a->op = TUTTI_BXOR;
        return a->kind >= FIRST_FOLD ? "bxor is not defined on f32" : NULL;
    case HUGE_COUNT:
        a->count = SIZE_MAX / 4 + 2;
        return s->varies ? NULL : "4611686018427387905";
    case HUGE_TOTAL:
        a->count = s->varies ? COUNT : SIZE_MAX / 12 + 1;
        a->src_counts = a->dst_counts = huge_counts;
        return s->src_blocks || s->dst_blocks ? "" : NULL;
    case HUGE_OFFSET:
        a->src_offsets = a->dst_offsets = huge_offsets;
        return s->varies && a->kind != REDUCE_SCATTERV ? "" : NULL;
    case NULL_SRC:
        a->src = NULL;
        return "src";
    case NULL_DST:
        a->dst = NULL;
        return a->kind != EXSCAN ? "dst" : NULL;
    case NULL_COUNTS:
        a->src_counts = a->dst_counts = NULL;
        return s->varies ? "counts" : NULL;
    default:
        a->src = (char *)a->dst + sizeof(int);
        return a->kind != EXSCAN ? "overlap" : NULL;
    }
}

/* Returns whether the call has such a fault. Only a `guilty` rank commits it. */
static bool try_fault(tutti_comm *comm, collective kind, fault f, bool guilty, tutti_request *request)
{
    doing("fault %d of %s", f, shapes[kind].name);
    arguments good = collective_plain(kind, SIZE, COUNT);
    good.root = guilty ? tutti_rank(comm) : CULPRIT;
    arguments bad = good;
    const char *phrase = spoil(&bad, f);
    if (phrase && guilty) {
        CHECK_REFUSED(collective_call(comm, &bad, request), shapes[kind].name, phrase);
    } else if (phrase) {
        /* A rank that needs nothing from the culprit may learn at its next call. */
        tutti_status status = collective_call(comm, &good, NULL);
        CHECK_STATUS(status ? status : tutti_barrier(comm, NULL), TUTTI_MISMATCH, "bad argument");
        CHECK_BLAMES(CULPRIT);
    }
    collective_free(&good);
    return phrase;
}

static void all_refuse_and_go_on(member *me)
{
    tutti_request *request = request_of(me->comm, TUTTI_NONBLOCKING);
    for (collective kind = BROADCAST; kind < COLLECTIVE_COUNT; kind++)
        for (fault f = 0; f < FAULT_COUNT; f++)
            if (try_fault(me->comm, kind, f, true, f % 2 ? request : NULL))
                CHECK_EQUAL(sum_of(me->comm, 1), SIZE);
    CHECK_OK(tutti_request_destroy(request));
}

/* The culprit then stays out of the library until the others have failed. Each round has its own communicator. */
static void one_refuses_and_the_rest_fail(member *me)
{
    for (collective kind = BROADCAST; kind < COLLECTIVE_COUNT; kind++) {
        tutti_comm *copy = copy_of(me->comm);
        for (fault f = (kind + random_seed()) % FAULT_COUNT; !try_fault(copy, kind, f, me->rank == CULPRIT, NULL);)
            f = (f + 1) % FAULT_COUNT;
        world_meet(me);
        tutti_comm_destroy(copy);
    }
}

static void a_binding_refuses_a_call(member *me)
{
    CHECK_REFUSED(tutti_refuse(me->comm, "alreduce", "none"), "allreduce");
    CHECK_REFUSED(tutti_refuse(me->comm, "gatherv", "100%s wrong"), "gatherv", "100%s wrong");
    CHECK_EQUAL(sum_of(me->comm, 1), SIZE);
    if (me->rank == CULPRIT)
        CHECK_REFUSED(tutti_refuse(me->comm, "barrier", "it is read-only"), "read-only");
    else
        CHECK_STATUS(tutti_barrier(me->comm, NULL), TUTTI_MISMATCH, "bad argument to barrier: it is read-only");
    world_meet(me);
}

/* The culprit's next call is the first to hear that something is wrong. */
static void a_refusal_is_named_by_its_own_rank_too(member *me)
{
    CHECK_REFUSED(tutti_refuse(me->comms[1], "barrier", "it is read-only"), "read-only");
    CHECK_OK(tutti_group_start());
    for (int rank = 0; rank < me->size; rank++)
        CHECK_OK(tutti_barrier(me->comms[rank], NULL));
    CHECK_STATUS(tutti_group_end(NULL), TUTTI_MISMATCH, "rank 1 passed a bad argument to barrier: it is read-only");
}

static void v_forms_check_their_own_blocks(member *me)
{
    static const size_t counts[SIZE] = {2, 2, 2};
    static const size_t reversed[SIZE] = {4, 2, 0};
    static const size_t overlapping[SIZE] = {0, 1, 4};
    int src[8] = {0};
    int dst[8];
    tutti_comm *comm = me->comm;
    CHECK_REFUSED(tutti_allgatherv(comm, src, 3, dst, counts, NULL, TUTTI_I32, NULL), "3", "2");
    CHECK_REFUSED(tutti_allgatherv(comm, src, 2, dst, counts, overlapping, TUTTI_I32, NULL), "overlap");
    CHECK_REFUSED(tutti_alltoallv(comm, dst, counts, NULL, dst, counts, reversed, TUTTI_I32, NULL), "overlap");
    CHECK_REFUSED(tutti_allgather(comm, dst + (me->rank + 1) % SIZE, dst, 1, TUTTI_I32, NULL), "overlap");
    CHECK_REFUSED(tutti_comm_split(comm, -2, 0, &(tutti_comm *){NULL}), "-2");
    CHECK_STATUS(tutti_comm_split(comm, 0, 0, NULL), TUTTI_INVALID_ARGUMENT);
    CHECK_EQUAL(sum_of(comm, 1), SIZE);
}

static void one_bad_split_fails_the_rest(member *me)
{
    tutti_comm *part = me->comm;
    CHECK_STATUS(tutti_comm_split(me->comm, me->rank == CULPRIT ? -2 : 0, 0, &part),
                 me->rank == CULPRIT ? TUTTI_INVALID_ARGUMENT : TUTTI_MISMATCH);
    CHECK(!part && (me->rank == CULPRIT || blames(CULPRIT)));
    world_meet(me);
}

/* Messages lie outside the order of collectives, so one rank's mistake there is its own. */
static void bad_messages_harm_nobody(member *me)
{
    int value = 0;
    tutti_comm *comm = me->comm;
    if (me->rank == CULPRIT) {
        CHECK_REFUSED(tutti_send(comm, &value, 1, TUTTI_I32, SIZE, 0, NULL), "send", "3");
        CHECK_REFUSED(tutti_send(comm, &value, 1, TUTTI_I32, TUTTI_ANY_SOURCE, 0, NULL), "-1");
        CHECK_REFUSED(tutti_send(comm, NULL, 1, TUTTI_I32, 0, 0, NULL), "src");
        CHECK_REFUSED(tutti_send(comm, &value, SIZE_MAX / 2, TUTTI_I32, 0, 0, NULL), "send");
        CHECK_REFUSED(tutti_recv(comm, &value, 1, TUTTI_I32, -2, 0, NULL, NULL), "-2");
        CHECK_REFUSED(tutti_recv(comm, &value, 1, TUTTI_OPAQUE, 0, 0, NULL, NULL), "opaque");
        CHECK_REFUSED(tutti_recv(comm, NULL, 1, TUTTI_I32, 0, 0, NULL, NULL), "dst");
        CHECK_REFUSED(tutti_comm_shrink(comm, (int[]){SIZE}, 1, &(tutti_comm *){NULL}), "3");
    }
    CHECK_EQUAL(sum_of(comm, 1), SIZE);
}

static void requests_are_checked(member *me)
{
    tutti_comm *copy = copy_of(me->comm);
    tutti_request *request = request_of(copy, TUTTI_NONBLOCKING);
    CHECK_REFUSED(tutti_barrier(me->comm, request), "request", "communicator");
    CHECK_REFUSED(tutti_request_start(request), "persistent");

    int value = 0;
    CHECK_OK(tutti_recv(copy, &value, 1, TUTTI_I32, me->rank, 0, NULL, request));
    CHECK_REFUSED(tutti_barrier(copy, request), "request");
    CHECK_OK(tutti_send(copy, &(int){5}, 1, TUTTI_I32, me->rank, 0, NULL));
    CHECK_OK(request_finish(request));
    CHECK_EQUAL(value, 5);

    request = request_of(copy, TUTTI_PERSISTENT);
    CHECK_STATUS(tutti_request_start(request), TUTTI_INVALID_ARGUMENT);
    CHECK_OK(tutti_barrier(copy, request));
    CHECK_OK(tutti_comm_destroy(copy));
    CHECK_REFUSED(tutti_request_start(request), "communicator");
    CHECK_OK(tutti_request_destroy(request));

    tutti_request_options options = {sizeof options, .mode = 9};
    CHECK_REFUSED(tutti_request_create(me->comm, &options, &request), "9");
    CHECK_REFUSED(tutti_request_create(me->comm, &(tutti_request_options){0}, &request), "TUTTI_REQUEST_OPTIONS_INIT");
    CHECK_EQUAL(sum_of(me->comm, 1), SIZE);
}

static void operators_are_checked(member *me)
{
    tutti_comm *comm = me->comm;
    tutti_comm *copy = copy_of(comm);
    float value = 1;
    tutti_op own;
    tutti_op foreign;
    tutti_op premul;
    CHECK_OK(tutti_op_create(comm, arithmetic_scramble, (void *)4, 4, &own));
    CHECK_OK(tutti_op_create(copy, arithmetic_scramble, (void *)4, 4, &foreign));
    CHECK_OK(tutti_op_create_premul_sum(comm, &value, TUTTI_F32, &premul));
    CHECK_REFUSED(tutti_allreduce(comm, &value, &value, 1, TUTTI_F32, foreign, NULL), "operator", "communicator");
    CHECK_REFUSED(tutti_allreduce(comm, &value, &value, 1, TUTTI_I16, own, NULL), "i16");
    CHECK_REFUSED(tutti_allreduce(comm, &value, &value, 1, TUTTI_I32, premul, NULL), "i32", "f32");
    CHECK_REFUSED(tutti_op_destroy(comm, foreign), "operator");
    CHECK_REFUSED(tutti_op_destroy(comm, TUTTI_SUM), "operator");
    CHECK_OK(tutti_op_destroy(comm, own));
    CHECK_REFUSED(tutti_op_destroy(comm, own), "operator");
    CHECK_OK(tutti_op_create(comm, arithmetic_scramble, (void *)4, 4, &foreign));
    CHECK_REFUSED(tutti_allreduce(comm, &value, &value, 1, TUTTI_F32, own, NULL), "operator");

    CHECK_REFUSED(tutti_op_create(comm, NULL, NULL, 4, &own), "function");
    CHECK_REFUSED(tutti_op_create(comm, arithmetic_scramble, NULL, 0, &own), "bytes");
    CHECK_REFUSED(tutti_op_create_premul_sum(comm, NULL, TUTTI_F32, &own), "scalar");
    CHECK_REFUSED(tutti_op_create_premul_sum(comm, &value, TUTTI_BOOL, &own), "bool");
    CHECK_EQUAL(sum_of(comm, 1), SIZE);
    CHECK_OK(tutti_comm_destroy(copy));
}

static void errors_name_the_call_and_the_communicator(member *me)
{
    char name[] = "100%s \"of\" it";
    tutti_options options = {sizeof options, .name = name};
    CHECK_OK(tutti_comm_join(me->id, me->rank, me->size, &options, &me->comm));
    memset(name, 0, sizeof name);
    CHECK_OK(tutti_barrier(me->comm, NULL));
    CHECK_REFUSED(tutti_broadcast(me->comm, NULL, NULL, 0, TUTTI_U8, SIZE, NULL), "broadcast", "100%s \"of\" it");
    CHECK_EQUAL(tutti_last_error_ranks(0, NULL), 0);
}

static const world worlds[] = {
    WORLD(all_refuse_and_go_on, SIZE, MIXED | TCP | UCX | HALVES),
    WORLD(one_refuses_and_the_rest_fail, SIZE, MIXED | TCP | HALVES),
    WORLD(a_binding_refuses_a_call, SIZE, THREADS | TCP),
    WORLD(a_refusal_is_named_by_its_own_rank_too, 2, ONE_THREAD),
    WORLD(v_forms_check_their_own_blocks, SIZE, THREADS | TCP),
    WORLD(one_bad_split_fails_the_rest, SIZE, THREADS | TCP),
    WORLD(bad_messages_harm_nobody, SIZE, THREADS),
    WORLD(requests_are_checked, SIZE, THREADS | TCP),
    WORLD(operators_are_checked, SIZE, THREADS),
    WORLD(errors_name_the_call_and_the_communicator, SIZE, MIXED, .unjoined = true),
};

SUITE_MAIN(worlds)
