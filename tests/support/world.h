/* Runs a function on every rank of a new world, in child processes, under a guard against hangs.
 * The supervising process never calls the library, so each world starts from nothing and may be killed at will. */
#pragma once

#include "support/check.h"

/* Where ranks run. Outside the hosts of scripts/hosts.sh, nothing but loopback is used. */
typedef enum {
    THREADS = 1 << 0,    /* of tutti_comm_local() */
    ONE_THREAD = 1 << 1, /* the body runs once, and drives all ranks of tutti_comm_local() */
    PROCESSES = 1 << 2,
    MIXED = 1 << 3, /* processes of two threads */
    TCP = 1 << 4,
    UCX = 1 << 5,
    HALVES = 1 << 6,      /* on two hosts: 2x2, 3+2 */
    ROUND_ROBIN = 1 << 7, /* on two hosts in turn */
    SPREAD = 1 << 8,      /* on four hosts in turn: 1+1+1 */
    HOST_PAIRS = 1 << 9,  /* on four hosts in turn, as processes of two threads */

    ON_HOSTS = HALVES | ROUND_ROBIN | SPREAD | HOST_PAIRS,
    APART = PROCESSES | TCP | UCX | HALVES | SPREAD, /* each rank is a process, and can be killed alone */
    ANYWHERE = THREADS | MIXED | ROUND_ROBIN | APART,
} venue;

enum { WORLD_MOST_RANKS = 256, WORLD_NOTES = 1024 };

typedef struct {
    int rank;
    int size;
    tutti_comm *comm;   /* destroyed after the body, whatever its state, unless the body sets it to null */
    tutti_comm **comms; /* the ranks that this thread drives, from `rank` up */
    int driven;
    venue venue;
    const tutti_id *id;
    const void *argument;
} member;

typedef struct {
    const char *name;
    void (*body)(member *me);
    int size;
    unsigned venues;
    const void *argument;
    const char *environment; /* "NAME=value NAME=value" */
    const char *tune;
    tutti_memory memory;
    bool unjoined;                        /* the body gets no communicator, but outside THREADS an id */
    void (*meddle)(const void *argument); /* runs in the supervisor once the ranks have started */
} world;

/* Whether every rank ended well, or by world_signal(), and in time. If not, it has printed what each was doing. */
bool world_run(const world *w, venue where);

const char *venue_name(venue where);
int venue_host(venue where, int rank, int size);

/* ---- For ranks and for meddling: these go around the library ---- */

/* Notes start unwritten. The supervisor may read them after world_run(). */
void note_write(int index, int64_t value);
bool note_is_written(int index);
int64_t note_await(int index);

/* Waits for all ranks that have not been killed. */
void world_meet(member *me);

/* Signals a rank's process. Returns, after SIGSTOP, once it has stopped. */
void world_signal(int rank, int signal);
bool world_was_killed(int rank);
int world_pid(int rank);

/* Cuts hosts, such as "1 2", off from the others until the world ends. */
void world_cut(const char *hosts);
