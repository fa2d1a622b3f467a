/* Runs the collectives of a communicator whose ranks all share memory, one call at a time, for one rank. */
#pragma once

#include "base/progress.h"
#include "base/wait.h"
#include "memory/arena.h"
#include "plan/tune.h"

typedef struct team team;

enum { TEAM_MAX_RANKS = 2048 };

/* All ranks of a team pass the same facts, but for `rank`. What they point to outlives the team. */
typedef struct {
    int rank;
    int size;
    void *shared; /* team_shared_bytes() of zeroes, aligned to APART_BYTES */
    bell *bell;   /* rung whenever this rank has news */
    arena *arena;
    const tune *tune;
    bool one_process;
    bool crowded;
} team_facts;

/* Grows with `size`. Only the part that calls need is ever touched. */
size_t team_shared_bytes(int size);

tutti_status team_create(const team_facts *facts, team **out);
void team_destroy(team *t);

/* Chooses an algorithm, alike on all ranks, starts the call and advances it once, spinning as long as `w`, if given,
 * allows. `c` and `counted` stay put until the call has ended. A choice of ALGORITHM_FIRST_SCHEDULE or later means
 * that the call is left to a schedule, and nothing was done. */
progress team_start(team *t, const call *c, waiter *w, tally *counted, algorithm *chosen);
progress team_advance(team *t);

/* Ends a running or failed call. Afterwards nothing touches its buffers, and the team is of no more use. */
void team_cancel(team *t);

/* How far the running call has come, in elements of each block. Device buffers are staged by this: a start or an
 * advance reads at most TEAM_ROUND_BYTES of `src` beyond `read`. */
typedef struct {
    size_t read;
    size_t finished;
} team_columns;
team_columns team_position(const team *t);

#define TEAM_ROUND_BYTES (512 * KIB)

/* A rank that the running call waits for. */
int team_awaited(const team *t);

/* For a waiting rank of a crowded team: whether the ranks that share its core have all come as far as it has. Yielding
 * to those would only cost two context switches. */
bool team_may_spin(team *t);
