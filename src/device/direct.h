/* A collective that devices run by themselves, on the users' buffers in place.
 *
 * The lowest rank on each accelerator is its *worker*. Workers' queues wait for every rank's queue, their kernels read
 * all sources and write all outputs, and every queue waits for theirs. Only events that have been recorded are ever
 * awaited, so any number of ranks can share an accelerator. The ranks meet between the four steps below.
 * Cost: each input is read once and each output written once, but a scan reads as often as it has results. */
#pragma once

#include "device/ticket.h"
#include "plan/call.h"

enum { DIRECT_MOST_RANKS = BATCH_MOST_SOURCES };

typedef struct {
    uintptr_t address; /* 0 if it is empty */
    ticket ticket;
    block blocks[DIRECT_MOST_RANKS]; /* by peer, also where that is the same for all */
} offered_side;

/* What a rank tells the others of its call. Plain bytes. */
typedef struct {
    signature sig;
    bool idle;   /* it has no data, and so no device */
    bool shifts; /* its results overwrite its block for rank 0 */
    char uuid[16];
    tile factor;
    ticket event;
    offered_side src;
    offered_side dst;
} offer;

/* Whether an exchange moves a block from one rank to the other. */
static inline bool call_moves(const call *c, int from, int to)
{
    const call_shape *shape = &call_shapes[c->sig.kind];
    return (!shape->from_root || from == c->sig.root) && (!shape->to_root || to == c->sig.root);
}

/* One rank's part, from call to call. */
typedef struct direct direct;

/* Every rank writes its own entry of `offers`, and reads the others' only between the first meeting and the last. */
tutti_status direct_create(int rank, int size, bool one_process, offer *offers, direct **out);
void direct_destroy(direct *d);

/* The first two fail, with no harm done, where the call has to be staged. */
tutti_status direct_offer(direct *d, const call *c, const site *where);
tutti_status direct_prepare(direct *d);
tutti_status direct_launch(direct *d);
tutti_status direct_follow(direct *d, int worker);

/* After direct_prepare(). */
bool direct_is_worker(const direct *d, int rank);
tally direct_tally(const direct *d);

/* Lets go of the peers' memory. */
void direct_release(direct *d);
