#include "base/failure.h"
#include "plan/tune.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static tune parsed(const char *text)
{
    tune t;
    assert_int_equal(tune_parse(text, &t), TUTTI_OK);
    return t;
}

static uint64_t digest(const char *text)
{
    tune t = parsed(text);
    return tune_digest(&t);
}

static bool matches(const char *text, call_kind kind, call_form form, size_t count)
{
    tune t = parsed(text);
    return tune_rule_matches(t.rules, &(signature){.kind = kind, .form = form, .count = count, .element_bytes = 4});
}

static void reads_rules_in_order(void **state)
{
    (void)state;
    tune t = parsed("allreduce:1k-64k=doubling,allreduce=ring,direct");
    assert_int_equal(t.rule_count, 3);
    assert_int_equal(t.rules[0].least_bytes, 1024);
    assert_int_equal(t.rules[0].most_bytes, 65536);
    assert_int_equal(t.rules[0].algorithm, ALGORITHM_DOUBLING);
    assert_int_equal(t.rules[1].kind, CALL_ALLREDUCE);
    assert_int_equal(t.rules[1].algorithm, ALGORITHM_RING);
    assert_int_equal(t.rules[2].kind, CALL_KIND_COUNT);
    assert_int_equal(parsed(NULL).rule_count + parsed(" ").rule_count + parsed("Auto").rule_count, 0);
}

static void spellings_share_a_digest(void **state)
{
    (void)state;
    uint64_t plain = digest("reduce_scatter:0-65536=halving,broadcast:1048576-inf=ring,tree");
    assert_true(plain == digest("' Reduce-Scatter : -64 KiB = HALVING ; bcast:1M- =ring;; *=tree, '"));
    assert_true(plain != digest("reduce_scatter:0-65537=halving,broadcast:1048576-inf=ring,tree"));
    assert_true(digest("ring,tree") != digest("tree,ring"));
    assert_true(digest("alltoall=direct") != digest("alltoallv=direct"));
    assert_true(digest("") != digest("exchange"));
}

static void matches_by_collective_and_size(void **state)
{
    (void)state;
    assert_false(matches("allreduce:8-16=ring", CALL_ALLREDUCE, FORM_REGULAR, 1));
    assert_true(matches("allreduce:8-16=ring", CALL_ALLREDUCE, FORM_REGULAR, 2));
    assert_true(matches("allreduce:8-16=ring", CALL_ALLREDUCE, FORM_REGULAR, 4));
    assert_false(matches("allreduce:8-16=ring", CALL_ALLREDUCE, FORM_REGULAR, 5));
    assert_false(matches("allreduce:8-16=ring", CALL_REDUCE, FORM_REGULAR, 2));
    assert_true(matches(":8=ring", CALL_REDUCE, FORM_REGULAR, 2));
    assert_false(matches(":8=ring", CALL_REDUCE, FORM_REGULAR, 3));
    assert_true(matches("allgather=ring", CALL_ALLGATHER, FORM_V, 99));
    assert_false(matches("allgather:0-1g=ring", CALL_ALLGATHER, FORM_V, 0));
    assert_true(matches("allgatherv=ring", CALL_ALLGATHER, FORM_V, 0));
    assert_false(matches("allgatherv=ring", CALL_ALLGATHER, FORM_REGULAR, 0));
}

static void errors_name_the_cause(void **state)
{
    (void)state;
    char many[33 * 5 + 1] = "";
    for (size_t i = 0; i < 33; i++)
        memcpy(many + 5 * i, "ring,", sizeof "ring,");
    const char *cases[][2] = {
        {"alreduce=ring", "\"alreduce\" is not a collective; did you mean allreduce?"},
        {"allreduce=dubling", "\"dubling\" is not an algorithm; did you mean doubling?"},
        {"allreduce:0-lots=ring", "\"lots\" is not a size"},
        {"allreduce:2k-1k=ring", "from 2048 to 1024 bytes is empty"},
        {"alltoallv:0-1k=direct", "leave out the range"},
        {"allreduce:ring", "ends in =ALGORITHM"},
        {"allreduce", "ends in =ALGORITHM"},
        {"allreduce=", "ends in =ALGORITHM"},
        {many, "at most 32 rules"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        tune t;
        assert_int_equal(tune_parse(cases[i][0], &t), TUTTI_INVALID_ARGUMENT);
        if (!strstr(failure_last()->text, cases[i][1]))
            fail_msg("%s gave: %s", cases[i][0], failure_last()->text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_rules_in_order),
        cmocka_unit_test(spellings_share_a_digest),
        cmocka_unit_test(matches_by_collective_and_size),
        cmocka_unit_test(errors_name_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
