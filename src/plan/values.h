/* What a rank holds while its schedule is being written, and the folds and copies that make more from it.
 * This is where the one tree is kept: a value is folded when it is first needed, from the values under it. */
#pragma once

#include "plan/schedule.h"
#include "plan/stages.h"

enum { VALUE_FINISHED = -1 };

/* What some ranks add to a part. They are a subtree's ranks, a range of seats under GROUPING_ANY, or one rank under
 * GROUPING_APART. With VALUE_FINISHED as their first, it is a result, over their count of ranks from rank 0. */
typedef struct {
    int part;
    range ranks;
} value;

typedef struct {
    value value;
    place at;
    int next; /* in its bucket, counted from 1 */
} holding;

typedef struct {
    const call *call;
    const route *route;
    int rank;
    block chunk; /* of each block, or of the vector */
    schedule *out;
    LIST(holding) held;
    LIST(int) buckets;
    LIST(holding) tiles;
} values;

/* Forgets all but the rank's input. Fails only for want of memory. */
bool values_reset(values *v);
void values_free(values *v);

/* The value that is `rank`'s result for a part. */
value value_finished(const values *v, int part, int rank);

/* Its length in a message. */
size_t value_bytes(const values *v, value what);

/* The rank that has a finished value from the start, or -1. */
int value_origin(const values *v, value what);

/* Where the rank holds a value, as it would travel. */
bool value_find(const values *v, value what, place *at);

/* Where in `dst` a value belongs, if it may be written there while messages are still under way. */
bool value_early_home(const values *v, value what, place *at);

/* Notes that a value has come. */
void value_hold(values *v, value what, place at);

/* Writes the steps that put a value at `to`. */
void value_put(values *v, value what, place to);

/* Writes the steps that bring this rank's input to `dst` if it belongs there, and those that bring all the rest. */
void values_settle_input(values *v);
void values_settle_results(values *v);
