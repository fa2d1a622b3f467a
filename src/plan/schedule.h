/* What one rank does for one chunk of a call, as data.
 *
 * Steps run in order. Sends and receives only begin at their step, and a wait ends the round: it holds until all of
 * them so far have finished. Every receive may also begin as soon as the call has: nothing needs its target by the time
 * that its message can come. Two ranks list the messages between them in the same order. */
#pragma once

#include "plan/call.h"
#include "plan/list.h"

typedef enum { BUFFER_SRC, BUFFER_DST, BUFFER_SCRATCH, BUFFER_COUNT } buffer;

/* Offsets into `src` and `dst` leave out where the chunk starts, so equal chunks share a schedule. */
typedef struct {
    size_t offset;
    uint8_t buffer;
    bool partial; /* it holds partials, not elements */
} place;

typedef enum { STEP_SEND, STEP_RECEIVE, STEP_COPY, STEP_FOLD, STEP_WAIT } step_kind;

typedef struct {
    step_kind kind;
    int peer;
    place at;      /* what a send reads, and what the others write */
    size_t length; /* bytes, but elements in a fold */
    /* A copy has one source. A fold has any number, and `ranks` as in fold_pass. */
    size_t first_source;
    int source_count;
    int ranks;
    /* From a receive to a fold that may run as the message arrives, and back; else 0. That fold writes over the
     * message, and its other source is input. */
    int joined_steps;
    bool stream; /* it writes results that no later step reads, and may do so past the caches */
} step;

typedef struct {
    LIST(step) steps;
    LIST(place) sources;
    size_t scratch_bytes;
    size_t message_count;
    int most_sources;
    tally total;
} schedule;

void schedule_empty(schedule *s);
void schedule_free(schedule *s);

place schedule_scratch(schedule *s, size_t bytes);
void schedule_message(schedule *s, bool sends, int peer, place at, size_t bytes);
void schedule_copy(schedule *s, place from, place to, size_t bytes);

/* A fold's sources are added just before it. */
void schedule_source(schedule *s, place from);
void schedule_fold(schedule *s, int source_count, int ranks, place to, size_t count);

/* Does nothing in a round without messages. */
void schedule_end_round(schedule *s);

static inline place place_after(place at, size_t bytes)
{
    at.offset += bytes;
    return at;
}

static inline bool place_equal(place a, place b)
{
    return a.buffer == b.buffer && a.offset == b.offset;
}
