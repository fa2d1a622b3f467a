/* Finds out from the environment who this process is and how it meets the others. */
#include "base/text.h"
#include "boot/job.h"
#include "boot/pmix.h"
#include "boot/root.h"

#include <pthread.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

/* Launchers whose variables say who this is, but not how to meet. */
static const struct {
    const char *size;
    const char *rank;
    const char *remedy;
} launchers[] = {
    {"WORLD_SIZE", "RANK", "pass an id through the launcher's store"},
    {"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "use an mpirun that offers PMIx"},
    {"PMI_SIZE", "PMI_RANK", "pass an id by MPI_Bcast, or use a launcher that offers PMIx"},
    /* SLURM_NTASKS is also set in a batch script, which is one process. */
    {"SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "use srun --mpi=pmix"},
};

static int64_t number_in(const char *variable)
{
    const char *text = getenv(variable);
    int64_t number;
    return text && text_to_integer(text, 0, INT32_MAX, &number) ? number : -1;
}

/* The first launcher that shows several ranks, or -1. */
static int find_launcher(void)
{
    for (int i = 0; i < (int)COUNT_OF(launchers); i++)
        if (number_in(launchers[i].size) > 1)
            return i;
    return -1;
}

static tutti_status find_place(const settings *s, int *rank, int *size)
{
    int launcher = s->rank < 0 && s->size < 0 ? find_launcher() : -1;
    *rank = launcher < 0 ? s->rank : (int)number_in(launchers[launcher].rank);
    *size = launcher < 0 ? s->size : (int)number_in(launchers[launcher].size);
    if (*size == 1 && *rank < 0)
        *rank = 0;
    if (*rank < 0 || *size < 0)
        return fail(TUTTI_INVALID_ARGUMENT, "%s is not set; a rank needs both TUTTI_RANK and TUTTI_SIZE",
                    *size < 0 ? "TUTTI_SIZE" : "TUTTI_RANK");
    if (*rank >= *size || *size > TUTTI_MAX_RANKS)
        return fail(TUTTI_INVALID_ARGUMENT, "%s=%d and %s=%d: expected a rank below the size, and a size of at most %d",
                    launcher < 0 ? "TUTTI_RANK" : launchers[launcher].rank, *rank,
                    launcher < 0 ? "TUTTI_SIZE" : launchers[launcher].size, *size, TUTTI_MAX_RANKS);
    return TUTTI_OK;
}

static tutti_status from_variables(const settings *s, id_fields *id, int *rank, int *size)
{
    TRY(find_place(s, rank, size));
    if (*size == 1)
        return TUTTI_OK;
    if (*s->root && !*s->id)
        return root_make_id(s, *rank, id);
    if (!*s->id)
        return fail(TUTTI_INVALID_ARGUMENT,
                    "TUTTI_SIZE=%d, but the ranks have no way to meet: set TUTTI_ROOT=host:port and TUTTI_SECRET, "
                    "or start them with tutti run",
                    *size);
    tutti_id bytes;
    size_t count;
    if (sodium_hex2bin((uint8_t *)bytes.internal, sizeof bytes, s->id, strlen(s->id), NULL, &count, NULL) != 0 ||
        count != sizeof bytes)
        return fail(TUTTI_INVALID_ARGUMENT, "TUTTI_ID: expected the %zu hex digits of an id", 2 * sizeof bytes);
    return id_unpack(&bytes, id) == TUTTI_OK ? TUTTI_OK : failure_prefix("TUTTI_ID");
}

/* The ranks meet through PMIx once, and make later ids from the first. */
static tutti_status from_pmix(const settings *s, id_fields *id, int *rank, int *size)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct {
        bool known;
        tutti_id id;
        int rank;
        int size;
    } first;
    pthread_mutex_lock(&lock);
    tutti_status status = first.known ? TUTTI_OK : pmix_share_id(s, &first.id, &first.rank, &first.size);
    first.known = status == TUTTI_OK;
    *rank = first.rank;
    *size = first.size;
    if (first.known && first.size > 1)
        status = id_unpack(&first.id, id);
    pthread_mutex_unlock(&lock);
    return status;
}

static tutti_status find_id(const settings *s, id_fields *id, int *rank, int *size)
{
    *rank = 0;
    *size = 1;
    if (*s->id || *s->root || s->rank >= 0 || s->size >= 0)
        return from_variables(s, id, rank, size);
    if (getenv("PMIX_NAMESPACE"))
        TRY(from_pmix(s, id, rank, size));
    int launcher = *size == 1 ? find_launcher() : -1;
    if (launcher < 0)
        return TUTTI_OK;
    return fail(TUTTI_UNSUPPORTED,
                "%s=%d shows several ranks, but they have no way to meet: set TUTTI_ROOT=host:port and TUTTI_SECRET, "
                "or %s",
                launchers[launcher].size, (int)number_in(launchers[launcher].size), launchers[launcher].remedy);
}

tutti_status job_id_from_env(const settings *s, tutti_id *id, int *rank, int *size)
{
    static _Atomic uint32_t call_count;
    id_fields fields = {0};
    TRY(find_id(s, &fields, rank, size));
    if (*size > 1)
        fields.serial = ++call_count;
    *id = id_pack(&fields);
    return TUTTI_OK;
}
