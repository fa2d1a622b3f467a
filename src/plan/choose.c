#include "plan/choose.h"

#include "base/failure.h"

#include <math.h>
#include <stdlib.h>

enum { FEW_RAILS = 8 };

static size_t nearest_power_of_two(size_t n)
{
    size_t below = n ? (size_t)1 << (63 - __builtin_clzll(n)) : 0;
    return n - below > below / 2 && below <= SIZE_MAX / 2 ? 2 * below : below;
}

static lengths rough_lengths(const call *c, int size)
{
    lengths exact = call_lengths(c, size);
    return (lengths){nearest_power_of_two(exact.longest), nearest_power_of_two(exact.mean)};
}

choice_key choose_key(const tune *t, const call *c, int size)
{
    choice_key key = {.sig = c->sig, .blocks = rough_lengths(c, size)};
    key.sig.count = key.sig.number = key.sig.persistent = 0;
    for (int i = 0; i < t->rule_count; i++)
        key.matching_rules |= (uint64_t)tune_rule_matches(&t->rules[i], &c->sig) << i;
    return key;
}

tutti_status choose_candidates(const machine *m, const placement *p, const call *c, algorithm a, bool forced,
                               candidate out[MOST_CANDIDATES], int *count)
{
    /* More rails share the work better, and put more messages on the link. */
    const int rails[] = {0, 1, p->fewest, FEW_RAILS};
    int rail_choices = 2 + (p->fewest > 1) + (p->fewest > FEW_RAILS);
    lengths blocks = rough_lengths(c, p->size);
    pattern scratch = {0};
    *count = 0;
    for (goal g = 0; g < GOAL_COUNT; g++)
        for (int i = 0; i < rail_choices; i++) {
            recipe r = {.algorithm = a, .goal = g, .rails = rails[i]};
            if (!recipe_serves(&r, p, c, forced))
                continue;
            forecast f = cost_predict(m, p, c, blocks, &scratch, &r);
            out[(*count)++] = (candidate){r, f};
        }
    free(scratch.moves.items);
    return scratch.moves.failed ? fail_memory() : TUTTI_OK;
}

static tutti_status improve(const machine *m, const placement *p, const call *c, algorithm a, bool forced,
                            candidate *best)
{
    candidate all[MOST_CANDIDATES];
    int count;
    TRY(choose_candidates(m, p, c, a, forced, all, &count));
    for (int i = 0; i < count; i++)
        if (all[i].forecast.seconds < best->forecast.seconds)
            *best = all[i];
    return TUTTI_OK;
}

tutti_status choose(const machine *m, const placement *p, const tune *t, const call *c, candidate *out)
{
    *out = (candidate){.forecast.seconds = INFINITY};
    for (const tune_rule *rule = t->rules; rule < t->rules + t->rule_count; rule++) {
        if (tune_rule_matches(rule, &c->sig))
            TRY(improve(m, p, c, rule->algorithm, true, out));
        if (out->forecast.seconds < INFINITY)
            return TUTTI_OK;
    }
    for (algorithm a = ALGORITHM_FIRST_SCHEDULE; a < ALGORITHM_COUNT; a++)
        TRY(improve(m, p, c, a, false, out));
    return TUTTI_OK;
}
