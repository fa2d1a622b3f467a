/* Runs one communicator's collectives as schedules of messages, one call at a time, for one rank. */
#pragma once

#include "base/progress.h"
#include "net/post.h"
#include "plan/tune.h"

typedef struct runner runner;

/* `members` gives the job's rank for each of the communicator's. It, `j`, `p` and `t` outlive the runner. */
tutti_status runner_create(job *j, post *p, uint64_t context, int rank, int size, const int *members, const tune *t,
                           runner **out);
void runner_destroy(runner *r);

/* Chooses a schedule, alike on all ranks, and starts it. `c` and `counted` stay put until the call has ended. */
tutti_status runner_start(runner *r, const call *c, tally *counted, algorithm *chosen);

/* Drives the post too. After PROGRESS_DONE or PROGRESS_FAILED nothing touches the call's buffers. */
progress runner_advance(runner *r);

/* Ends a running call early. Afterwards nothing touches its buffers. */
void runner_cancel(runner *r);

/* How many elements of each block the running call has finished. */
size_t runner_position(const runner *r);

/* A rank of the communicator that the running call waits for, or -1. */
int runner_awaited(const runner *r);

/* The other call whose message came from that rank in place of this one's, or null. The running call then never ends
 * by itself: the two ranks disagreed in the earlier of the two calls, which only their histories can show. */
const signature *runner_stray(const runner *r);
