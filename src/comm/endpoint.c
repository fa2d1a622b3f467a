#include "comm/endpoint.h"

#include "base/clock.h"
#include "base/wait.h"
#include "comm/comm.h"
#include "comm/control.h"
#include "comm/report.h"

#include <stdlib.h>

/* How long a rank that goes without a destroy waits for its last messages to leave the host. */
#define FLUSH_NS (10 * SECOND_NS)

static void flush(void *context)
{
    endpoint *e = context;
    int64_t deadline_ns = clock_now_ns() + FLUSH_NS;
    waiter w = waiter_start(true);
    while (!post_is_flushed(e->post, NULL) && clock_now_ns() < deadline_ns) {
        post_progress(e->post);
        if (waiter_pause(&w) == WAIT_TIRED)
            waiter_sleep(&w, post_bell(e->post), deadline_ns);
    }
    if (e->trace)
        trace_flush(e->trace);
}

static void on_fate_changed(void *context)
{
    endpoint *e = context;
    pthread_mutex_lock(&e->lock);
    for (tutti_comm *comm = LIST_FIRST(&e->comms); comm; comm = LIST_NEXT(comm, endpoint_link))
        comm_review_fates(comm);
    pthread_mutex_unlock(&e->lock);
    assembly_review_fates(e->assembly);
}

static void on_message(void *context, int from, const void *data, size_t bytes)
{
    endpoint *e = context;
    if (bytes && *(const char *)data == AGREEMENT_MESSAGE)
        assembly_hear(e->assembly, from, data, bytes);
    else
        control_hear(e, from, data, bytes);
}

static void on_connected(void *context, int peer, int fd)
{
    post_connected(((endpoint *)context)->post, peer, fd);
}

static void destroy(endpoint *e)
{
    /* The post needs the job to close its sockets, and the job's events need the post. */
    job_detach(e->job, e->rank);
    if (e->assembly)
        assembly_destroy(e->assembly);
    post_destroy(e->post);
    trace_close(e->trace);
    job_release(e->job, e->rank);
    pthread_mutex_destroy(&e->lock);
    free(e);
}

static tutti_status open_parts(endpoint *e)
{
    const settings *s = job_settings(e->job);
    arena_occupy(job_arena(e->job), e->rank);
    TRY(post_create(e->job, e->rank, &e->post));
    TRY(assembly_create(e->job, e->rank, post_bell(e->post), &e->assembly));
    return s->trace[0] ? trace_open(s->trace, job_identity(e->job), e->rank, &e->trace) : TUTTI_OK;
}

tutti_status endpoint_create(job *j, int rank, endpoint **out)
{
    static const job_events events = {
        .fate_changed = on_fate_changed, .message = on_message, .connected = on_connected, .exiting = flush};
    endpoint *e = calloc(1, sizeof *e);
    if (!e) {
        job_release(j, rank);
        return fail_memory();
    }
    e->job = j;
    e->rank = rank;
    e->references = 1;
    pthread_mutex_init(&e->lock, NULL);
    if (open_parts(e) != TUTTI_OK) {
        failure reason = *failure_last();
        destroy(e);
        return failure_raise(&reason);
    }
    job_attach(j, rank, &events, e);
    report_include(e);
    *out = e;
    return TUTTI_OK;
}

void endpoint_hold(endpoint *e)
{
    e->references++;
}

void endpoint_release(endpoint *e)
{
    if (atomic_fetch_sub(&e->references, 1) != 1)
        return;
    failure kept = *failure_last();
    report_exclude(e);
    destroy(e);
    failure_raise(&kept);
}

void endpoint_enter(endpoint *e, tutti_comm *comm)
{
    pthread_mutex_lock(&e->lock);
    LIST_INSERT_HEAD(&e->comms, comm, endpoint_link);
    for (const early_failure *f = e->early_failures; f < e->early_failures + EARLY_FAILURE_COUNT; f++)
        if (f->context == comm->context)
            comm_fail_here(comm, f->number, &f->cause);
    comm_review_fates(comm);
    pthread_mutex_unlock(&e->lock);
}

void endpoint_bury(endpoint *e, uint64_t context, uint64_t finished)
{
    pthread_mutex_lock(&e->lock);
    e->tombstones[e->buried_count++ % TOMBSTONE_COUNT] = (tombstone){context, finished};
    pthread_mutex_unlock(&e->lock);
    assembly_retire(e->assembly, context);
}

void endpoint_exit(endpoint *e, tutti_comm *comm)
{
    pthread_mutex_lock(&e->lock);
    LIST_REMOVE(comm, endpoint_link);
    e->lost_a_comm |= ledger_failed_from(comm->ledger) != 0;
    pthread_mutex_unlock(&e->lock);
    endpoint_bury(e, comm->context, comm->entry->finished);
}

bool endpoint_lets_go(endpoint *e, tutti_comm *comm)
{
    if (ledger_failed_from(comm->ledger))
        return true;
    pthread_mutex_lock(&e->lock);
    bool troubled = e->lost_a_comm;
    bool last = comm->leaving = true;
    for (const tutti_comm *other = LIST_FIRST(&e->comms); other; other = LIST_NEXT(other, endpoint_link)) {
        troubled |= ledger_failed_from(other->ledger) != 0;
        last &= other->leaving;
    }
    pthread_mutex_unlock(&e->lock);
    /* The connections close with the last communicator. A failed one waits for nothing, and may hold a rank that
     * never reads again: so after a failure each sound one sees to its own ranks. */
    return troubled ? post_is_flushed(e->post, comm->ranks) : !last || post_is_flushed(e->post, NULL);
}

tutti_comm *endpoint_find(endpoint *e, uint64_t context)
{
    tutti_comm *comm = LIST_FIRST(&e->comms);
    while (comm && comm->context != context)
        comm = LIST_NEXT(comm, endpoint_link);
    return comm;
}

const tombstone *endpoint_find_buried(const endpoint *e, uint64_t context)
{
    for (size_t i = 0; i < size_min(e->buried_count, TOMBSTONE_COUNT); i++)
        if (e->tombstones[i].context == context)
            return &e->tombstones[i];
    return NULL;
}
