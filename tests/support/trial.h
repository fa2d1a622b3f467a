/* One collective call whose inputs follow from a seed, so that each rank works out its own result serially. */
#pragma once

#include "support/buffer.h"
#include "support/collective.h"

/* Alike on all ranks. Each rank draws the rest from the seed: its memory, its alignment, the order of its blocks. */
typedef struct {
    collective kind;
    algebra algebra;
    size_t count; /* of a block; in a `v` form, the mean */
    int root;
    uint64_t seed;
} trial;

/* One rank's part in a trial. */
typedef struct role role;

role *role_create(const trial *t, tutti_comm *comm);
void role_destroy(role *r);

/* Fills the buffers with the next set of inputs. */
void role_fill(role *r);

/* Makes the call. The arrays of a `v` form, and an operator, are destroyed on return. */
tutti_status role_call(role *r, tutti_request *request);

/* Fails unless the output is right and nothing else has changed. */
void role_check(const role *r);

/* All of the above, blocking. Checks a call that succeeds, and returns the status. */
tutti_status trial_run(const trial *t, tutti_comm *comm);
