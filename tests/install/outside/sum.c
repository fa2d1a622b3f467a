#include <stdio.h>
#include <tutti.h>

int main(void)
{
    tutti_comm *comm;
    int32_t sum = 7;
    if (tutti_comm_from_env(NULL, &comm) || tutti_allreduce(comm, &sum, &sum, 1, TUTTI_I32, TUTTI_SUM, NULL) ||
        tutti_comm_destroy(comm)) {
        fprintf(stderr, "%s\n", tutti_last_error());
        return 1;
    }
    printf("sum %d\n", sum);
    return 0;
}
