/* A rank in a round of chaos. Each call succeeds with the right values, or fails and blames a rank that deserves it. */
#include "chaos/chaos.h"
#include "support/oracle.h"
#include "support/process.h"
#include "support/suite.h"

#include <unistd.h>

typedef struct {
    member *me;
    const plot *plot;
    int generation;
    int steps;
} life;

static void jot(const life *l, rank_note kind, int64_t value)
{
    note_write(note_of(kind, kind <= NOTE_ENDED ? 0 : l->generation, l->me->rank), value);
}

static bool is_cut_off(const life *l, int rank)
{
    return note_is_written(NOTE_CUT_HOST) && venue_host(l->me->venue, rank, l->me->size) == note_await(NOTE_CUT_HOST);
}

/* A split can fail on some ranks alone. To the rest of their part, which may hold no dead rank, they have left. */
static bool missed_the_split(const life *l, int rank)
{
    int note = note_of(NOTE_SPLIT_FAILED, l->generation, rank);
    for (int64_t deadline = now_ms() + SOON_MS; !note_is_written(note) && now_ms() < deadline;)
        sleep_ms(1);
    return note_is_written(note) || world_was_killed(rank);
}

/* Rank r of the failed communicator is rank `first + r * stride` of this generation. */
static void check_failure(const life *l, tutti_status status, int first, int stride)
{
    CHECK_STATUS(status, TUTTI_RANK_FAILED);
    int blamed[MOST_RANKS];
    int count = tutti_last_error_ranks(MOST_RANKS, blamed);
    CHECK(count > 0);
    for (int i = 0; i < count; i++)
        for (int rank = 0; rank < l->me->size; rank++) {
            int note = note_of(NOTE_RANK, l->generation, rank);
            if (note_is_written(note) && note_await(note) == first + blamed[i] * stride && !world_was_killed(rank) &&
                !note_is_written(note_of(NOTE_ENDED, 0, rank)) && is_cut_off(l, rank) == is_cut_off(l, l->me->rank) &&
                (stride == 1 || !missed_the_split(l, rank)))
                FAIL("the blame falls on first rank %d, which is well: %s", rank, tutti_last_error());
        }
}

static tutti_status run_trial(const life *l, tutti_comm *comm, uint64_t random, int first, int stride)
{
    trial t = trial_draw_any(tutti_size(comm), random % 8 ? 4 * KIB : MIB, &random);
    tutti_status status = trial_run(&t, comm);
    if (status != TUTTI_OK)
        check_failure(l, status, first, stride);
    return status;
}

static tutti_status run_step(const life *l, uint64_t random, bool *over)
{
    tutti_comm *comm = l->me->comm;
    tutti_comm *part = NULL;
    int color = tutti_rank(comm) % 2;
    tutti_status status;
    switch (random_below(&random, 4)) {
    case 0:
        doing("splitting");
        status = tutti_comm_split(comm, color, 0, &part);
        if (status != TUTTI_OK)
            jot(l, NOTE_SPLIT_FAILED, 1);
        break;
    case 1:
        doing("asking whether the round is over");
        *over = note_is_written(NOTE_OVER);
        status = tutti_allreduce(comm, over, over, 1, TUTTI_BOOL, TUTTI_LOR, NULL);
        break;
    default:
        return run_trial(l, comm, random, 0, 1);
    }
    if (status != TUTTI_OK)
        check_failure(l, status, 0, 1);
    else if (part)
        status = run_trial(l, part, random, color, 2);
    tutti_comm_destroy(part);
    return status;
}

/* Returns whether the round is over. */
static bool run_generation(life *l)
{
    CHECK(l->generation < MOST_GENERATIONS - 1);
    jot(l, NOTE_RANK, tutti_rank(l->me->comm));
    jot(l, NOTE_SIZE, tutti_size(l->me->comm));
    uint64_t random = random_branch(l->plot->seed, (uint64_t)l->generation);
    for (bool over = false; !over;) {
        jot(l, NOTE_STEP, ++l->steps);
        if (run_step(l, random_next(&random), &over) != TUTTI_OK) {
            jot(l, NOTE_FAILED_AT, now_us());
            return false;
        }
    }
    return true;
}

static bool shrink(life *l)
{
    doing("shrinking generation %d", l->generation);
    jot(l, NOTE_STEP, SHRINKING);
    jot(l, NOTE_SHRINK_BEGAN, now_us());
    tutti_comm *survivors;
    tutti_status status = tutti_comm_shrink(l->me->comm, NULL, 0, &survivors);
    CHECK_STATUS(status, status && note_is_written(NOTE_CUT_HOST) ? TUTTI_RANK_FAILED : TUTTI_OK);
    if (status != TUTTI_OK)
        return false;
    jot(l, NOTE_SHRINK_ENDED, now_us());
    tutti_comm_destroy(l->me->comm);
    l->me->comm = survivors;
    l->generation++;
    return true;
}

void chaos_play(member *me)
{
    life l = {me, me->argument, 0, 0};
    jot(&l, NOTE_STEP, 0);
    bool going = tutti_comm_join(me->id, me->rank, me->size, NULL, &me->comm) == TUTTI_OK;
    if (!going && !note_is_written(NOTE_KILLED_AT) && !note_is_written(NOTE_CUT_HOST) &&
        now_ms() - l.plot->began_ms < JOIN_TIMEOUT_MS)
        FAIL("joining failed for no reason: %s", tutti_last_error());
    while (going && !run_generation(&l))
        going = shrink(&l);
    jot(&l, NOTE_ENDED, going);
    doing("leaving");
    tutti_comm_destroy(me->comm);
    me->comm = NULL;
    process_check_released(!l.steps && getpid() == world_pid(0));
}
