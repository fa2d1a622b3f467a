/* Making and freeing a job, and its plain facts. */
#include "boot/cores.h"
#include "boot/state.h"

#include <stdlib.h>
#include <unistd.h>

tutti_status kept_arena_open(int fd, arena **out)
{
    arena *a;
    TRY(fd < 0 ? arena_create(&a) : arena_adopt(fd, &a));
    if (!descriptor_note(arena_fd(a))) {
        arena_close(a);
        *out = NULL;
        return fail_memory();
    }
    *out = a;
    return TUTTI_OK;
}

void kept_arena_close(arena *a)
{
    if (a)
        descriptor_forget(arena_fd(a));
    arena_close(a);
}

void job_free(job *j)
{
    job_close(j, false);
    for (seat *s; (s = LIST_FIRST(&j->seats));) {
        LIST_REMOVE(s, entry);
        seat_silence(s);
        free(s->pairings);
        free(s);
    }
    for (int i = 0; i < FLOODS_KEPT; i++)
        byte_queue_free(&j->floods[i]);
    timer_clear(&j->leaving);
    table_unmap(&j->shared);
    kept_arena_close(j->arena);
    free(j->seat_of);
    free(j->peer_of);
    free(j->routes);
    free(j->noted);
    free(j->floods_seen);
    free(j);
}

job *job_create(arena *a, int size, int process, uint64_t identity, const settings *s)
{
    job *j = malloc(sizeof *j);
    if (!j) {
        kept_arena_close(a);
        fail_memory();
        return NULL;
    }
    *j = (job){
        .size = size,
        .process = process,
        .identity = identity,
        .generation = service_generation(),
        .arena = a,
        .settings = *s,
        .seat_of = calloc((size_t)size, sizeof(seat *)),
        .peer_of = calloc((size_t)size, sizeof(peer *)),
        .routes = calloc((size_t)size, sizeof *j->routes),
        .noted = calloc((size_t)size, sizeof *j->noted),
        .floods_seen = calloc((size_t)size, sizeof *j->floods_seen),
    };
    bool has_memory = j->seat_of && j->peer_of && j->routes && j->noted && j->floods_seen;
    if (has_memory && table_map(a, size, &j->shared) == TUTTI_OK)
        return j;
    if (!has_memory)
        fail_memory();
    job_free(j);
    return NULL;
}

tutti_status job_add_seat(job *j, int rank)
{
    seat *s = malloc(sizeof *s);
    if (!s)
        return fail_memory();
    *s = (seat){.job = j, .rank = rank};
    STAILQ_INIT(&s->mail);
    LIST_INSERT_HEAD(&j->seats, s, entry);
    j->seat_of[rank] = s;
    return TUTTI_OK;
}

static tutti_status seat_all_ranks(job *j)
{
    cores *ranks = malloc((size_t)j->size * sizeof *ranks);
    if (!ranks)
        return fail_memory();
    table *t = &j->shared.table;
    ranks[0] = cores_read(0);
    t->members[0].pid = getpid();
    for (int rank = 1; rank < j->size; rank++) {
        ranks[rank] = ranks[0];
        t->members[rank] = t->members[0];
    }
    cores_judge(ranks, j->size);
    t->hosts->spare_core_count = ranks->spare_count;
    machine_name(t->hosts->name);
    free(ranks);
    for (int rank = 0; rank < j->size; rank++)
        TRY(job_add_seat(j, rank));
    return TUTTI_OK;
}

static tutti_status create_local(int size, const settings *s, job **out)
{
    arena *a;
    TRY(service_start());
    TRY(kept_arena_open(-1, &a));
    job *j = job_create(a, size, 0, arena_identity(a), s);
    if (!j)
        return failure_last()->status;
    if (seat_all_ranks(j) != TUTTI_OK) {
        job_free(j);
        return failure_last()->status;
    }
    job_go_live(j);
    *out = j;
    return TUTTI_OK;
}

tutti_status job_create_local(int size, const settings *s, job **out)
{
    service_lock();
    tutti_status status = create_local(size, s, out);
    service_unlock();
    return status;
}

int job_size(const job *j)
{
    return j->size;
}

const job_member *job_members(const job *j)
{
    return j->shared.table.members;
}

const char *job_host_name(const job *j, int host)
{
    return j->shared.table.hosts[host].name;
}

const settings *job_settings(const job *j)
{
    return &j->settings;
}

arena *job_arena(const job *j)
{
    return j->arena;
}

uint64_t job_identity(const job *j)
{
    return j->identity;
}

int job_spare_cores(const job *j)
{
    return (int)j->shared.table.hosts[member_of(j, j->process)->host].spare_core_count;
}

bool job_is_inherited(const job *j)
{
    return j->generation != service_generation();
}
