/* What all of one rank's communicators in a job share: its post, its control messages and its trace. */
#pragma once

#include "base/trace.h"
#include "comm/agreement.h"
#include "comm/ledger.h"
#include "net/post.h"

#include <pthread.h>

enum { TOMBSTONE_COUNT = 1024, EARLY_FAILURE_COUNT = 16 };

/* A destroyed communicator, for ranks that still ask. */
typedef struct {
    uint64_t context;
    uint64_t finished;
} tombstone;

/* News of a communicator that this rank does not have, but may be about to make. */
typedef struct {
    uint64_t context;
    uint64_t number;
    cause cause;
} early_failure;

typedef struct endpoint {
    job *job;
    int rank; /* in the job */
    post *post;
    assembly *assembly;
    trace *trace; /* or null */
    atomic_int references;
    LIST_ENTRY(endpoint) link; /* among those that are reported */

    pthread_mutex_t lock;
    LIST_HEAD(, tutti_comm) comms;
    bool lost_a_comm; /* one that has left had failed */
    size_t buried_count;
    tombstone tombstones[TOMBSTONE_COUNT];
    size_t early_count;
    early_failure early_failures[EARLY_FAILURE_COUNT];
} endpoint;

/* Takes over the rank's hold on `j`, also on failure. The caller holds one reference. */
tutti_status endpoint_create(job *j, int rank, endpoint **out);
void endpoint_hold(endpoint *e);
void endpoint_release(endpoint *e);

/* A communicator is listed from when it is established until it leaves. */
void endpoint_enter(endpoint *e, tutti_comm *comm);
void endpoint_exit(endpoint *e, tutti_comm *comm);

/* Whether `comm` can leave with no risk to what it has sent. */
bool endpoint_lets_go(endpoint *e, tutti_comm *comm);

/* Counts `context` as a communicator that this rank has left after `finished` calls. */
void endpoint_bury(endpoint *e, uint64_t context, uint64_t finished);

/* These two need the lock. */
tutti_comm *endpoint_find(endpoint *e, uint64_t context);
const tombstone *endpoint_find_buried(const endpoint *e, uint64_t context);
