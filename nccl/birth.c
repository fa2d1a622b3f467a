/* Making communicators. The user gets the handle at once, and it gets its core when the batch has finished. */
#include "life.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof(ncclUniqueId) == sizeof(tutti_id), "an id is passed on as it is");

typedef struct {
    job job; /* its communicators are the parent and the child */
    ncclComm_t *out;
    tutti_comm *made;
    tutti_comm *healed; /* stands in for a revoked parent */
    char name[64];
    tutti_id id;
    int rank;
    int size;
    int color;
    int key;
    int excluded_count;
    int excluded[];
} birth;

/* Loads the driver for good, without starting it. Null where the machine has none. */
static void *open_driver(void)
{
    return dlopen("libcuda.so.1", RTLD_LAZY);
}

static int current_device(void)
{
    void *driver = open_driver();
    int (*get_device)(int *) = driver ? (int (*)(int *))dlsym(driver, "cuCtxGetDevice") : NULL;
    int device;
    return get_device && get_device(&device) == 0 ? device : 0;
}

static tutti_options options_named(const char *name)
{
    tutti_options options = TUTTI_OPTIONS_INIT;
    options.name = *name ? name : NULL;
    options.idle = batch_is_aborted;
    /* Detecting takes longer than a small call on host buffers. */
    options.memory = open_driver() ? TUTTI_MEMORY_DETECT : TUTTI_MEMORY_HOST;
    return options;
}

/* ---- The kinds of birth ---- */

static ncclResult_t start_join(job *j, tutti_request *request)
{
    (void)request;
    birth *b = (birth *)j;
    tutti_options options = options_named(b->name);
    return result_of(tutti_comm_join(&b->id, b->rank, b->size, &options, &b->made));
}

/* Nobody but the rank that has the id knows which rank that is. The others have zeros. */
static ncclResult_t share_id(job *j)
{
    birth *b = (birth *)j;
    return result_of(tutti_allreduce(j->comms[0]->core, &b->id, &b->id, sizeof b->id, TUTTI_U8, TUTTI_MAX, NULL));
}

static ncclResult_t start_grow(job *j, tutti_request *request)
{
    TRY(result_of(tutti_comm_check(j->comms[0]->core)));
    return start_join(j, request);
}

/* A revoked core has failed, and can only shrink. Leaving nobody out gives a sound copy. */
static ncclResult_t heal(job *j)
{
    return result_of(tutti_comm_shrink(j->comms[0]->core, NULL, 0, &((birth *)j)->healed));
}

static ncclResult_t start_split(job *j, tutti_request *request)
{
    (void)request;
    birth *b = (birth *)j;
    if (b->healed && tutti_size(b->healed) < tutti_size(j->comms[0]->core))
        return fail(ncclRemoteError, "ncclCommSplit: the communicator has lost a rank: shrink it instead");
    return result_of(tutti_comm_split(b->healed ? b->healed : j->comms[0]->core, b->color, b->key, &b->made));
}

static ncclResult_t start_shrink(job *j, tutti_request *request)
{
    (void)request;
    birth *b = (birth *)j;
    return result_of(tutti_comm_shrink(j->comms[0]->core, b->excluded, b->excluded_count, &b->made));
}

static ncclResult_t finish(job *j, bool blocking)
{
    birth *b = (birth *)j;
    ncclComm_t child = j->comms[1];
    tutti_comm_destroy(b->healed);
    if (!child)
        return ncclSuccess;
    child->core = b->made;
    child->state = b->made ? HANDLE_READY : HANDLE_STILLBORN;
    if (blocking && !b->made) {
        *b->out = NULL;
        handle_close(child);
    }
    return ncclSuccess;
}

static const job_kind join_kind = {.start = start_join, .finish = finish};
static const job_kind grow_kind = {.prepare = share_id, .start = start_grow, .finish = finish};
static const job_kind split_kind = {.start = start_split, .finish = finish};
static const job_kind revoked_split_kind = {.prepare = heal, .start = start_split, .finish = finish};
static const job_kind shrink_kind = {.start = start_shrink, .finish = finish};

/* ---- What they share ---- */

static ncclResult_t check_request(const char *function, ncclComm_t *out, const ncclConfig_t *config)
{
    TRY(check_given(function, out, "the place for the new communicator"));
    *out = NULL;
    if (!config)
        return ncclSuccess;
    TRY(check_initialized(function, config->size, config->magic, "NCCL_CONFIG_INITIALIZER"));
    if (config->blocking != NCCL_CONFIG_UNDEF_INT && config->blocking != 0 && config->blocking != 1)
        return fail(ncclInvalidArgument, "%s: blocking is %d, not 0 or 1", function, config->blocking);
    return ncclSuccess;
}

static ncclResult_t submit(birth plan, const int *excluded, const ncclConfig_t *config)
{
    ncclComm_t parent = plan.job.comms[0];
    bool blocking =
        config && config->blocking != NCCL_CONFIG_UNDEF_INT ? config->blocking : !parent || parent->blocking;
    if (config && HAS_FIELD(config, commName) && config->commName)
        snprintf(plan.name, sizeof plan.name, "%s", config->commName);
    size_t excluded_bytes = (size_t)plan.excluded_count * sizeof *excluded;
    birth *b = malloc(sizeof *b + excluded_bytes);
    if (!b)
        return fail_memory();
    *b = plan;
    if (excluded)
        memcpy(b->excluded, excluded, excluded_bytes);
    if (plan.color != NCCL_SPLIT_NOCOLOR &&
        !(*b->out = b->job.comms[1] = handle_create(blocking, parent ? parent->device : current_device()))) {
        free(b);
        return fail_memory();
    }
    if (parent)
        parent->users++; /* the job's own entry */
    return batch_add(&b->job, ncclSuccess);
}

static ncclResult_t join(const char *function, ncclComm_t *out, int size, const ncclUniqueId *id, int rank,
                         const ncclConfig_t *config)
{
    TRY(check_request(function, out, config));
    TRY(check_given(function, id, "the id"));
    birth plan = {.job.kind = &join_kind, .out = out, .rank = rank, .size = size};
    memcpy(&plan.id, id, sizeof plan.id);
    return submit(plan, NULL, config);
}

/* ---- From an id ---- */

static ncclResult_t create_id(const char *function, ncclUniqueId *id)
{
    TRY(check_given(function, id, "the place for the id"));
    return result_of(tutti_id_create((tutti_id *)id));
}

EXPORT(ncclGetUniqueId, ncclUniqueId *id)
{
    return create_id(__func__, id);
}

EXPORT(ncclCommGetUniqueId, ncclComm_t comm, ncclUniqueId *id)
{
    TRY(handle_enter(__func__, comm));
    return handle_leave(comm, create_id(__func__, id));
}

EXPORT(ncclCommInitRank, ncclComm_t *comm, int size, ncclUniqueId id, int rank)
{
    return batch_note(join(__func__, comm, size, &id, rank, NULL));
}

EXPORT(ncclCommInitRankConfig, ncclComm_t *comm, int size, ncclUniqueId id, int rank, ncclConfig_t *config)
{
    return batch_note(join(__func__, comm, size, &id, rank, config));
}

/* One id serves any number of ranks, so the others go unused. */
EXPORT(ncclCommInitRankScalable, ncclComm_t *comm, int size, int rank, int id_count, ncclUniqueId *ids,
       ncclConfig_t *config)
{
    if (id_count < 1 || id_count > size)
        return batch_note(fail(ncclInvalidArgument, "%s: %d ranks cannot have %d ids", __func__, size, id_count));
    return batch_note(join(__func__, comm, size, ids, rank, config));
}

/* ---- All in this process ---- */

static ncclResult_t wrap_all(tutti_comm **cores, int size, const int *devices, ncclComm_t *comms)
{
    int made = 0;
    for (; made < size && (comms[made] = handle_create(true, devices ? devices[made] : made)); made++) {
        comms[made]->core = cores[made];
        comms[made]->state = HANDLE_READY;
    }
    for (int rank = 0; rank < made; rank++) {
        if (made < size)
            handle_close(comms[rank]);
        handle_leave(comms[rank], ncclSuccess);
    }
    if (made == size)
        return ncclSuccess;
    for (int rank = made; rank < size; rank++)
        tutti_comm_destroy(cores[rank]);
    memset(comms, 0, (size_t)size * sizeof(ncclComm_t));
    return fail_memory();
}

EXPORT(ncclCommInitAll, ncclComm_t *comms, int size, const int *devices)
{
    TRY(check_given(__func__, comms, "the place for the new communicators"));
    if (size < 1 || size > TUTTI_MAX_RANKS)
        return fail(ncclInvalidArgument, "%s: expected 1 to %d ranks, not %d", __func__, TUTTI_MAX_RANKS, size);
    for (int rank = 0; devices && rank < size; rank++)
        if (devices[rank] < 0)
            return fail(ncclInvalidArgument, "%s: rank %d has the device %d", __func__, rank, devices[rank]);
    tutti_comm **cores = calloc((size_t)size, sizeof(tutti_comm *));
    if (!cores)
        return fail_memory();
    tutti_options options = options_named("");
    ncclResult_t result = result_of(tutti_comm_local(size, &options, cores));
    if (result == ncclSuccess)
        result = wrap_all(cores, size, devices, comms);
    free(cores);
    return result;
}

/* ---- From a parent, which the caller has entered ---- */

#define FROM_PARENT(comm, expression)                                                                                  \
    batch_note(handle_enter(__func__, comm) == ncclSuccess ? handle_leave(comm, expression) : ncclInvalidArgument)

static ncclResult_t split(const char *function, ncclComm_t comm, int color, int key, ncclComm_t *part,
                          const ncclConfig_t *config)
{
    TRY(check_request(function, part, config));
    TRY(batch_settle(comm, true));
    bool revoked = comm->state == HANDLE_REVOKED;
    if (!revoked)
        TRY(handle_check_ready(function, comm));
    job j = {.kind = revoked ? &revoked_split_kind : &split_kind, .comms = {comm}};
    return submit((birth){.job = j, .out = part, .color = color, .key = key}, NULL, config);
}

EXPORT(ncclCommSplit, ncclComm_t comm, int color, int key, ncclComm_t *part, ncclConfig_t *config)
{
    return FROM_PARENT(comm, split(__func__, comm, color, key, part, config));
}

/* Comes before the parent is revoked, so that a mistake costs nothing. */
static ncclResult_t check_excluded(const char *function, const tutti_comm *core, const int *excluded, int count)
{
    if (count < 0)
        return fail(ncclInvalidArgument, "%s: the count of ranks to exclude is %d", function, count);
    if (count)
        TRY(check_given(function, excluded, "the list of ranks to exclude"));
    for (int i = 0; i < count; i++)
        if (excluded[i] < 0 || excluded[i] >= tutti_size(core) || excluded[i] == tutti_rank(core))
            return fail(ncclInvalidArgument, "%s: rank %d of %d cannot exclude rank %d", function, tutti_rank(core),
                        tutti_size(core), excluded[i]);
    return ncclSuccess;
}

static ncclResult_t shrink(const char *function, ncclComm_t comm, const int *excluded, int count, ncclComm_t *survivors,
                           const ncclConfig_t *config, int flags)
{
    TRY(check_request(function, survivors, config));
    if (flags != NCCL_SHRINK_DEFAULT && flags != NCCL_SHRINK_ABORT)
        return fail(ncclInvalidArgument, "%s: %d is not a set of flags", function, flags);
    TRY(life_await_core(function, comm));
    TRY(check_excluded(function, comm->core, excluded, count));
    TRY(life_revoke(function, comm, flags == NCCL_SHRINK_ABORT));
    job j = {.kind = &shrink_kind, .comms = {comm}};
    return submit((birth){.job = j, .out = survivors, .excluded_count = count}, excluded, config);
}

EXPORT(ncclCommShrink, ncclComm_t comm, int *excluded, int excluded_count, ncclComm_t *survivors, ncclConfig_t *config,
       int flags)
{
    return FROM_PARENT(comm, shrink(__func__, comm, excluded, excluded_count, survivors, config, flags));
}

static ncclResult_t grow(const char *function, ncclComm_t comm, int size, const ncclUniqueId *id, int rank,
                         ncclComm_t *grown, const ncclConfig_t *config)
{
    TRY(check_request(function, grown, config));
    TRY(batch_settle(comm, true));
    TRY(handle_check_ready(function, comm));
    if (rank != -1)
        return fail(ncclInvalidArgument, "%s: an old rank keeps its place, and passes -1, not %d", function, rank);
    if (size <= tutti_size(comm->core))
        return fail(ncclInvalidArgument, "%s: %d ranks cannot grow to %d", function, tutti_size(comm->core), size);
    birth plan = {
        .job = {.kind = &grow_kind, .comms = {comm}}, .out = grown, .rank = tutti_rank(comm->core), .size = size};
    if (id)
        memcpy(&plan.id, id, sizeof plan.id);
    return submit(plan, NULL, config);
}

EXPORT(ncclCommGrow, ncclComm_t comm, int size, const ncclUniqueId *id, int rank, ncclComm_t *grown,
       ncclConfig_t *config)
{
    if (!comm)
        return batch_note(join(__func__, grown, size, id, rank, config));
    return FROM_PARENT(comm, grow(__func__, comm, size, id, rank, grown, config));
}
