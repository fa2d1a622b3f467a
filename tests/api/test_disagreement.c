/* Calls that disagree end in an error that shows both, on every rank, and write nothing out of bounds. */
#include "support/oracle.h"
#include "support/suite.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIZE = 3, TINY = 2, LARGE = 100000, MOST_CASES = 160 };

typedef enum { COUNT_DIFFERS, SIZE_CLASS_DIFFERS, TYPE_DIFFERS, OP_DIFFERS, ROOT_DIFFERS, KIND_DIFFERS, WAYS } way;

/* Disagreements that are found by waiting take a second, so all cases run at once, each on its own communicator. */
typedef struct {
    tutti_comm *comm;
    pthread_t thread;
    bool reported;
    collective kind;
    way way;
    size_t count;
    int odd_rank;
} quarrel;

static bool applies(collective kind, way w)
{
    const shape *s = &shapes[kind];
    if (w == OP_DIFFERS)
        return kind >= FIRST_FOLD;
    if (w == ROOT_DIFFERS)
        return s->from_root || s->to_root;
    return w == KIND_DIFFERS || kind != BARRIER;
}

/* The call of the odd rank or of the others, and the words that set it apart. */
static arguments side_of(const quarrel *q, bool odd, char words[32])
{
    size_t count = q->count;
    if (odd && q->way == COUNT_DIFFERS)
        count++;
    if (odd && q->way == SIZE_CLASS_DIFFERS)
        count = count == TINY ? LARGE : 0;
    arguments a = collective_plain((q->kind + (odd && q->way == KIND_DIFFERS)) % COLLECTIVE_COUNT, SIZE, count);
    a.type = odd && q->way == TYPE_DIFFERS ? TUTTI_F32 : TUTTI_I32;
    a.op = odd && q->way == OP_DIFFERS ? TUTTI_MAX : TUTTI_SUM;
    a.root = odd && q->way == ROOT_DIFFERS ? 2 : 0;
    if (q->way == ROOT_DIFFERS)
        snprintf(words, 32, "root %d", a.root);
    else if (q->way <= SIZE_CLASS_DIFFERS)
        snprintf(words, shapes[a.kind].varies ? 1 : 32, "%zu x i32", count);
    else
        snprintf(words, 32, "%s",
                 q->way == TYPE_DIFFERS ? tutti_type_name(a.type)
                 : q->way == OP_DIFFERS ? tutti_op_name(a.op)
                                        : shapes[a.kind].name);
    return a;
}

/* Whether a rank can finish the call without hearing from all others. */
static bool may_finish(const arguments *a, int rank)
{
    const shape *s = &shapes[a->kind];
    return s->from_root || (s->to_root && rank != a->root) || a->kind == SCAN || a->kind == EXSCAN;
}

static void *run_quarrel(void *argument)
{
    quarrel *q = argument;
    bool odd = tutti_rank(q->comm) == q->odd_rank;
    char words[2][32];
    arguments other = side_of(q, !odd, words[0]);
    collective_free(&other);
    arguments a = side_of(q, odd, words[1]);
    void *room = a.dst;
    buffer dst = buffer_create(NULL, a.count * sizeof(int) * (shapes[a.kind].dst_blocks ? SIZE : 1), MEMORY_MALLOC, 0);
    a.dst = dst.data;

    /* A rank that only sends may learn at its next call. If all only sent, some learn at destroy. */
    tutti_status status = collective_call(q->comm, &a, NULL);
    CHECK(status || may_finish(&a, tutti_rank(q->comm)));
    status = status ? status : tutti_barrier(q->comm, NULL);
    if (status == TUTTI_OK) {
        status = tutti_comm_destroy(q->comm);
        q->comm = NULL;
    }
    const char *message = tutti_last_error();
    q->reported = status != TUTTI_OK;
    if (q->reported &&
        (status != TUTTI_MISMATCH || !blames(q->odd_rank) || !strstr(message, words[0]) || !strstr(message, words[1])))
        FAIL("%s of %zu, way %d, odd rank %d: \"%s\": %s", shapes[q->kind].name, q->count, q->way, q->odd_rank,
             tutti_status_name(status), message);
    CHECK(!q->comm || tutti_comm_check(q->comm) == TUTTI_MISMATCH);
    buffer_check_guards(&dst, "dst");
    buffer_destroy(&dst);
    a.dst = room;
    collective_free(&a);
    return NULL;
}

static void every_difference_is_found(member *me)
{
    quarrel quarrels[MOST_CASES];
    uint64_t random = random_branch(random_seed(), me->venue);
    int count = 0;
    for (collective kind = 0; kind < COLLECTIVE_COUNT; kind++)
        for (way w = 0; w < WAYS; w++)
            for (size_t elements = TINY; applies(kind, w) && elements <= LARGE; elements += LARGE - TINY)
                if (!SANITIZED || random_below(&random, 4) == 0)
                    quarrels[count++] = (quarrel){copy_of(me->comm), .kind = kind, .way = w, .count = elements,
                                                  .odd_rank = (int)random_below(&random, SIZE)};
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(pthread_create(&quarrels[i].thread, NULL, run_quarrel, &quarrels[i]), 0);
    for (int i = 0; i < count; i++)
        pthread_join(quarrels[i].thread, NULL);
    for (int i = 0; i < count; i++) {
        doing("%s, way %d", shapes[quarrels[i].kind].name, quarrels[i].way);
        CHECK(sum_of(me->comm, quarrels[i].reported) > 0);
        tutti_comm_destroy(quarrels[i].comm);
    }
}

static void expect_mismatch(member *me, tutti_status status, int odd_rank, const char *words)
{
    CHECK_STATUS(status ? status : tutti_barrier(me->comm, NULL), TUTTI_MISMATCH, words);
    CHECK_BLAMES(odd_rank);
    world_meet(me);
}

static void the_message_reads_well(member *me)
{
    float values[1024] = {0};
    for (int i = 0; i < 40; i++)
        CHECK_OK(tutti_barrier(me->comm, NULL));
    CHECK_STATUS(tutti_allreduce(me->comm, values, values, me->rank == 2 ? 512 : 1024, TUTTI_F32, TUTTI_SUM, NULL),
                 TUTTI_MISMATCH, "\"world\": ", "rank 2 passed 512 x f32", "passed 1024 x f32");
    world_meet(me);
}

static void one_pair_of_an_alltoallv_differs(member *me)
{
    arguments a = collective_plain(ALLTOALLV, me->size, 10);
    ((size_t *)a.src_counts)[1] += me->rank == 3;
    expect_mismatch(me, collective_call(me->comm, &a, NULL), 3, "11 x i32");
    CHECK_BLAMES(1);
    collective_free(&a);
}

static void persistent_calls_start_in_another_order(member *me)
{
    int values[2] = {0};
    tutti_request *requests[2];
    for (int i = 0; i < 2; i++) {
        requests[i] = request_of(me->comm, TUTTI_PERSISTENT);
        CHECK_OK(tutti_allreduce(me->comm, &values[i], &values[i], 1, TUTTI_I32, TUTTI_SUM, requests[i]));
    }
    tutti_request *request = requests[me->rank == 1];
    tutti_status status = tutti_request_start(request);
    expect_mismatch(me, status ? status : tutti_request_wait(request), 1, "persistent");
    tutti_request_destroy(requests[0]);
    tutti_request_destroy(requests[1]);
}

static void operators_have_elements_of_different_sizes(member *me)
{
    char data[64] = {0};
    size_t bytes = me->rank == 1 ? 7 : 5;
    tutti_op op;
    CHECK_OK(tutti_op_create(me->comm, arithmetic_scramble, (void *)bytes, bytes, &op));
    expect_mismatch(me, tutti_allreduce(me->comm, data, data, 4, TUTTI_OPAQUE, op, NULL), 1, "7 bytes");
}

/* Each rank takes itself for the root, so nobody receives and no call need wait. */
static void destroy_reports_what_no_call_did(member *me)
{
    int value = 0;
    tutti_status status = tutti_broadcast(me->comm, &value, &value, 1, TUTTI_I32, me->rank, NULL);
    world_meet(me);
    sleep_ms(100);
    tutti_status at_destroy = tutti_comm_destroy(me->comm);
    me->comm = NULL;
    note_write(me->rank, status ? status : at_destroy);
    CHECK(note_await(0) == TUTTI_MISMATCH || note_await(1) == TUTTI_MISMATCH);
}

/* Rank 2 alone refuses a broadcast that the others finish. In the next one the waiting rank is one of those, and then
 * rank 2 itself; its root makes no further call that would show the difference. */
static void a_refusal_shows_in_a_later_call(member *me)
{
    for (int root = 2; root > 0; root--) {
        int value = 0;
        tutti_comm *copy = copy_of(me->comm);
        if (me->rank != 2)
            CHECK_OK(tutti_broadcast(copy, &value, &value, 1, TUTTI_I32, 0, NULL));
        world_meet(me);
        if (me->rank == 2)
            CHECK_REFUSED(tutti_broadcast(copy, &value, NULL, 1, TUTTI_I32, 0, NULL), "dst");
        tutti_status status = tutti_broadcast(copy, &value, &value, 1, TUTTI_I32, root, NULL);
        if (me->rank == 3 - root)
            CHECK_STATUS(status, TUTTI_MISMATCH, "broadcast #1", "rank 2 passed a bad argument");
        world_meet(me);
        tutti_comm_destroy(copy);
    }
}

#define SOME (PROCESSES | TCP | HALVES)

static const world worlds[] = {
    WORLD(every_difference_is_found, SIZE, MIXED | TCP | UCX | HALVES),
    WORLD(the_message_reads_well, 3, SOME),
    WORLD(one_pair_of_an_alltoallv_differs, 5, SOME),
    WORLD(persistent_calls_start_in_another_order, 3, SOME),
    WORLD(operators_have_elements_of_different_sizes, 3, SOME),
    WORLD(destroy_reports_what_no_call_did, 2, SOME),
    WORLD(a_refusal_shows_in_a_later_call, 3, MIXED),
};

SUITE_MAIN(worlds)
