#include "comm/comm.h"

#include "base/log.h"
#include "comm/background.h"
#include "comm/booth.h"
#include "comm/transit.h"

#include <stdlib.h>

unsigned comm_generation;

static void count_fork(void)
{
    comm_generation++;
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, count_fork);
}

size_t comm_shared_bytes(int local_count)
{
    size_t team_bytes = team_shared_bytes(local_count < TEAM_MAX_RANKS ? local_count : TEAM_MAX_RANKS);
    return ledger_bytes(local_count) + round_up(team_bytes, APART_BYTES) + booth_shared_bytes(local_count);
}

tutti_status comm_create(const comm_options *options, tutti_comm **out)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static _Atomic uint64_t serial;
    pthread_once(&once, watch_forks);
    tutti_comm *comm = aligned_alloc(APART_BYTES, sizeof *comm);
    if (!comm)
        return fail_memory();
    *comm = (tutti_comm){
        .generation = comm_generation,
        .crowded = true,
        .suspects_devices = options->memory > TUTTI_MEMORY_HOST,
        .last_algorithm = "none",
        .last_transport = "none",
        .references = 1,
        .serial = ++serial,
        .options = *options,
    };
    TAILQ_INIT(&comm->lane.ordered);
    TAILQ_INIT(&comm->lane.messages);
    *out = comm;
    return TUTTI_OK;
}

static tutti_status place_members(tutti_comm *comm, const comm_layout *layout)
{
    job *j = layout->endpoint->job;
    size_t size = (size_t)layout->size;
    size_t job_ranks = (size_t)job_size(j);
    comm->members = calloc(3 * size + job_ranks, sizeof(int));
    comm->blocks = calloc(2 * size, sizeof(block));
    bool *host_seen = calloc(job_ranks, sizeof(bool));
    if (!comm->members || !comm->blocks || !host_seen) {
        free(host_seen);
        return fail_memory();
    }
    comm->entry_of = comm->members + size;
    comm->locals = comm->entry_of + size;
    comm->ranks = comm->locals + size;
    memset(comm->ranks, -1, job_ranks * sizeof(int));

    int my_host = job_members(j)[layout->endpoint->rank].host;
    for (int rank = 0; rank < layout->size; rank++) {
        int member = layout->members[rank];
        int host = job_members(j)[member].host;
        comm->members[rank] = member;
        comm->ranks[member] = rank;
        comm->entry_of[rank] = host == my_host ? comm->local_count : -1;
        if (host == my_host)
            comm->locals[comm->local_count++] = rank;
        comm->host_count += !host_seen[host];
        host_seen[host] = true;
    }
    free(host_seen);
    return TUTTI_OK;
}

bool comm_finds_devices(const tutti_comm *comm)
{
    return device_is_possible(comm->options.memory);
}

bool comm_is_one_process(const tutti_comm *comm)
{
    const job_member *all = job_members(comm->endpoint->job);
    for (int rank = 1; rank < comm->size; rank++)
        if (all[comm->members[rank]].process != all[comm->members[0]].process)
            return false;
    return true;
}

static tutti_status form_team(tutti_comm *comm, job *j)
{
    team_facts facts = {
        .rank = comm->rank,
        .size = comm->size,
        .shared = (char *)comm->ledger + ledger_bytes(comm->size),
        .bell = &comm->ledger->bell,
        .arena = job_arena(j),
        .tune = &comm->options.tune,
        .one_process = comm_is_one_process(comm),
        .crowded = job_is_crowded(j),
    };
    return team_create(&facts, &comm->team);
}

tutti_status comm_establish(tutti_comm *comm, const comm_layout *layout)
{
    endpoint *e = layout->endpoint;
    const settings *s = job_settings(e->job);
    endpoint_hold(e);
    comm->endpoint = e;
    comm->context = layout->context;
    comm->rank = layout->rank;
    comm->size = layout->size;
    TRY(place_members(comm, layout));

    bool has_team = comm->host_count == 1 && comm->size <= TEAM_MAX_RANKS;
    comm->shared_offset = layout->shared_offset;
    size_t shared_bytes = has_team ? comm_shared_bytes(comm->size) : ledger_bytes(comm->local_count);
    TRY(arena_enter(job_arena(e->job), comm->shared_offset, shared_bytes, (void **)&comm->ledger));
    comm->entry = &comm->ledger->entries[comm->entry_of[comm->rank]];
    if (has_team)
        TRY(form_team(comm, e->job));

    comm->transport = "shm";
    for (int rank = 0; rank < comm->size; rank++)
        if (comm->entry_of[rank] < 0)
            comm->transport = post_transport(e->post, comm->members[rank]);
    comm->observed = s->log || e->trace;
    if (s->log)
        log_line("rank %d of %d on \"%s\": %d host(s), %d rank(s) on this one, so collectives use %s; ranks %s",
                 comm->rank, comm->size, comm->options.name, comm->host_count, comm->local_count, comm->transport,
                 job_is_crowded(e->job) ? "share cores, so they yield at once" : "have a core each, so they spin");
    comm->crowded = job_is_crowded(e->job);
    comm->has_spare_core = job_spare_cores(e->job) > 0;
    comm->entry->presence = PRESENCE_HERE;
    endpoint_enter(e, comm);
    comm->established = true;
    return TUTTI_OK;
}

void comm_leave(tutti_comm *comm)
{
    comm->entry->presence = PRESENCE_LEFT;
    endpoint_exit(comm->endpoint, comm);
}

/* A rank that has lost its connection counts as dead, and one whose process is exiting as gone, while they still run.
 */
static bool has_vanished(job *j, int member)
{
    return job_fate(j, member) != FATE_ALIVE && !arena_is_occupied(job_arena(j), member);
}

/* The last of the living gives the shared memory back. */
static void unmap_shared(tutti_comm *comm)
{
    ledger *l = comm->ledger;
    bool alone = true;
    for (int i = 0; alone && i < comm->local_count; i++)
        alone = comm->locals[i] == comm->rank || l->entries[i].presence == PRESENCE_RELEASED ||
                has_vanished(comm->endpoint->job, comm->members[comm->locals[i]]);
    comm->entry->presence = PRESENCE_RELEASED;
    bool last = atomic_fetch_add(&l->released_count, 1) + 1 == (uint32_t)comm->local_count || alone;
    arena_leave(job_arena(comm->endpoint->job), comm->shared_offset, last);
}

void comm_sleep(tutti_comm *comm, waiter *w, bell *b, int64_t deadline_ns)
{
    /* Peers may be sending to this rank whatever it waits for, and need it to make room. */
    post *p = comm->established ? comm_post(comm) : NULL;
    if (p && post_progress(p))
        return;
    if (p && b == post_bell(p) && b == w->armed)
        post_prepare_sleep(p);
    waiter_sleep(w, b ? b : &comm->joined, deadline_ns);
}

void comm_hold(tutti_comm *comm)
{
    atomic_fetch_add_explicit(&comm->references, 1, memory_order_relaxed);
}

void comm_release(tutti_comm *comm)
{
    if (atomic_fetch_sub(&comm->references, 1) != 1 || comm_is_inherited(comm))
        return;
    background_forget(comm);
    transit_forget(comm);
    if (comm->runner)
        runner_destroy(comm->runner);
    team_destroy(comm->team);
    if (comm->ledger)
        unmap_shared(comm);
    if (comm->endpoint)
        endpoint_release(comm->endpoint);
    free(comm->members);
    free(comm->blocks);
    free(comm->answers);
    free(comm->ops);
    free(comm);
}
