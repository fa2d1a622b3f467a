/* Sums a number from every rank.
 *
 *   tutti run -n 4 ./hello */
#include <stdio.h>
#include <tutti.h>

int main(void)
{
    tutti_comm *world;
    if (tutti_comm_from_env(NULL, &world) != TUTTI_OK) {
        fprintf(stderr, "%s\n", tutti_last_error());
        return 1;
    }

    int mine = tutti_rank(world) + 1;
    int sum;
    if (tutti_allreduce(world, &mine, &sum, 1, TUTTI_I32, TUTTI_SUM, NULL) != TUTTI_OK) {
        fprintf(stderr, "%s\n", tutti_last_error());
        return 1;
    }
    printf("rank %d of %d: the sum is %d\n", tutti_rank(world), tutti_size(world), sum);
    return tutti_comm_destroy(world) != TUTTI_OK;
}
