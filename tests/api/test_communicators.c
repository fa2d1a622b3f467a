/* Split, dup and destroy; threads; and what belongs to a communicator: its name, operators and memory. */
#include "support/oracle.h"
#include "support/process.h"
#include "support/suite.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void run_trials(tutti_comm *comm, uint64_t random, int count)
{
    for (int i = 0; i < count; i++) {
        trial t = trial_draw_any(tutti_size(comm), 256 * KIB, &random);
        CHECK_OK(trial_run(&t, comm));
    }
}

/* ---- Split ---- */

static int pick(uint64_t seed, int rank, const int choices[4])
{
    return choices[random_branch(seed, (uint64_t)rank) % 4];
}

/* Splits at random, checks the part against a serial count, and splits that again. */
static void split_at_random(tutti_comm *comm, uint64_t seed, int depth)
{
    static const int colors[] = {TUTTI_NO_COLOR, 0, INT_MAX, INT_MAX};
    static const int keys[] = {INT_MIN, 0, 0, INT_MAX};
    int rank = tutti_rank(comm);
    int color = pick(seed, rank, colors);
    int key = pick(~seed, rank, keys);
    tutti_comm *part = comm;
    CHECK_OK(tutti_comm_split(comm, color, key, &part));
    CHECK_EQUAL(part == NULL, color == TUTTI_NO_COLOR);
    if (!part)
        return;
    int size = 0;
    int before = 0;
    for (int other = 0; other < tutti_size(comm); other++) {
        int other_key = pick(~seed, other, keys);
        size += pick(seed, other, colors) == color;
        before += pick(seed, other, colors) == color && (other_key < key || (other_key == key && other < rank));
    }
    CHECK(tutti_rank(part) == before && tutti_size(part) == size);
    run_trials(part, seed + (uint64_t)color, 3);
    if (depth > 1)
        split_at_random(part, random_branch(seed, 1), depth - 1);
    CHECK_OK(tutti_comm_destroy(part));
}

static void splits_follow_colors_and_keys(member *me)
{
    for (uint64_t round = 0; round < SCALED(8); round++)
        split_at_random(me->comm, random_branch(random_seed(), round), 2);
}

/* Every pair of a split's place in the order and its colour is a communicator of its own. */
static void parts_never_share_messages(member *me)
{
    enum { COUNT = 64 };
    tutti_comm *parts[COUNT];
    for (int i = 0; i < COUNT; i++) {
        CHECK_OK(tutti_comm_split(me->comm, i * i % 13, 0, &parts[i]));
        CHECK_OK(tutti_send(parts[i], &i, 1, TUTTI_I32, me->rank, 0, NULL));
    }
    for (int i = COUNT, got; i-- > 0;) {
        CHECK_OK(tutti_recv(parts[i], &got, 1, TUTTI_I32, me->rank, 0, NULL, NULL));
        CHECK_EQUAL(got, i);
        CHECK_OK(tutti_comm_destroy(parts[i]));
    }
}

static void a_part_outlives_its_parent(member *me)
{
    int hosts = 0;
    for (int rank = 0; rank < me->size; rank++)
        hosts += venue_host(me->venue, rank, me->size) == hosts;
    CHECK_EQUAL(tutti_host_count(me->comm), hosts);
    tutti_comm *neighbours;
    CHECK_OK(tutti_comm_split(me->comm, venue_host(me->venue, me->rank, me->size), 0, &neighbours));
    CHECK_EQUAL(tutti_host_count(neighbours), 1);
    CHECK_OK(tutti_comm_destroy(neighbours));

    tutti_comm *copy = copy_of(me->comm);
    CHECK_OK(tutti_comm_destroy(me->comm));
    me->comm = copy;
    CHECK_EQUAL(tutti_host_count(copy), hosts);
    oracle_probe(copy, me->rank, me->size);
}

/* ---- Destroy ---- */

static void barrier_then_destroy_with_skew(member *me)
{
    uint64_t random = random_branch(random_seed(), (uint64_t)me->rank);
    for (int i = 0; i < SCALED(1000); i++) {
        doing("round %d", i);
        tutti_comm *copy = copy_of(me->comm);
        if (random_below(&random, 16) == 0)
            sleep_us((int64_t)random_below(&random, 200));
        CHECK_OK(tutti_barrier(copy, NULL));
        CHECK_OK(tutti_comm_destroy(copy));
    }
}

/* Each join ends the job, and its connections with it. */
static void join_barrier_destroy(member *me)
{
    for (int i = 0; i < SCALED(25); i++) {
        tutti_id id;
        if (me->rank == i % me->size)
            CHECK_OK(tutti_id_create(&id));
        CHECK_OK(tutti_broadcast(me->comm, &id, &id, sizeof id, TUTTI_U8, i % me->size, NULL));
        tutti_comm *comm;
        CHECK_OK(tutti_comm_join(&id, me->size - 1 - me->rank, me->size, NULL, &comm));
        CHECK_OK(tutti_barrier(comm, NULL));
        CHECK_OK(tutti_comm_destroy(comm));
    }
}

/* The root of a broadcast may be gone before the others have called. */
static void exit_without_destroy(member *me)
{
    char *data = pattern_create(50 * KIB, (uint64_t)me->rank);
    tutti_comm *part = part_of(me->comm, me->rank > 0);
    sleep_ms(me->rank ? 50 : 0);
    CHECK_OK(tutti_broadcast(me->comm, data, data, 50 * KIB, TUTTI_U8, 0, NULL));
    pattern_check(data, 50 * KIB, 0);
    free(data);
    while (part && process_is_running(world_pid(0)))
        sleep_ms(1);
    if (part)
        oracle_probe(part, me->rank - 1, me->size - 1);
    exit(EXIT_SUCCESS);
}

static void destroy_finishes_calls_and_cancels_receives(member *me)
{
    int value = 1;
    int never = 5;
    tutti_request *sum = request_of(me->comm, TUTTI_NONBLOCKING);
    tutti_request *receive = request_of(me->comm, TUTTI_NONBLOCKING);
    sleep_ms(me->rank == 1 ? 20 : 0);
    CHECK_OK(tutti_recv(me->comm, &never, 1, TUTTI_I32, me->rank, 0, NULL, receive));
    CHECK_OK(tutti_allreduce(me->comm, &value, &value, 1, TUTTI_I32, TUTTI_SUM, sum));
    CHECK_OK(tutti_comm_destroy(me->comm));
    me->comm = NULL;
    CHECK(value == me->size && never == 5);
    CHECK_OK(request_finish(sum));
    CHECK_STATUS(request_finish(receive), TUTTI_ABORTED);
}

static void destroy_waits_for_nobody(member *me)
{
    if (me->rank > 0)
        note_await(me->rank - 1);
    CHECK_OK(tutti_comm_destroy(me->comm));
    me->comm = NULL;
    note_write(me->rank, 0);
}

/* ---- Threads ---- */

typedef struct {
    tutti_comm *comm;
    int index;
} lane;

static void *run_lane(void *argument)
{
    const lane *l = argument;
    run_trials(l->comm, random_branch(random_seed(), (uint64_t)l->index), SCALED(30));
    split_at_random(l->comm, (uint64_t)l->index, 1);
    return NULL;
}

static void *pass_messages(void *argument)
{
    const lane *l = argument;
    int rank = tutti_rank(l->comm);
    int size = tutti_size(l->comm);
    for (int i = 0; i < SCALED(200); i++) {
        int received;
        CHECK_OK(tutti_group_start());
        CHECK_OK(tutti_send(l->comm, &i, 1, TUTTI_I32, (rank + 1) % size, (uint64_t)l->index, NULL));
        CHECK_OK(tutti_recv(l->comm, &received, 1, TUTTI_I32, TUTTI_ANY_SOURCE, (uint64_t)l->index, NULL, NULL));
        CHECK_OK(tutti_group_end(NULL));
        CHECK_EQUAL(received, i);
    }
    return NULL;
}

/* Three threads have a communicator each, and two more pass messages on the first one's. */
static void threads_work_at_once(member *me)
{
    lane lanes[] = {{me->comm, 0}, {copy_of(me->comm), 1}, {copy_of(me->comm), 2}, {me->comm, 3}, {me->comm, 4}};
    pthread_t threads[COUNT_OF(lanes)];
    for (size_t i = 0; i < COUNT_OF(lanes); i++)
        CHECK_EQUAL(pthread_create(&threads[i], NULL, i < 3 ? run_lane : pass_messages, &lanes[i]), 0);
    for (size_t i = 0; i < COUNT_OF(lanes); i++)
        pthread_join(threads[i], NULL);
    CHECK_OK(tutti_comm_destroy(lanes[1].comm));
    CHECK_OK(tutti_comm_destroy(lanes[2].comm));
}

/* ---- Memory ---- */

static void heap_memory_is_zeroed_and_lasts(member *me)
{
    size_t bytes = MIB + 1;
    char *zeros = zeroed(bytes);
    char *memory = NULL;
    for (int i = 0; i < 3; i++) {
        CHECK_OK(tutti_free(memory));
        CHECK_OK(tutti_alloc(me->comm, bytes, (void **)&memory));
        CHECK((uintptr_t)memory % (size_t)getpagesize() == 0 && memcmp(memory, zeros, bytes) == 0);
        memset(memory, 1, bytes);
    }
    CHECK_STATUS(tutti_free(zeros), TUTTI_INVALID_ARGUMENT);
    CHECK_STATUS(tutti_free(memory + 1), TUTTI_INVALID_ARGUMENT);
    CHECK_STATUS(tutti_alloc(me->comm, SIZE_MAX - 5, &(void *){NULL}), TUTTI_NO_MEMORY);

    /* It serves in a descendant, in a stranger, and after its communicator has gone. */
    tutti_id id;
    CHECK_OK(me->rank ? TUTTI_OK : tutti_id_create(&id));
    CHECK_OK(tutti_broadcast(me->comm, &id, &id, sizeof id, TUTTI_U8, 0, NULL));
    tutti_comm *comms[2] = {copy_of(me->comm)};
    CHECK_OK(tutti_comm_join(&id, me->rank, me->size, NULL, &comms[1]));
    CHECK_OK(tutti_comm_destroy(me->comm));
    me->comm = NULL;
    for (int i = 0; i < 2; i++) {
        CHECK_OK(tutti_allreduce(comms[i], memory, memory, bytes, TUTTI_U8, TUTTI_SUM, NULL));
        CHECK_OK(tutti_comm_destroy(comms[i]));
    }
    memset(zeros, me->size * me->size, bytes);
    CHECK_EQUAL(memcmp(memory, zeros, bytes), 0);
    CHECK_OK(tutti_free(memory));
    free(zeros);
}

#define SOME (MIXED | TCP | UCX | HALVES)

static const world worlds[] = {
    WORLD(splits_follow_colors_and_keys, 1, THREADS),
    WORLD(splits_follow_colors_and_keys, 7, ANYWHERE),
    WORLD(parts_never_share_messages, 1, THREADS),
    WORLD(a_part_outlives_its_parent, 5, ANYWHERE | HOST_PAIRS),
    WORLD(barrier_then_destroy_with_skew, 3, SOME),
    WORLD(join_barrier_destroy, 3, PROCESSES | MIXED | TCP | HALVES),
    WORLD(exit_without_destroy, 3, APART),
    WORLD(destroy_finishes_calls_and_cancels_receives, 3, SOME),
    WORLD(destroy_waits_for_nobody, 3, ANYWHERE),
    WORLD(threads_work_at_once, 3, SOME | THREADS),
    WORLD(heap_memory_is_zeroed_and_lasts, 3, MIXED | PROCESSES | TCP | HALVES),
};

SUITE_MAIN(worlds)
