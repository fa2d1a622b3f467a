/* A round of chaos: ranks join, compute, split and shrink, while their supervisor kills, stops and cuts them off. */
#pragma once

#include "support/world.h"

enum { MOST_RANKS = 8, MOST_BLOWS = 3, MOST_GENERATIONS = 12, JOIN_TIMEOUT_MS = 700 };

typedef enum { KILL, STOP, STOP_THEN_KILL, CUT } harm;

/* It falls a little after its victim has reached `step`: 0 is joining, and SHRINKING any shrink. */
typedef struct {
    harm harm;
    int victim;
    int step;
    int delay_us;
    int stopped_ms;
} blow;

enum { SHRINKING = 1000000 };

typedef struct {
    uint64_t seed;
    int64_t began_ms;
    int size;
    venue venue;
    int blow_count;
    blow blows[MOST_BLOWS];
} plot;

/* The notes of a round. Times are in microseconds. A generation begins with the join or with a shrink. */
typedef enum {
    NOTE_STEP,
    NOTE_ENDED, /* 1 if it ran to the end, 0 if it could not join or go on */
    NOTE_RANK,
    NOTE_SIZE,
    NOTE_FAILED_AT,
    NOTE_SPLIT_FAILED,
    NOTE_SHRINK_BEGAN,
    NOTE_SHRINK_ENDED,
    NOTE_KINDS,
} rank_note;

enum { NOTE_OVER, NOTE_KILLED_AT, NOTE_CUT_AT, NOTE_CUT_HOST, FIRST_RANK_NOTE };

static inline int note_of(rank_note kind, int generation, int rank)
{
    return FIRST_RANK_NOTE + (generation * NOTE_KINDS + (int)kind) * MOST_RANKS + rank;
}

/* What each rank does. */
void chaos_play(member *me);
