/* Tutti's requests among MPI's. The program holds a stand-in: a persistent receive that is never started. That is a
 * true handle, in Fortran too, and MPI passes over it in any array, as it does over all inactive requests. */
#pragma once

#include "handles.h"
#include "translate.h"

typedef enum { REQUEST_INACTIVE, REQUEST_RUNNING, REQUEST_FINISHED } request_state;

typedef struct request {
    handle_link link;
    MPI_Request stand_in;
    request_state state;
    int code; /* once it has finished */
    team *team;
    luggage luggage;
    tutti_request *reused; /* for one non-blocking call after another */

    /* Ranks may start persistent requests in any order, so each runs on a communicator of its own. */
    tutti_comm *own_comm;
    tutti_request *recorded;

    struct request *next_unused;
    struct request *next_made;
} request;

void requests_open(void);
void requests_close(void);

/* Starts or records the call, and takes its luggage. Returns MPI's code. */
int request_make(translation *t, team *owner, call_mode mode, MPI_Request *handle);

/* Whether any of `handles` is Tutti's and active; and that request, or null. */
bool requests_include_active(int count, const MPI_Request *handles);
request *request_find_active(MPI_Request handle);

/* Whether an active request has finished, which it has if this `waits`. Its data is then in the program's buffer. */
bool request_advance(request *r, bool waits);

/* Hands over a finished request's status and returns its code, which has gone to the error handler. Unless `handle`
 * is null, the request becomes inactive, or null if it is not persistent. */
int request_complete(request *r, MPI_Request *handle, MPI_Status *status);
