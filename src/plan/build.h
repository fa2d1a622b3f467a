/* Turns a recipe into one rank's schedule for one chunk of a call. */
#pragma once

#include "plan/values.h"

/* Memory that one build leaves for the next. Starts as zeros. */
typedef struct {
    values values;
    pattern pattern;
    LIST(value) cargo;
} builder;

void builder_free(builder *b);

/* At least 1. Ranks that know only their own counts differ in it, and then agree on each pair's chunks. */
size_t build_chunk_count(const recipe *r, const call *c, int size);

/* Fails only for want of memory. */
tutti_status build_schedule(builder *b, const recipe *r, const placement *p, const call *c, int rank, size_t chunk,
                            schedule *out);
