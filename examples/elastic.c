/* Trains a linear model on four ranks and survives the loss of one. The survivors shrink, agree on the last step that
 * all of them finished, and train on. Later they start a replacement, and all join a new world through a fresh id.
 *
 *   ./elastic
 *
 * The program starts its own ranks, as `elastic RANK`. A cluster's scheduler would do that. */
#include "must.h"

#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RANKS = 4, FEATURES = 8, SAMPLES = 256, STEPS = 300, VICTIM = 2, FATAL_STEP = 40, REPLACE_EVERY = 100 };

/* Ranks are never more than a step apart, so each keeps the weights of two steps. */
typedef struct {
    int64_t step;
    double weights[2][FEATURES];
} model;

static void start_rank(const tutti_id *id, int rank)
{
    char hex[TUTTI_ID_HEX_BYTES];
    must(tutti_id_to_hex(id, hex));
    /* The id is a secret, so it goes in the environment, which other users cannot read. */
    setenv("ELASTIC_ID", hex, 1);
    char number[16];
    snprintf(number, sizeof number, "%d", rank);
    if (posix_spawn(NULL, "/proc/self/exe", NULL, NULL, (char *[]){"elastic", number, NULL}, environ) != 0)
        abort();
}

/* Made-up data, which the weights 1, 2, 3... fit exactly. */
static double feature(int sample, int index)
{
    uint32_t x = (uint32_t)(sample * FEATURES + index) * 2654435761U;
    return (x ^ x >> 15) * 2246822519U / 2147483648.0 - 1;
}

static tutti_status train_step(tutti_comm *comm, model *m, double *loss)
{
    size_t first;
    size_t count;
    must(tutti_block(SAMPLES, tutti_size(comm), tutti_rank(comm), &first, &count));
    const double *weights = m->weights[m->step % 2];
    double sums[FEATURES + 1] = {0}; /* the gradient, then the loss */
    for (int sample = (int)first; sample < (int)(first + count); sample++) {
        double error = 0;
        for (int i = 0; i < FEATURES; i++)
            error += (weights[i] - (i + 1)) * feature(sample, i);
        for (int i = 0; i < FEATURES; i++)
            sums[i] += error * feature(sample, i) / SAMPLES;
        sums[FEATURES] += error * error / SAMPLES;
    }
    tutti_status status = tutti_allreduce_typed(comm, sums, sums, FEATURES + 1, TUTTI_SUM, NULL);
    if (status != TUTTI_OK)
        return status;
    m->step++;
    for (int i = 0; i < FEATURES; i++)
        m->weights[m->step % 2][i] = weights[i] - 0.2 * sums[i];
    *loss = sums[FEATURES];
    return TUTTI_OK;
}

static void recover(tutti_comm **comm, model *m)
{
    fprintf(stderr, "%s\n", tutti_last_error());
    tutti_comm *survivors;
    must(tutti_comm_shrink(*comm, NULL, 0, &survivors));
    tutti_comm_destroy(*comm);
    *comm = survivors;
    must(tutti_comm_agree(*comm, &m->step));
    if (tutti_rank(*comm) == 0)
        printf("%d ranks go on from step %d\n", tutti_size(*comm), (int)m->step);
}

/* Rank 0 is never a newcomer, so it has the model. */
static void join(const tutti_id *id, int rank, tutti_comm **comm, model *m)
{
    must(tutti_comm_join(id, rank, RANKS, NULL, comm));
    must(tutti_broadcast(*comm, m, m, sizeof *m, TUTTI_U8, 0, NULL));
}

/* Rank 0 makes a fresh id and starts the missing ranks, and all move to the new world. */
static void replace(tutti_comm **comm, model *m)
{
    tutti_id id;
    int rank = tutti_rank(*comm);
    if (rank == 0) {
        must(tutti_id_create(&id));
        for (int missing = tutti_size(*comm); missing < RANKS; missing++)
            start_rank(&id, missing);
    }
    must(tutti_broadcast(*comm, &id, &id, sizeof id, TUTTI_U8, 0, NULL));
    must(tutti_comm_destroy(*comm));
    join(&id, rank, comm, m);
    if (rank == 0)
        printf("%d ranks again at step %d\n", RANKS, (int)m->step);
}

int main(int argc, char **argv)
{
    tutti_id id;
    int rank = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 0;
    must(rank == 0 ? tutti_id_create(&id) : tutti_id_from_hex(getenv("ELASTIC_ID"), &id));
    for (int other = 1; rank == 0 && other < RANKS; other++)
        start_rank(&id, other);

    tutti_comm *comm;
    model m = {0};
    double loss = 1;
    join(&id, rank, &comm, &m);
    while (m.step < STEPS) {
        if (rank == VICTIM && m.step == FATAL_STEP)
            raise(SIGKILL);
        if (tutti_size(comm) < RANKS && m.step % REPLACE_EVERY == 0)
            replace(&comm, &m);
        if (train_step(comm, &m, &loss) != TUTTI_OK)
            recover(&comm, &m);
    }
    must(tutti_comm_destroy(comm));

    bool converged = loss < 1e-9;
    if (rank == 0)
        printf("%s: the loss is %.1e after %d steps\n", converged ? "converged" : "diverged", loss, STEPS);
    while (wait(NULL) > 0)
        continue;
    return !converged;
}
