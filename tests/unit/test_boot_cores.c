/* When ranks count as crowded. */
#include "boot/cores.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

/* Returns a bit for each crowded rank. */
static unsigned judge(cores ranks[3])
{
    for (uint16_t rank = 0; rank < 3; rank++)
        ranks[rank].rank = rank;
    cores_judge(ranks, 3);
    unsigned crowded = 0;
    for (int i = 0; i < 3; i++)
        crowded |= (unsigned)(ranks[i].spare_count < 0) << ranks[i].rank;
    return crowded;
}

#define ON(mask, ...) ((cores){.affinity = {mask}, __VA_ARGS__})

static void affinities_decide(void **state)
{
    (void)state;
    assert_int_equal(judge((cores[]){ON(1, ), ON(2, ), ON(4, )}), 0);
    assert_int_equal(judge((cores[]){ON(7, ), ON(7, ), ON(1, )}), 0);
    assert_int_equal(judge((cores[]){ON(1, ), ON(2, ), ON(3, )}), 7);
    assert_int_equal(judge((cores[]){ON(1, ), ON(255, ), ON(1, )}), 7);
    assert_int_equal(judge((cores[]){ON(1, ), ON(1, .kernel = 1), ON(1, )}), 5);
}

static void quotas_decide(void **state)
{
    (void)state;
    assert_int_equal(judge((cores[]){ON(7, .quota = 3000), ON(7, .quota = 3000), ON(7, .quota = 3000)}), 0);
    assert_int_equal(judge((cores[]){ON(7, .quota = 2500), ON(7, .quota = 2500), ON(7, .quota = 2500)}), 7);
    assert_int_equal(
        judge((cores[]){ON(7, .quota = 1000, .quota_group = 1), ON(7, .quota = 1000, .quota_group = 2), ON(7, )}), 0);
}

static void a_bound_rank_has_no_core_to_spare(void **state)
{
    (void)state;
    cores free[] = {ON(31, ), ON(31, ), ON(31, )};
    cores bound[] = {ON(30, ), ON(30, ), ON(1, )};
    judge(free);
    judge(bound);
    assert_int_equal(free->spare_count, 2);
    assert_int_equal(bound->spare_count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(affinities_decide), cmocka_unit_test(quotas_decide),
                                       cmocka_unit_test(a_bound_rank_has_no_core_to_spare)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
