#include "checker.h"
#include "plan/choose.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

typedef enum { LAYOUT_BLOCKS, LAYOUT_ROUND_ROBIN, LAYOUT_RUNS, LAYOUT_RANDOM, LAYOUT_COUNT } layout;

static uint64_t seed = 1;

static size_t below(size_t limit)
{
    return scramble(seed++) % limit;
}

static placement *place_ranks(int size, int hosts, layout l)
{
    int *labels = calloc((size_t)size, sizeof *labels);
    for (int rank = 0; rank < size; rank++)
        labels[rank] = l == LAYOUT_BLOCKS        ? rank / ((size + hosts - 1) / hosts)
                       : l == LAYOUT_ROUND_ROBIN ? rank % hosts
                       : l == LAYOUT_RANDOM      ? (int)below((size_t)hosts)
                                                 : (rank ? labels[rank - 1] + ((int)below((size_t)size) < hosts) : 0);
    placement *p = placement_create(size, labels, size);
    free(labels);
    assert_non_null(p);
    return p;
}

static verdict must_pass(scene *s, const recipe *r)
{
    bool regroups = s->fold.exact || (r->algorithm == ALGORITHM_RING && r->goal != GOAL_PREFIX);
    verdict v = check(s, r, &(check_options){.early_receives = below(2), .any_order = regroups});
    const scene_options *o = &s->options;
    if (v.fault)
        fail_msg("%s: %s by %s (goal %d, %d rails, window %zu) at %d ranks on %d hosts, count %zu, root %d, "
                 "operator class %d, in place %d",
                 v.fault, signature_name(&s->actors[0].call.sig), algorithm_names[r->algorithm], r->goal, r->rails,
                 r->window, s->size, s->placement->host_count, o->count, o->root, o->op, o->in_place);
    return v;
}

/* Elements are tiny, so that messages are packed, or so large that some or all values go alone. */
static scene_options random_options(call_kind kind, int size)
{
    static const size_t element_bytes[] = {LINE_BYTES, PACKED_VALUE_BYTES / 2, (size_t)PACKED_VALUE_BYTES * 2};
    bool by_block = call_shapes[kind].src_blocks || call_shapes[kind].dst_blocks;
    return (scene_options){.kind = kind,
                           .v_form = below(3) == 0,
                           .in_place = below(2),
                           .op = (operator_class)below(OPERATOR_COUNT),
                           .count = below(by_block || below(4) == 0 ? 4 : 2 * (size_t)size + 4),
                           .element_bytes = element_bytes[below(COUNT_OF(element_bytes))],
                           .root = (int)below((size_t)size),
                           .seed = scramble(seed++)};
}

static void check_every_recipe(const placement *p, call_kind kind)
{
    scene_options options = random_options(kind, p->size);
    scene s;
    scene_create(p, &options, &s);
    int checked = 0;
    for (algorithm a = 0; a < ALGORITHM_COUNT; a++) {
        candidate all[MOST_CANDIDATES];
        int count;
        assert_int_equal(choose_candidates(&typical_machine, p, &s.actors[0].call, a, true, all, &count), TUTTI_OK);
        for (int i = 0; i < count; i++, checked++) {
            all[i].recipe.window = options.count / (1 + below(2)) + below(2) + (options.count < 2);
            must_pass(&s, &all[i].recipe);
        }
    }
    assert_true(checked > 0);
    scene_destroy(&s);
}

static void every_recipe_at_every_count(void **state)
{
    (void)state;
    for (int size = 1; size <= 64; size += SANITIZED && size > 9 ? 11 : 1)
        for (int turn = 0; turn < (size <= 9 ? 30 : size <= 20 ? 6 : 2); turn++)
            for (call_kind kind = 0; kind < CALL_KIND_COUNT; kind++) {
                int hosts = 1 + (int)below(below(2) ? (size_t)size : size_min((size_t)size, 6));
                placement *p = place_ranks(size, hosts, (layout)below(LAYOUT_COUNT));
                check_every_recipe(p, kind);
                placement_destroy(p);
            }
}

static tune rules(const char *text)
{
    tune t;
    assert_int_equal(tune_parse(text, &t), TUTTI_OK);
    return t;
}

static candidate chosen(const scene *s, int rank, const char *text)
{
    tune t = rules(text);
    candidate c;
    assert_int_equal(choose(&typical_machine, s->placement, &t, &s->actors[rank].call, &c), TUTTI_OK);
    return c;
}

static void samples_of_large_jobs(void **state)
{
    (void)state;
    static const struct {
        int size, hosts;
        layout layout;
        call_kind kind;
        size_t count;
        const char *tune;
    } samples[] = {
        {4096, 64, LAYOUT_BLOCKS, CALL_ALLREDUCE, 1, ""},
        {4096, 512, LAYOUT_BLOCKS, CALL_ALLREDUCE, 70, "halving"},
        {4096, 64, LAYOUT_ROUND_ROBIN, CALL_ALLREDUCE, 9, ""},
        {4095, 4095, LAYOUT_BLOCKS, CALL_ALLREDUCE, 2, "doubling"},
        {4096, 86, LAYOUT_BLOCKS, CALL_REDUCE, 50, ""},
        {4096, 300, LAYOUT_RANDOM, CALL_BROADCAST, 33, ""},
        {4096, 128, LAYOUT_RUNS, CALL_BARRIER, 0, "bruck"},
        {4001, 100, LAYOUT_RUNS, CALL_SCAN, 3, ""},
        {3000, 7, LAYOUT_RANDOM, CALL_EXSCAN, 3, ""},
        {4096, 64, LAYOUT_ROUND_ROBIN, CALL_GATHER, 1, "tree"},
        {4096, 200, LAYOUT_RANDOM, CALL_SCATTER, 1, ""},
        {1025, 1025, LAYOUT_BLOCKS, CALL_ALLREDUCE, 40, "halving"},
        {1000, 21, LAYOUT_BLOCKS, CALL_ALLGATHER, 1, ""},
        {600, 25, LAYOUT_BLOCKS, CALL_REDUCE_SCATTER, 1, ""},
        {512, 32, LAYOUT_ROUND_ROBIN, CALL_ALLTOALL, 1, "bruck"},
        {257, 257, LAYOUT_BLOCKS, CALL_ALLREDUCE, 300, "ring"},
    };
    for (size_t i = 0; i < COUNT_OF(samples); i += SANITIZED ? 5 : 1) {
        placement *p = place_ranks(samples[i].size, samples[i].hosts, samples[i].layout);
        scene s;
        scene_create(p,
                     &(scene_options){samples[i].kind, false, i % 2, OPERATOR_NARROW, samples[i].count, LINE_BYTES,
                                      (int)below((size_t)p->size), seed++},
                     &s);
        recipe r = chosen(&s, 0, samples[i].tune).recipe;
        must_pass(&s, &r);
        scene_destroy(&s);
        placement_destroy(p);
    }
}

/* ---- Choosing ---- */

static void all_ranks_choose_alike(void **state)
{
    (void)state;
    for (int turn = 0; turn < 500; turn++) {
        int size = 1 + (int)below(12);
        placement *p = place_ranks(size, 1 + (int)below((size_t)size), (layout)below(LAYOUT_COUNT));
        scene_options options = random_options((call_kind)below(CALL_KIND_COUNT), size);
        scene s;
        scene_create(p, &options, &s);
        recipe first = chosen(&s, 0, "").recipe;
        for (int rank = 1; rank < size; rank++) {
            recipe r = chosen(&s, rank, "").recipe;
            assert_true(r.algorithm == first.algorithm && r.goal == first.goal && r.rails == first.rails);
            assert_int_equal(r.window, first.window);
        }
        assert_null(check(&s, &first, &(check_options){.early_receives = true, .any_order = s.fold.exact}).fault);
        scene_destroy(&s);
        placement_destroy(p);
    }
}

static void a_rule_that_cannot_serve_falls_back(void **state)
{
    (void)state;
    placement *p = place_ranks(6, 3, LAYOUT_BLOCKS);
    scene s;
    scene_create(p, &(scene_options){.kind = CALL_ALLREDUCE, .count = 4, .element_bytes = LINE_BYTES}, &s);
    assert_int_equal(chosen(&s, 0, "slices,reduce=tree,:1k-=tree,ring,bruck").recipe.algorithm, ALGORITHM_RING);
    s.fold.op = FOLD_USER;
    assert_int_equal(chosen(&s, 0, "ring,bruck").recipe.algorithm, ALGORITHM_BRUCK);
    assert_int_equal(chosen(&s, 0, "ring").recipe.algorithm, chosen(&s, 0, "").recipe.algorithm);
    scene_destroy(&s);
    scene_create(p, &(scene_options){.kind = CALL_ALLTOALL, .v_form = true, .element_bytes = LINE_BYTES}, &s);
    assert_int_equal(chosen(&s, 0, "bruck,tree,pairwise").recipe.algorithm, ALGORITHM_PAIRWISE);
    scene_destroy(&s);
    placement_destroy(p);
}

/* On 4 hosts of 4 ranks, in units of a quarter of the vector or of one block. */
static void large_calls_cross_with_the_least_bytes(void **state)
{
    (void)state;
    static const struct {
        call_kind kind;
        layout layout;
        operator_class op;
        size_t units;
    } cases[] = {
        {CALL_ALLREDUCE, LAYOUT_BLOCKS, OPERATOR_INEXACT, 6},
        {CALL_ALLREDUCE, LAYOUT_ROUND_ROBIN, OPERATOR_EXACT, 6},
        {CALL_ALLREDUCE, LAYOUT_BLOCKS, OPERATOR_NARROW, 9},
        {CALL_ALLREDUCE, LAYOUT_ROUND_ROBIN, OPERATOR_INEXACT, 15},
        {CALL_BROADCAST, LAYOUT_ROUND_ROBIN, OPERATOR_INEXACT, 4},
        {CALL_REDUCE_SCATTER, LAYOUT_BLOCKS, OPERATOR_INEXACT, 12},
        {CALL_ALLGATHER, LAYOUT_ROUND_ROBIN, OPERATOR_INEXACT, 12},
        {CALL_ALLTOALL, LAYOUT_BLOCKS, OPERATOR_INEXACT, 48},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        placement *p = place_ranks(16, 4, cases[i].layout);
        const call_shape *shape = &call_shapes[cases[i].kind];
        size_t unit = 256;
        size_t count = shape->src_blocks || shape->dst_blocks ? unit : 4 * unit;
        scene s;
        scene_create(
            p, &(scene_options){.kind = cases[i].kind, .op = cases[i].op, .count = count, .element_bytes = 64 * KIB},
            &s);
        candidate c = chosen(&s, 0, "");
        double bytes = (double)must_pass(&s, &c.recipe).link_bytes;
        assert_float_equal(bytes / (double)(unit * 64 * KIB), cases[i].units, 0.04 * (double)cases[i].units);
        assert_float_equal(c.forecast.link_bytes / bytes, 1, 0.04);
        scene_destroy(&s);
        placement_destroy(p);
    }
}

static void scratch_memory_does_not_grow_with_the_call(void **state)
{
    (void)state;
    placement *p = place_ranks(24, 4, LAYOUT_ROUND_ROBIN);
    fold narrow = {.element_bytes = 2, .partial_bytes = 4, .op = TUTTI_SUM};
    builder b = {0};
    schedule s = {0};
    for (call_kind kind = CALL_BROADCAST; kind < CALL_KIND_COUNT; kind++)
        for (algorithm a = ALGORITHM_FIRST_SCHEDULE; a < ALGORITHM_COUNT; a++) {
            call c = {.sig = {.count = 1ULL << 36, .element_bytes = 2, .kind = (uint8_t)kind},
                      .count = 1ULL << 36,
                      .fold = call_shapes[kind].folds ? &narrow : NULL,
                      .in_place = true};
            candidate all[MOST_CANDIDATES];
            int count;
            assert_int_equal(choose_candidates(&typical_machine, p, &c, a, true, all, &count), TUTTI_OK);
            for (int i = 0; i < count * p->size; i++) {
                assert_int_equal(build_schedule(&b, &all[i % count].recipe, p, &c, i / count, 5, &s), TUTTI_OK);
                assert_in_range(s.scratch_bytes, 0, 32 * MIB);
            }
        }
    schedule_free(&s);
    builder_free(&b);
    placement_destroy(p);
}

/* ---- Planted faults, each in rank 2's schedule ---- */

static step *first_step(schedule *s, step_kind kind)
{
    step *at = s->steps.items;
    while (at->kind != kind)
        at++;
    return at;
}

typedef enum {
    SWAPPED_SOURCES,
    REPEATED_SOURCE,
    WRONG_PEER,
    SHORT_MESSAGE,
    NO_WAIT,
    PAST_THE_END,
    INTO_SRC,
    WRONG_DIVISOR,
    WRONG_FORMAT,
    SHIFTED_OUTPUT,
    LOST_STEPS,
    FAULT_COUNT
} fault;

static fault planted;

static void swap_steps(step *a, step *b)
{
    step kept = *a;
    *a = *b;
    *b = kept;
}

static void plant(schedule *s, int rank)
{
    step *fold_step = first_step(s, STEP_FOLD);
    place *sources = &s->sources.items[fold_step->first_source];
    place first = sources[0];
    if (rank != 2)
        return;
    if (planted == SWAPPED_SOURCES || planted == REPEATED_SOURCE)
        sources[0] = sources[1];
    if (planted == SWAPPED_SOURCES)
        sources[1] = first;
    first_step(s, STEP_SEND)->peer ^= planted == WRONG_PEER ? 2 : 0;
    first_step(s, STEP_SEND)->length -= planted == SHORT_MESSAGE ? LINE_BYTES : 0;
    if (planted == NO_WAIT)
        swap_steps(first_step(s, STEP_WAIT), fold_step);
    s->scratch_bytes -= planted == PAST_THE_END ? LINE_BYTES : 0;
    if (planted == INTO_SRC)
        fold_step->at.buffer = BUFFER_SRC;
    fold_step->ranks -= planted == WRONG_DIVISOR;
    sources[0].partial ^= planted == WRONG_FORMAT;
    if (planted == SHIFTED_OUTPUT)
        fold_step->at = place_after(first, LINE_BYTES);
    if (planted == LOST_STEPS)
        s->steps.count--;
}

static void planted_faults_are_caught(void **state)
{
    (void)state;
    static const char *const expected[FAULT_COUNT] = {
        [SWAPPED_SOURCES] = "not the one tree",
        [REPEATED_SOURCE] = "a wrong value",
        [WRONG_PEER] = "a send and a receive do not meet",
        [SHORT_MESSAGE] = "a send and a receive do not meet",
        [NO_WAIT] = "touches a message under way",
        [PAST_THE_END] = "out of bounds",
        [INTO_SRC] = "writes src",
        [WRONG_DIVISOR] = "finishes with the wrong number of ranks",
        [WRONG_FORMAT] = "folds what is not there",
        [SHIFTED_OUTPUT] = "overlap",
        [LOST_STEPS] = "ends with a message under way",
    };
    placement *p = place_ranks(5, 5, LAYOUT_BLOCKS);
    scene s;
    scene_create(p, &(scene_options){.kind = CALL_ALLREDUCE, .count = 10, .element_bytes = LINE_BYTES}, &s);
    recipe r = {ALGORITHM_DIRECT, GOAL_OWNERS, 0, 10};
    assert_null(check(&s, &r, &(check_options){0}).fault);
    for (planted = 0; planted < FAULT_COUNT; planted++) {
        const char *found = check(&s, &r, &(check_options){.plant = plant}).fault;
        assert_string_equal(found ? found : "nothing", expected[planted]);
    }
    r.algorithm = ALGORITHM_RING;
    assert_string_equal(check(&s, &r, &(check_options){0}).fault, "not the one tree");
    scene_destroy(&s);
    placement_destroy(p);
}

/* Every rank waits for its first send before it receives, which works only with buffering. */
static void wait_for_the_first_send(schedule *s, int rank)
{
    (void)rank;
    LIST_ADD(s->steps, (step){.kind = STEP_WAIT});
    for (size_t i = s->steps.count - 1; i > 1; i--)
        swap_steps(&s->steps.items[i], &s->steps.items[i - 1]);
}

static void skip_the_last_round(schedule *s, int rank)
{
    (void)rank;
    s->steps.count -= 3;
}

static void planted_faults_in_waiting_are_caught(void **state)
{
    (void)state;
    placement *p = place_ranks(5, 5, LAYOUT_BLOCKS);
    scene s;
    scene_create(p, &(scene_options){.kind = CALL_BARRIER, .element_bytes = LINE_BYTES}, &s);
    recipe r = {ALGORITHM_BRUCK, GOAL_OWNERS, 0, 1};
    assert_null(check(&s, &r, &(check_options){0}).fault);
    assert_string_equal(check(&s, &r, &(check_options){.plant = wait_for_the_first_send}).fault, "deadlock");
    assert_string_equal(check(&s, &r, &(check_options){.plant = skip_the_last_round}).fault, "leaves a barrier early");
    scene_destroy(&s);
    placement_destroy(p);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(planted_faults_are_caught),
        cmocka_unit_test(planted_faults_in_waiting_are_caught),
        cmocka_unit_test(every_recipe_at_every_count),
        cmocka_unit_test(samples_of_large_jobs),
        cmocka_unit_test(all_ranks_choose_alike),
        cmocka_unit_test(a_rule_that_cannot_serve_falls_back),
        cmocka_unit_test(large_calls_cross_with_the_least_bytes),
        cmocka_unit_test(scratch_memory_does_not_grow_with_the_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
