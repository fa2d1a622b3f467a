/* What the MPI layer itself costs. An empty call does all its translating and then returns without reaching Tutti.
 * Prints a name and microseconds on each line. */
#include <mpi.h>
#include <stdio.h>

static int rank;
static int in[1];
static int out[1];

static void empty_allreduce(void)
{
    MPI_Allreduce(in, out, 0, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

static void empty_alltoall(void)
{
    MPI_Alltoall(in, 0, MPI_INT, out, 0, MPI_INT, MPI_COMM_WORLD);
}

static void use_once(MPI_Comm comm)
{
    MPI_Allreduce(in, out, 1, MPI_INT, MPI_SUM, comm);
    MPI_Comm_free(&comm);
}

static void dup_allreduce_free(void)
{
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    use_once(comm);
}

static void split_allreduce_free(void)
{
    MPI_Comm comm;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &comm);
    use_once(comm);
}

static void measure(const char *name, void (*step)(void), int count)
{
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    for (int i = 0; i < count; i++)
        step();
    if (rank == 0)
        printf("%s: %f\n", name, (MPI_Wtime() - start) * 1e6 / count);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    measure("empty allreduce", empty_allreduce, 200000);
    measure("empty alltoall", empty_alltoall, 200000);
    measure("dup, allreduce, free", dup_allreduce_free, 5000);
    measure("split, allreduce, free", split_allreduce_free, 5000);
    return MPI_Finalize();
}
