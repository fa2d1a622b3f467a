/* Going on after a failure: shrink and agree. */
#include "support/oracle.h"
#include "support/process.h"
#include "support/suite.h"

#include <signal.h>
#include <stdlib.h>

#define RANK(r) (1U << (r))

/* What befalls which ranks. */
typedef struct {
    unsigned killed;
    unsigned killed_during; /* once the others have begun to shrink */
    unsigned exited;
    unsigned excluded; /* by the last rank alone */
    unsigned stopped;  /* and excluded */
    const char *cut;
    unsigned losing; /* the side of the cut that may not go on */
} plot;

static void check_survivors(member *me, tutti_comm *survivors, unsigned gone)
{
    CHECK(tutti_comm_check(me->comm) != TUTTI_OK);
    tutti_comm_destroy(me->comm);
    me->comm = survivors;
    oracle_probe(survivors, me->rank - __builtin_popcount(gone & (RANK(me->rank) - 1)),
                 me->size - __builtin_popcount(gone));
}

static void signal_all(const member *me, unsigned ranks, int signal)
{
    for (int rank = 0; rank < me->size; rank++)
        if (ranks & RANK(rank))
            world_signal(rank, signal);
}

static void suffer(member *me, const plot *p)
{
    CHECK_EQUAL(sum_of(me->comm, 1), me->size);
    world_meet(me);
    if (p->exited & RANK(me->rank))
        exit(EXIT_SUCCESS);
    if (me->rank == me->size - 1) {
        signal_all(me, p->killed, SIGKILL);
        signal_all(me, p->stopped, SIGSTOP);
        /* Deaths count in a partition only if they were known before it. */
        sleep_ms(p->cut && p->killed ? 500 : 0);
        if (p->cut)
            world_cut(p->cut);
        note_write(0, 0);
    }
    note_await(0);
    if (p->killed_during & RANK(me->rank)) {
        sleep_ms(30);
        world_signal(me->rank, SIGKILL);
    }
}

static void shrink(member *me)
{
    const plot *p = me->argument;
    suffer(me, p);
    int excluded[32];
    int count = 0;
    for (int rank = 0; me->rank == me->size - 1 && rank < me->size; rank++)
        if ((p->excluded | p->stopped) & RANK(rank))
            excluded[count++] = rank;
    tutti_comm *survivors = me->comm;
    tutti_status status = tutti_comm_shrink(me->comm, excluded, count, &survivors);
    unsigned gone = p->killed | p->killed_during | p->exited | p->excluded | p->stopped | p->losing;
    if (gone & RANK(me->rank)) {
        CHECK_STATUS(status, TUTTI_RANK_FAILED, p->cut ? "partition" : "excluded");
        CHECK(!survivors);
        return;
    }
    CHECK_OK(status);
    check_survivors(me, survivors, gone);
    if (me->rank == me->size - 1)
        signal_all(me, p->stopped, SIGCONT);
}

/* The lowest rank dies each time, until one is left. */
static void shrink_again_and_again(member *me)
{
    for (int dead = 0; dead < me->size - 1; dead++) {
        world_meet(me);
        if (me->rank == dead)
            world_signal(me->rank, SIGKILL);
        CHECK_STATUS(tutti_barrier(me->comm, NULL), TUTTI_RANK_FAILED);
        CHECK_BLAMES(0);
        tutti_comm *survivors;
        CHECK_OK(tutti_comm_shrink(me->comm, NULL, 0, &survivors));
        check_survivors(me, survivors, RANK(dead + 1) - 1);
    }
}

/* Ranks that wait in a call learn that one has begun to shrink, and follow. */
static void shrink_fails_a_healthy_communicator(member *me)
{
    world_meet(me);
    if (me->rank != 1) {
        CHECK(tutti_barrier(me->comm, NULL) != TUTTI_OK);
        CHECK_BLAMES(1);
    }
    tutti_comm *survivors;
    CHECK_OK(tutti_comm_shrink(me->comm, NULL, 0, &survivors));
    check_survivors(me, survivors, 0);
}

static void a_split_shrinks_on_its_own(member *me)
{
    tutti_comm *part;
    CHECK_OK(tutti_comm_split(me->comm, me->rank % 2, -me->rank, &part));
    world_meet(me);
    if (me->rank == 2)
        world_signal(me->rank, SIGKILL);
    tutti_comm *survivors = NULL;
    if (me->rank % 2 == 0)
        CHECK_OK(tutti_comm_shrink(part, NULL, 0, &survivors));
    CHECK_EQUAL(sum_of(survivors ? survivors : part, me->rank), survivors ? 0 + 4 : 1 + 3 + 5);
    CHECK(!survivors || tutti_rank(survivors) == (me->rank == 0));
    tutti_comm_destroy(part);
    CHECK_OK(tutti_comm_destroy(survivors));
}

static void survivors_agree_on_the_least_value(member *me)
{
    for (int round = 0; round < 10; round++) {
        int64_t value = (me->rank + round) % me->size - (INT64_C(1) << 40);
        CHECK_OK(tutti_comm_agree(me->comm, &value));
        CHECK_EQUAL(value, -(INT64_C(1) << 40));
    }
    CHECK_EQUAL(sum_of(me->comm, 1), me->size);
    world_meet(me);
    if (me->rank == 0)
        world_signal(me->rank, SIGKILL);
    CHECK_STATUS(tutti_barrier(me->comm, NULL), TUTTI_RANK_FAILED);
    int64_t step = 100 + me->rank;
    CHECK_OK(tutti_comm_agree(me->comm, &step));
    CHECK_EQUAL(step, 101);
    tutti_comm *survivors;
    CHECK_OK(tutti_comm_shrink(me->comm, NULL, 0, &survivors));
    check_survivors(me, survivors, RANK(0));
}

static void a_shrink_that_a_rank_never_joins_times_out(member *me)
{
    tutti_options options = {sizeof options, .timeout_ms = 1500};
    CHECK_OK(tutti_comm_join(me->id, me->rank, me->size, &options, &me->comm));
    if (me->rank == 0) {
        CHECK_STATUS(tutti_comm_shrink(me->comm, NULL, 0, &(tutti_comm *){NULL}), TUTTI_TIMEOUT);
        CHECK_BLAMES(1);
    }
    world_meet(me);
}

#define PLOT(title, ranks, where, ...)                                                                                 \
    {                                                                                                                  \
        title, shrink, ranks, where, &(plot){__VA_ARGS__}, .environment = "TUTTI_HOST_TIMEOUT=2s"                      \
    }

/* What was sent to the stopped rank fills its socket, and can never leave. */
static void destroy_does_not_wait_for_an_excluded_rank(member *me)
{
    enum { COUNT = 6 };
    CHECK_OK(tutti_barrier(me->comm, NULL));
    world_meet(me);
    if (me->rank == 1) {
        note_await(0);
        return;
    }
    world_signal(1, SIGSTOP);
    char *data = zeroed(MIB);
    tutti_request *sends = request_of(me->comm, TUTTI_NONBLOCKING);
    CHECK_OK(tutti_group_start());
    for (int i = 0; i < COUNT; i++)
        CHECK_OK(tutti_send(me->comm, data, MIB, TUTTI_U8, 1, 0, NULL));
    CHECK_OK(tutti_group_end(sends));
    tutti_comm *survivors;
    CHECK_OK(tutti_comm_shrink(me->comm, (int[]){1}, 1, &survivors));
    tutti_request_destroy(sends);
    tutti_comm_destroy(me->comm);
    me->comm = NULL;
    CHECK_OK(tutti_comm_destroy(survivors));
    note_write(me->rank, 0);
    note_await(2 - me->rank);
    world_signal(1, SIGCONT);
    free(data);
}

static void agree_does_not_pass_for_shrink(member *me)
{
    tutti_comm *survivors = NULL;
    int64_t value = 7;
    CHECK_STATUS(me->rank == 1 ? tutti_comm_agree(me->comm, &value) : tutti_comm_shrink(me->comm, NULL, 0, &survivors),
                 TUTTI_MISMATCH, "rank 1 called agree", "called shrink");
    CHECK(blames(1) && !survivors && value == 7);
    CHECK_OK(tutti_comm_shrink(me->comm, NULL, 0, &survivors));
    oracle_probe(survivors, me->rank, me->size);
    CHECK_OK(tutti_comm_destroy(survivors));
}

static const world worlds[] = {
    PLOT("one dies", 5, APART, .killed = RANK(2)),
    PLOT("the id's creator dies", 4, APART, .killed = RANK(0)),
    PLOT("all but one die", 6, APART, .killed = RANK(5) - 1),
    PLOT("a whole host dies", 8, HALVES | HOST_PAIRS | MIXED, .killed = RANK(4) - 1),
    PLOT("another dies meanwhile", 5, APART, .killed = RANK(2), .killed_during = RANK(0)),
    PLOT("one has exited", 4, APART, .exited = RANK(1)),
    PLOT("one is excluded", 4, ANYWHERE, .excluded = RANK(0)),
    PLOT("a stopped one is excluded", 4, APART, .stopped = RANK(0)),
    PLOT("a stopped one is excluded, and one dies", 7, APART, .killed = RANK(1), .stopped = RANK(3)),
    PLOT("the larger side goes on", 5, SPREAD, .cut = "0", .losing = RANK(0) | RANK(4)),
    PLOT("on a tie the lowest rank's side goes on", 4, SPREAD, .cut = "0 3", .losing = RANK(1) | RANK(2)),
    PLOT("the dead count for no side", 7, HALVES, .killed = RANK(0) | RANK(1), .cut = "0", .losing = RANK(2) | RANK(3)),
    WORLD(shrink_again_and_again, 5, APART),
    WORLD(shrink_fails_a_healthy_communicator, 3, ANYWHERE),
    WORLD(a_split_shrinks_on_its_own, 6, APART),
    WORLD(survivors_agree_on_the_least_value, 5, APART),
    WORLD(a_shrink_that_a_rank_never_joins_times_out, 2, PROCESSES, .unjoined = true),
    WORLD(destroy_does_not_wait_for_an_excluded_rank, 3, TCP | SPREAD),
    WORLD(agree_does_not_pass_for_shrink, 3, MIXED | TCP),
};

SUITE_MAIN(worlds)
