/* One thread drives four ranks, with no launcher. Inside a group a call does not wait for the other ranks.
 *
 *   ./one_thread */
#include "must.h"

enum { RANKS = 4 };

int main(void)
{
    tutti_comm *comms[RANKS];
    must(tutti_comm_local(RANKS, NULL, comms));

    float values[RANKS][2] = {{0, 0}, {1, 10}, {2, 20}, {3, 30}};
    must(tutti_group_start());
    for (int rank = 0; rank < RANKS; rank++)
        must(tutti_allreduce_typed(comms[rank], values[rank], values[rank], 2, TUTTI_SUM, NULL));
    must(tutti_group_end(NULL));

    for (int rank = 0; rank < RANKS; rank++) {
        printf("rank %d has %g %g\n", rank, values[rank][0], values[rank][1]);
        must(tutti_comm_destroy(comms[rank]));
    }
    return 0;
}
