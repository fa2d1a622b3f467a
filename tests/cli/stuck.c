/* A job of three ranks that is stuck until the file `go` exists: rank 0 waits in a barrier, and rank 1 in a receive
 * from rank 2. Each writes its pid to the file `pidRANK`. The argument names the world. */
#include "../../examples/must.h"

#include <unistd.h>

int main(int argc, char **argv)
{
    tutti_options options = TUTTI_OPTIONS_INIT;
    options.name = argc > 1 ? argv[1] : NULL;
    tutti_comm *world;
    must(tutti_comm_from_env(&options, &world));
    int rank = tutti_rank(world);
    float values[100] = {0};
    must(tutti_allreduce(world, values, values, 100, TUTTI_F32, TUTTI_SUM, NULL));

    char path[16];
    snprintf(path, sizeof path, "pid%d", rank);
    FILE *file = fopen(path, "w");
    if (!file || fprintf(file, "%d\n", getpid()) < 0 || fclose(file) != 0)
        return EXIT_FAILURE;

    while (rank == 2 && access("go", F_OK) != 0)
        usleep(10000);
    if (rank == 2)
        must(tutti_send(world, values, 100, TUTTI_F32, 1, 7, NULL));
    if (rank == 1)
        must(tutti_recv(world, values, 100, TUTTI_F32, 2, 7, NULL, NULL));
    must(tutti_barrier(world, NULL));
    must(tutti_comm_destroy(world));
    return EXIT_SUCCESS;
}
