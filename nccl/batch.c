#include "batch.h"

#include "lock.h"

#include <pthread.h>
#include <stdlib.h>

struct batch {
    job *jobs;
    tutti_request *request;
    atomic_int references;
    pthread_mutex_t driver; /* held by the one thread that tests or waits */
    atomic_bool finished;
    outcome outcome;
};

_Thread_local int batch_group_depth;

static _Thread_local struct {
    job *first;
    job *last;
    outcome refusal;
} group;

static _Thread_local const job *awaited;

bool batch_is_aborted(void *unused)
{
    (void)unused;
    for (const job *j = awaited; j; j = j->next)
        if ((j->comms[0] && j->comms[0]->aborted) || (j->comms[1] && j->comms[1]->aborted))
            return true;
    return false;
}

/* ---- Running ---- */

/* Nobody would be left to finish a batch on a communicator that has been closed since its call. */
static bool is_blocking(job *jobs)
{
    for (job *j = jobs; j; j = j->next)
        for (int i = 0; i < 2; i++)
            if (j->comms[i] && (j->comms[i]->blocking || j->comms[i]->users & HANDLE_CLOSED))
                return true;
    return !jobs;
}

static ncclResult_t create_request(bool blocking, cudaStream_t stream, tutti_request **request)
{
    tutti_request_options options = TUTTI_REQUEST_OPTIONS_INIT;
    options.mode = blocking ? TUTTI_BLOCKING : TUTTI_NONBLOCKING;
    options.memory = stream ? TUTTI_MEMORY_DETECT : TUTTI_MEMORY_DEFAULT;
    options.stream = stream;
    return result_of(tutti_request_create(NULL, &options, request));
}

/* The group's request carries the first job's stream, and a job on any other stream has a request of its own. */
static ncclResult_t create_requests(batch *b, bool blocking)
{
    cudaStream_t stream = b->jobs->stream;
    for (job *j = b->jobs; j; j = j->next)
        if (j->stream != stream)
            TRY(create_request(true, j->stream, &j->request));
    return stream || !blocking ? create_request(blocking, stream, &b->request) : ncclSuccess;
}

static void prepare(batch *b)
{
    bool opened = false;
    for (job *j = b->jobs; j; j = j->next) {
        if (!j->kind->prepare)
            continue;
        if (!opened)
            tutti_group_start();
        opened = true;
        outcome_keep(&b->outcome, j->kind->prepare(j));
    }
    if (opened)
        outcome_keep(&b->outcome, result_of(tutti_group_end(NULL)));
}

/* Tutti repeats at the end what it refused before, which need not be described twice. */
static void keep_status(batch *b, tutti_status status)
{
    if (b->outcome.result == ncclSuccess)
        outcome_keep(&b->outcome, result_of(status));
}

static void start(batch *b, bool blocking)
{
    if (!b->jobs || outcome_keep(&b->outcome, create_requests(b, blocking)) != ncclSuccess)
        return;
    awaited = b->jobs;
    prepare(b);
    tutti_group_start();
    for (job *j = b->jobs; j; j = j->next)
        outcome_keep(&b->outcome, j->kind->start(j, j->request));
    keep_status(b, tutti_group_end(b->request));
    awaited = NULL;
}

static void finish(batch *b, bool blocking)
{
    tutti_request_destroy(b->request);
    for (job *j = b->jobs, *next; j; j = next) {
        next = j->next;
        tutti_request_destroy(j->request);
        outcome_keep(&b->outcome, j->kind->finish(j, blocking));
        for (int i = 0; i < 2; i++)
            if (j->comms[i])
                outcome_keep(&b->outcome, handle_leave(j->comms[i], ncclSuccess));
        free(j);
    }
}

/* ---- Batches that outlive their call ---- */

static void release(batch *b)
{
    if (b && atomic_fetch_sub(&b->references, 1) == 1) {
        pthread_mutex_destroy(&b->driver);
        free(b);
    }
}

/* Returns the one before, with its reference. */
static batch *swap_latest(ncclComm_t comm, batch *b)
{
    lock();
    batch *before = comm->latest;
    comm->latest = b;
    if (b)
        b->references++;
    unlock();
    return before; /* NOLINT(clang-analyzer-unix.Malloc): it does not count references */
}

static void drive(batch *b, bool wait)
{
    if (wait ? pthread_mutex_lock(&b->driver) : pthread_mutex_trylock(&b->driver))
        return;
    awaited = b->jobs;
    tutti_status status = TUTTI_OK;
    if (!b->finished && b->request)
        status = tutti_request_wait_for(b->request, wait ? TUTTI_FOREVER : 0);
    awaited = NULL;
    if (!b->finished && status != TUTTI_PENDING) {
        keep_status(b, status);
        finish(b, false);
        b->finished = true;
    }
    pthread_mutex_unlock(&b->driver);
}

/* Gives up one reference. */
static ncclResult_t settle(batch *b, bool wait)
{
    if (!b->finished)
        drive(b, wait);
    ncclResult_t result = b->finished ? outcome_raise(&b->outcome) : ncclInProgress;
    release(b);
    return result;
}

ncclResult_t batch_settle(ncclComm_t comm, bool wait)
{
    if (comm->blocking)
        return ncclSuccess;
    lock();
    batch *b = comm->latest;
    if (b)
        b->references++;
    unlock();
    return b ? settle(b, wait) : ncclSuccess;
}

void batch_drop(ncclComm_t comm)
{
    batch_settle(comm, true);
    /* Another thread may have started one since. */
    batch *last = swap_latest(comm, NULL);
    if (last)
        settle(last, true);
}

static ncclResult_t launch(batch *b)
{
    b->references = 1;
    pthread_mutex_init(&b->driver, NULL);
    pthread_mutex_lock(&b->driver);
    for (job *j = b->jobs; j; j = j->next)
        for (int i = 0; i < 2; i++)
            if (j->comms[i])
                release(swap_latest(j->comms[i], b));
    start(b, false);
    pthread_mutex_unlock(&b->driver);
    return settle(b, false);
}

/* ---- Groups ---- */

static void take_group(batch *b)
{
    b->jobs = group.first;
    b->request = NULL;
    b->finished = false;
    b->outcome.result = ncclSuccess;
    if (group.refusal.result != ncclSuccess)
        b->outcome = group.refusal;
    group.first = NULL;
    group.refusal.result = ncclSuccess;
}

/* Ends the thread's group, and makes its calls if it should `run`. */
static ncclResult_t conclude_group(bool run)
{
    if (run && !is_blocking(group.first)) {
        batch *lasting = malloc(sizeof *lasting);
        if (lasting) {
            take_group(lasting);
            return launch(lasting);
        }
        outcome_keep(&group.refusal, fail_memory());
        run = false;
    }
    batch b;
    take_group(&b);
    if (run)
        start(&b, true);
    finish(&b, true);
    return outcome_raise(&b.outcome);
}

ncclResult_t batch_add(job *j, ncclResult_t refusal)
{
    outcome_keep(&group.refusal, refusal);
    *(group.first ? &group.last->next : &group.first) = j;
    group.last = j;
    return batch_group_depth ? refusal : conclude_group(true);
}

ncclResult_t batch_note(ncclResult_t result)
{
    return batch_group_depth ? outcome_keep(&group.refusal, result) : result;
}

unsigned batch_entries(ncclComm_t comm)
{
    unsigned count = 0;
    for (job *j = group.first; j; j = j->next)
        count += j->comms[0] == comm;
    return count;
}

static ncclResult_t end_group(const char *function, bool run)
{
    if (!batch_group_depth)
        return fail(ncclInvalidUsage, "%s: this thread has no open group", function);
    return --batch_group_depth ? ncclSuccess : conclude_group(run);
}

EXPORT(ncclGroupStart, void)
{
    batch_group_depth++;
    return ncclSuccess;
}

EXPORT(ncclGroupEnd, void)
{
    return end_group(__func__, true);
}

EXPORT(ncclGroupSimulateEnd, ncclSimInfo_t *info)
{
    (void)info;
    TRY(end_group(__func__, false));
    return fail(ncclInvalidUsage, "%s: Tutti does not estimate a group's time", __func__);
}
