/* Votes on a simulated network, which delivers, kills and cuts in an order drawn from a seed; and assemblies on a
 * real job. */
#include "base/clock.h"
#include "base/digest.h"
#include "comm/vote.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { MOST = 7, QUEUE = 64 };

typedef struct {
    int rank;
    vote *vote;
    bool started;
    bool dead;
    bool stuck;
    int excluded; /* by this rank, or -1 */
    struct {
        size_t sent;
        size_t taken;
        size_t bytes[QUEUE];
        char data[QUEUE][128];
    } to[MOST];
} player;

static player players[MOST];
static int size;
static unsigned far_side; /* a bit for each rank, once the network is cut */
static uint64_t chance;

static int draw(int bound)
{
    chance = digest_add(chance, 1);
    return (int)(chance % (uint64_t)bound);
}

static void post(void *context, int to, const void *data, size_t bytes)
{
    player *p = context;
    size_t slot = p->to[to].sent++;
    assert_true(slot < QUEUE && bytes <= sizeof p->to[to].data[slot]);
    p->to[to].bytes[slot] = bytes;
    memcpy(p->to[to].data[slot], data, bytes);
}

static bool is_cut_off(int a, int b)
{
    return (far_side >> a ^ far_side >> b) & 1;
}

static void set_up(void)
{
    size = 1 + draw(MOST);
    far_side = 0;
    for (int rank = 0; rank < size; rank++) {
        player *p = &players[rank];
        memset(p, 0, offsetof(player, to));
        p->rank = rank;
        p->excluded = -1;
        for (int to = 0; to < size; to++)
            p->to[to].sent = p->to[to].taken = 0;
    }
}

/* Rank `p` begins, hears from `from`, learns its fate, or announces. */
static void act(player *p, int from, int choice)
{
    if (p->dead || p->stuck)
        return;
    player *other = &players[from];
    if (!p->started) {
        agreement_input input = {
            1, 0, p->rank, size, NULL, &p->excluded, p->excluded >= 0, 50 - p->rank, 100U + p->rank};
        assert_int_equal(vote_create(&input, post, p, &p->vote), TUTTI_OK);
        p->started = true;
    } else if (choice == 0 && (is_cut_off(p->rank, from) || other->dead)) {
        vote_note(p->vote, from, is_cut_off(p->rank, from) ? STANDING_LOST : STANDING_EXITED);
    } else if (choice == 1) {
        vote_announce(p->vote);
    } else if (!is_cut_off(p->rank, from) && other->to[p->rank].taken < other->to[p->rank].sent) {
        size_t slot = other->to[p->rank].taken++;
        vote_hear(p->vote, other->to[p->rank].data[slot], other->to[p->rank].bytes[slot]);
    }
    vote_advance(p->vote);
}

static void play(int steps)
{
    for (int i = 0; i < steps; i++)
        act(&players[draw(size)], draw(size), draw(6));
}

/* Lets everything happen, and returns a bit for each rank that agreed. All results must be alike, also the dead's. */
static unsigned finish(unsigned *survivors)
{
    for (int i = 0; i < 40 * 3 * size * size; i++)
        act(&players[i % size], i / size % size, i / size / size % 3);
    unsigned agreed = 0;
    *survivors = 0;
    for (player *p = players; p < players + size; p++) {
        agreement_result r;
        tutti_status status = p->started ? vote_outcome(p->vote, &r) : TUTTI_PENDING;
        assert_true(status != TUTTI_PENDING || p->dead || p->stuck);
        if (status == TUTTI_OK) {
            unsigned set = 0;
            for (int i = 0; i < r.survivor_count; i++) {
                set |= 1U << r.survivors[i];
                assert_int_equal(r.offers[i], 100 + r.survivors[i]);
            }
            assert_int_equal(r.least_value, 50 - r.survivors[r.survivor_count - 1]);
            assert_true(set >> p->rank & 1);
            assert_int_equal(set, agreed ? *survivors : set);
            *survivors = set;
            agreed |= 1U << p->rank;
        }
        if (p->started)
            vote_destroy(p->vote);
    }
    return agreed;
}

static void survivors_agree_whoever_dies_when(void **state)
{
    (void)state;
    for (int round = 0; round < 10000; round++) {
        set_up();
        unsigned living = (1U << size) - 1;
        for (int deaths = draw(size); deaths > 0; deaths--) {
            play(draw(8 * size * size));
            player *victim = &players[draw(2) ? __builtin_ctz(living) : draw(size)];
            victim->dead = true;
            living &= ~(1U << victim->rank);
            for (int to = 0; to < size; to++)
                if (draw(2))
                    victim->to[to].sent = victim->to[to].taken;
        }
        unsigned survivors;
        assert_int_equal(finish(&survivors) & living, living);
    }
}

static void the_excluded_are_not_waited_for(void **state)
{
    (void)state;
    for (int round = 0; round < 5000; round++) {
        set_up();
        unsigned staying = (1U << size) - 1;
        for (int caller = size / 2 + size % 2; caller < size; caller++) {
            int excluded = players[caller].excluded = draw(size / 2);
            players[excluded].stuck = draw(2);
            staying &= ~(1U << excluded);
        }
        play(draw(30 * size * size));
        unsigned survivors;
        assert_int_equal(finish(&survivors), staying);
        assert_int_equal(survivors, staying);
    }
}

static void one_side_of_a_partition_goes_on(void **state)
{
    (void)state;
    for (int round = 0; round < 5000; round++) {
        set_up();
        bool is_early = draw(2);
        play(is_early ? 0 : draw(20 * size * size));
        far_side = (unsigned)draw(1 << size) & ~1U;
        unsigned winners = 2 * __builtin_popcount(far_side) > size ? far_side : ~far_side & ((1U << size) - 1);
        play(20 * size * size);
        unsigned survivors;
        unsigned agreed = finish(&survivors);
        assert_int_equal(is_early ? agreed : agreed & winners, winners);
        assert_true(!is_early || survivors == winners);
    }
}

static void on_fate(void *a)
{
    assembly_review_fates(a);
}

static void on_message(void *a, int from, const void *data, size_t bytes)
{
    assembly_hear(a, from, data, bytes);
}

static agreement *start(assembly *a, int rank, uint32_t number, int excluded)
{
    static const int members[] = {2, 1, 0};
    agreement_input input = {7, number, rank, 3, members, &excluded, excluded >= 0, rank, 0};
    agreement *g;
    assert_int_equal(agreement_start(a, &input, &g), TUTTI_OK);
    return g;
}

/* Returns the number of survivors, or 0 for a failure. */
static int await(agreement *g)
{
    agreement_result result;
    tutti_status status;
    while ((status = agreement_poll(g, &result)) == TUTTI_PENDING)
        nanosleep(&(struct timespec){.tv_nsec = 10 * MICROSECOND_NS}, NULL);
    agreement_end(g);
    return status == TUTTI_OK ? result.survivor_count : 0;
}

static void assemblies_answer_early_and_late(void **state)
{
    (void)state;
    static const job_events events = {.fate_changed = on_fate, .message = on_message};
    static bell news;
    job *j;
    assembly *a[3];
    assert_int_equal(job_create_local(3, &(settings){0}, &j), TUTTI_OK);
    for (int rank = 0; rank < 3; rank++) {
        assert_int_equal(assembly_create(j, 2 - rank, &news, &a[rank]), TUTTI_OK);
        job_attach(j, 2 - rank, &events, a[rank]);
    }
    uint32_t n = 0;
    for (; n < 4200; n++) {
        agreement *g[] = {start(a[0], 0, n, -1), start(a[1], 1, n, -1), start(a[2], 2, n, -1)};
        assert_int_equal(await(g[0]) + await(g[1]) + await(g[2]), 9);
    }

    agreement *first = start(a[1], 1, n, -1);
    assert_int_equal(agreement_awaited(first), 0);
    assert_int_equal(await(start(a[2], 2, n, 0)) + await(first), 4);
    assert_int_equal(await(start(a[0], 0, n++, -1)), 0);
    assert_non_null(strstr(failure_last()->text, "rank 0 was excluded"));

    agreement_end(start(a[0], 0, n, -1));
    first = start(a[1], 1, n, -1);
    assembly_retire(a[2], 7);
    assert_int_equal(await(first), 1);

    for (int rank = 0; rank < 3; rank++) {
        job_release(j, 2 - rank);
        assembly_destroy(a[rank]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(survivors_agree_whoever_dies_when),
        cmocka_unit_test(the_excluded_are_not_waited_for),
        cmocka_unit_test(one_side_of_a_partition_goes_on),
        cmocka_unit_test(assemblies_answer_early_and_late),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
