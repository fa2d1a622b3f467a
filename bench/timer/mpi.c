/* Any MPI. Its default error handler ends the job. */
#include "contender.h"

#include <mpi.h>

const bool contender_computes = true;

void contender_open(const world *w)
{
    int rank;
    int size;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    require(rank == w->rank && size == w->size, "joined another world");
}

void contender_call(const call *c)
{
    int count = (int)c->count;
    switch (c->kind) {
    case ALLREDUCE:
        MPI_Allreduce(c->src, c->dst, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
        break;
    case REDUCE_SCATTER:
        MPI_Reduce_scatter_block(c->src, c->dst, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
        break;
    case ALLGATHER:
        MPI_Allgather(c->src, count, MPI_FLOAT, c->dst, count, MPI_FLOAT, MPI_COMM_WORLD);
        break;
    case ALLTOALL:
        MPI_Alltoall(c->src, count, MPI_FLOAT, c->dst, count, MPI_FLOAT, MPI_COMM_WORLD);
        break;
    case BROADCAST:
        MPI_Bcast(c->dst, count, MPI_FLOAT, c->root, MPI_COMM_WORLD);
        break;
    case BARRIER:
        MPI_Barrier(MPI_COMM_WORLD);
        break;
    }
}

void contender_progress(void)
{
    int found;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
}

void contender_close(void)
{
    MPI_Finalize();
}
