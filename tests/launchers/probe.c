/* Joins its launcher's world several times, checks a sum in each, and prints its place and its TCP ports.
 * An argument is this rank's share of a sum that it also prints, which tells jobs apart. */
#include <fcntl.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <tutti.h>

enum { WORLDS = 3 };

static void check(tutti_status status)
{
    if (status != TUTTI_OK) {
        printf("%s: %s\n", tutti_status_name(status), tutti_last_error());
        exit(EXIT_FAILURE);
    }
}

static void print_ports(void)
{
    for (int fd = 0; fd < 256; fd++) {
        struct sockaddr_in6 place = {0};
        int listens = 0;
        getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens});
        getsockname(fd, (struct sockaddr *)&place, &(socklen_t){sizeof place});
        /* A launcher may leave a socket of its own open. */
        if (listens && fcntl(fd, F_GETFD) == FD_CLOEXEC && place.sin6_family != AF_UNIX)
            printf(" port %d", ntohs(place.sin6_port));
    }
}

int main(int argc, char **argv)
{
    long share = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    tutti_comm *worlds[WORLDS];
    int64_t sums[WORLDS];
    for (int i = 0; i < WORLDS; i++) {
        check(tutti_comm_from_env(NULL, &worlds[i]));
        sums[i] = share * (i + 1);
    }
    for (int i = WORLDS - 1; i >= 0; i--)
        check(tutti_allreduce(worlds[i], &sums[i], &sums[i], 1, TUTTI_I64, TUTTI_SUM, NULL));
    for (int i = 0; i < WORLDS; i++)
        if (sums[i] != sums[0] * (i + 1))
            return EXIT_FAILURE;
    printf("rank %d of %d sum %lld", tutti_rank(worlds[0]), tutti_size(worlds[0]), (long long)sums[0]);
    print_ports();
    printf("\n");
    for (int i = 0; i < WORLDS; i++)
        check(tutti_comm_destroy(worlds[i]));
    return EXIT_SUCCESS;
}
