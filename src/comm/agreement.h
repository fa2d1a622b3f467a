/* The survivors of a communicator agree on who they are and on a value, over control messages alone.
 * Any thread may call these, and none blocks. Ranks are the communicator's. */
#pragma once

#include "boot/job.h"

/* One rank's part in all agreements of its job. It keeps answering for agreements that it has finished, or has not
 * begun yet, so it belongs to the rank and not to a communicator. */
typedef struct assembly assembly;
typedef struct agreement agreement;

/* The first byte of every control message that belongs here. */
enum { AGREEMENT_MESSAGE = 'A' };

tutti_status assembly_create(job *j, int job_rank, bell *news, assembly **out);
void assembly_destroy(assembly *a);

/* Fed from the job's events. */
void assembly_hear(assembly *a, int from, const void *data, size_t bytes);
void assembly_review_fates(assembly *a);

/* This rank has destroyed the communicator `context`: in its agreements, now or later, it counts as having left. */
void assembly_retire(assembly *a, uint64_t context);

typedef struct {
    uint64_t context;
    uint32_t number; /* the communicator's nth agreement */
    int rank;
    int size;
    const int *members; /* the job's rank for each */
    const int *exclude;
    int exclude_count;
    int64_t value;
    uint64_t offer; /* any word of this rank's, for all to learn */
} agreement_input;

typedef struct {
    int survivor_count;
    const int *survivors;   /* ascending */
    const uint64_t *offers; /* of each survivor */
    int64_t least_value;
} agreement_result;

/* Copies what it needs of `input`. */
tutti_status agreement_start(assembly *a, const agreement_input *input, agreement **out);

/* TUTTI_PENDING; TUTTI_OK with a result that lasts until agreement_end(); or a failure: this rank was excluded, or
 * its side of a partition may not go on. `news` rings when the answer changes. Poll a few times a second
 * even so: that gets past a coordinator that is stuck. */
tutti_status agreement_poll(agreement *g, agreement_result *result);

/* A rank that a pending agreement waits for, or -1. */
int agreement_awaited(agreement *g);

/* Frees `g`. If it is still pending, this rank withdraws and counts as having left. */
void agreement_end(agreement *g);
