/* From MPI's arguments to Tutti's. Reductions keep their elements; everything else moves bytes, since ranks may
 * describe the same data with different datatypes. */
#pragma once

#include "parcel.h"
#include "team.h"

typedef struct {
    char *start;
    size_t count;
    size_t *counts; /* in a `v` form; they last until the team's next call */
    size_t *offsets;
} view;

/* Either may be null, and in place they are the same. */
typedef struct {
    parcel *outgoing; /* to pack before each run */
    parcel *incoming; /* to unpack after it */
} luggage;

typedef struct {
    call_kind kind;
    view src;
    view dst;
    tutti_type type;
    tutti_op op;
    int root;
    bool empty;          /* no rank has anything to move or to wait for */
    const char *problem; /* why this rank alone cannot make the call, or null */
    luggage luggage;
} translation;

/* Holds luggage only if it returns HANDLED. */
reason translate(const call *c, team *t, translation *out);

/* Makes the call. */
tutti_status translation_issue(const translation *t, tutti_comm *comm, tutti_request *request);

void luggage_drop(luggage *l);
