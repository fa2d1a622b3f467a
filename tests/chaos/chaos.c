/* The supervisor of the chaos rounds: draws each plot, deals its blows, judges the outcome, and reports times.
 *
 *   chaos_rounds local|ucx|hosts ROUNDS [FIRST]     $SEED varies the plots */
#include "chaos/chaos.h"
#include "support/process.h"
#include "support/suite.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static plot plot_draw(uint64_t random, unsigned venues)
{
    plot p = {.seed = random_next(&random), .began_ms = now_ms()};
    p.size = 3 + (int)random_below(&random, MOST_RANKS - 2);
    while (!(p.venue & venues & ~(unsigned)(THREADS | ONE_THREAD)))
        p.venue = 1 << random_below(&random, 16);
    p.blow_count = 1 + (int)random_below(&random, MOST_BLOWS);
    bool may_cut = p.venue & ON_HOSTS;
    bool failed = false;
    int step = random_below(&random, 10) ? 1 : 0;
    for (blow *b = p.blows; b < p.blows + p.blow_count; b++) {
        static const harm harms[] = {KILL, KILL, KILL, STOP, STOP_THEN_KILL, CUT};
        b->harm = harms[random_below(&random, COUNT_OF(harms) - !may_cut)];
        b->victim = (int)random_below(&random, (size_t)p.size);
        b->step = failed && random_below(&random, 2) ? SHRINKING : step ? step + (int)random_below(&random, 30) : 0;
        b->delay_us = (int)random_below(&random, (size_t)1 << random_below(&random, 13));
        b->stopped_ms = (int)random_below(&random, 60);
        step += 10;
        may_cut &= b->harm != CUT;
        failed = b->harm != STOP;
    }
    return p;
}

/* ---- Blows ---- */

static bool has_reached(const blow *b)
{
    int step = note_of(NOTE_STEP, 0, b->victim);
    if (world_was_killed(b->victim) || note_is_written(note_of(NOTE_ENDED, 0, b->victim)))
        return true;
    if (b->step == SHRINKING)
        return note_is_written(note_of(NOTE_SHRINK_BEGAN, 0, b->victim));
    return note_is_written(step) && note_await(step) >= b->step;
}

static void deal(const plot *p, const blow *b)
{
    if (b->harm == CUT) {
        int host = venue_host(p->venue, b->victim, p->size);
        note_write(NOTE_CUT_HOST, host);
        world_cut((char[]){(char)('0' + host), '\0'});
        note_write(NOTE_CUT_AT, now_us());
        return;
    }
    if (b->harm != KILL) {
        world_signal(b->victim, SIGSTOP);
        sleep_ms(b->stopped_ms);
    }
    if (b->harm != STOP)
        note_write(NOTE_KILLED_AT, now_us());
    world_signal(b->victim, b->harm == STOP ? SIGCONT : SIGKILL);
}

static void meddle(const void *argument)
{
    const plot *p = argument;
    note_await(note_of(NOTE_STEP, 0, 0));
    for (const blow *b = p->blows; b < p->blows + p->blow_count; b++) {
        for (int64_t deadline = now_ms() + SOON_MS; !has_reached(b) && now_ms() < deadline;)
            sleep_us(50);
        sleep_us(b->delay_us);
        deal(p, b);
    }
    sleep_ms(5);
    note_write(NOTE_OVER, 0);
}

/* ---- Outcomes ---- */

static int64_t noted(rank_note kind, int generation, int rank)
{
    int note = note_of(kind, generation, rank);
    return note_is_written(note) ? note_await(note) : -1;
}

/* Two sides that both went on, or survivors that disagree, would show as different sizes or as ranks out of order. */
static bool generations_are_unique(const plot *p)
{
    for (int generation = 0; generation < MOST_GENERATIONS; generation++)
        for (int rank = 0, last = -1; rank < p->size; rank++) {
            if (noted(NOTE_SIZE, generation, rank) < 0)
                continue;
            if (last >= 0 && (noted(NOTE_SIZE, generation, rank) != noted(NOTE_SIZE, generation, last) ||
                              noted(NOTE_RANK, generation, rank) <= noted(NOTE_RANK, generation, last))) {
                printf("ranks %d and %d disagree on generation %d\n", last, rank, generation);
                return false;
            }
            last = rank;
        }
    return true;
}

typedef struct {
    const char *name;
    size_t count;
    int64_t us[4096];
} series;

static series deaths[2] = {{.name = "a kill to the last survivor's error, on one host"},
                           {.name = "a kill to the last survivor's error, between hosts"}};
static series cuts = {.name = "a cut to the last rank's error, with a host timeout of 2 s"};
static series shrinks = {.name = "the last call of shrink to the last return"};

static int64_t latest(const plot *p, rank_note kind)
{
    int64_t time = -1;
    for (int rank = 0; rank < p->size; rank++)
        time = noted(kind, 0, rank) > time ? noted(kind, 0, rank) : time;
    return time;
}

static void record(series *s, int64_t from, int64_t to)
{
    if (from >= 0 && to >= from && s->count < COUNT_OF(s->us))
        s->us[s->count++] = to - from;
}

/* Only rounds with one blow, after joining, have times that mean anything. */
static void record_times(const plot *p)
{
    if (p->blow_count > 1 || p->blows[0].step == 0 || p->blows[0].harm == STOP)
        return;
    bool cut = p->blows[0].harm == CUT;
    series *s = cut ? &cuts : &deaths[!(p->venue & (PROCESSES | MIXED))];
    record(s, note_await(cut ? NOTE_CUT_AT : NOTE_KILLED_AT), latest(p, NOTE_FAILED_AT));
    if (!cut)
        record(&shrinks, latest(p, NOTE_SHRINK_BEGAN), latest(p, NOTE_SHRINK_ENDED));
}

static int compare(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static void report(series *s)
{
    qsort(s->us, s->count, sizeof *s->us, compare);
    size_t middle = s->count / 2;
    if (s->count)
        printf("from %s: median %.1f ms, most %.1f ms, in %zu rounds\n", s->name, (double)s->us[middle] / 1000,
               (double)s->us[s->count - 1] / 1000, s->count);
}

static bool run_round(const plot *p)
{
    static const char *const harms[] = {"kill", "stop", "stop and kill", "cut off"};
    world w = {"chaos", chaos_play, p->size, .argument = p, .unjoined = true, .meddle = meddle};
    w.environment = "TUTTI_HOST_TIMEOUT=2s TUTTI_JOIN_TIMEOUT=700ms";
    if (world_run(&w, p->venue) && generations_are_unique(p)) {
        CHECK(waitpid(-1, NULL, WNOHANG) < 0);
        record_times(p);
        return true;
    }
    printf("%d ranks, %s:", p->size, venue_name(p->venue));
    for (const blow *b = p->blows; b < p->blows + p->blow_count; b++)
        printf(" %s rank %d at step %d;", harms[b->harm], b->victim, b->step);
    return false;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        FAIL("usage: %s local|ucx|hosts ROUNDS [FIRST]", argv[0]);
    unsigned venues = suite_venues(argv[1]);
    uint64_t rounds = strtoull(argv[2], NULL, 10);
    uint64_t first = argc > 3 ? strtoull(argv[3], NULL, 10) : 0;
    /* A process that a rank left behind would become a child of this one. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (uint64_t round = first; round < first + rounds; round++) {
        plot p = plot_draw(random_branch(random_seed(), round), venues);
        if (!run_round(&p)) {
            printf(" to repeat: SEED=%" PRIu64 " %s %s 1 %" PRIu64 "\n", random_seed(), argv[0], argv[1], round);
            return EXIT_FAILURE;
        }
        if ((round + 1 - first) % 50 == 0 || round + 1 == first + rounds)
            printf("%" PRIu64 " of %" PRIu64 " rounds passed\n", round + 1 - first, rounds);
    }
    report(&deaths[0]);
    report(&deaths[1]);
    report(&cuts);
    report(&shrinks);
    return EXIT_SUCCESS;
}
