/* Runs all ranks' schedules on symbols, with no buffering: a send finishes only once its receive has begun. */
#pragma once

#include "scene.h"

typedef struct {
    bool early_receives; /* they begin with the chunk, as in the runner, and not at their step */
    bool any_order;
    void (*plant)(schedule *s, int rank); /* changes a schedule before it runs; may be null */
} check_options;

typedef struct {
    const char *fault; /* the first, or null */
    size_t link_bytes; /* on the busiest link, in its busier direction */
} verdict;

verdict check(scene *s, const recipe *how, const check_options *options);
