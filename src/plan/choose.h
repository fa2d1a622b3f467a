/* Picks a call's recipe from its signature and the placement alone, so that all ranks pick the same. */
#pragma once

#include "plan/cost.h"

typedef struct {
    recipe recipe;
    forecast forecast;
} candidate;

/* All of a call that its choice depends on. Lengths count only to the nearest power of two. It has no padding. */
typedef struct {
    signature sig;
    lengths blocks;
    uint64_t matching_rules;
} choice_key;

choice_key choose_key(const tune *t, const call *c, int size);

enum { MOST_CANDIDATES = 4 * GOAL_COUNT };

/* The ways in which one algorithm can serve a call. Fails only for want of memory. */
tutti_status choose_candidates(const machine *m, const placement *p, const call *c, algorithm a, bool forced,
                               candidate out[MOST_CANDIDATES], int *count);

/* The quickest way of the first rule that matches and can serve the call, or else the quickest of all. */
tutti_status choose(const machine *m, const placement *p, const tune *t, const call *c, candidate *out);
