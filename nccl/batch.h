/* Calls that start together: a group's, or one call that needs more than Tutti's blocking form.
 *
 * A batch blocks unless all its communicators are non-blocking. Then each keeps it as its `latest`, which
 * ncclCommGetAsyncError() polls and the next call waits for, and whose failure stays. */
#pragma once

#include "handle.h"

typedef struct job job;

/* What a kind of call does as its batch runs. */
typedef struct {
    /* Optional. Runs first, in a group of its own that blocks. */
    ncclResult_t (*prepare)(job *j);
    ncclResult_t (*start)(job *j, tutti_request *request);
    /* Runs even if the job never started. With `blocking`, the call that started the batch has yet to return. */
    ncclResult_t (*finish)(job *j, bool blocking);
} job_kind;

/* The first member of a call's own struct, which comes from malloc. */
struct job {
    const job_kind *kind;
    ncclComm_t comms[2]; /* entered, or null: the call's own, and the one that it makes */
    cudaStream_t stream;
    tutti_request *request;
    job *next;
};

extern _Thread_local int batch_group_depth;

/* Takes over a job. Outside a group, also runs it. With `refusal`, the thread's last failure is the batch's too. */
ncclResult_t batch_add(job *j, ncclResult_t refusal);

/* Returns `result`. If that is a failure, the end of the open group will also report it. */
ncclResult_t batch_note(ncclResult_t result);

/* What became of a communicator's latest batch: after waiting for it, or else perhaps ncclInProgress. */
ncclResult_t batch_settle(ncclComm_t comm, bool wait);

/* Waits for the latest batch, and forgets it. */
void batch_drop(ncclComm_t comm);

/* How many times this thread's open group has entered a communicator. */
unsigned batch_entries(ncclComm_t comm);

/* For `idle` in tutti_options: ends the wait for a batch with an aborted communicator, even one that is unborn. */
bool batch_is_aborted(void *unused);
