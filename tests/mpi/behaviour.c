/* What must hold around the collectives. Runs the scenes that its arguments name, on three ranks or more. */
#include "scenes.h"

#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

static void sum(void)
{
    check_sum(WORLD, 7);
}

/* Only ((0+1)+(2+3))+4 gives 7 here. */
static void tree(void)
{
    const float given[] = {1e8F, -1e8F, 3, 3, 1};
    const float other[] = {3, 1e8F, -1e8F, 3, 1};
    static float values[100000];
    CHECK(size == COUNT_OF(given));
    for (int count = 2; count <= COUNT_OF(values); count *= 37) {
        for (int i = 0; i < count; i++)
            values[i] = (i % 2 ? other : given)[rank];
        MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_FLOAT, MPI_SUM, WORLD);
        for (int i = 0; i < count; i++)
            CHECK(values[i] == (i % 2 ? 1 : 7));
    }
}

static void fallbacks(void)
{
    MPI_Op op;
    int first = rank + 5;
    MPI_Op_create(keep_left, false, &op);
    MPI_Scan(MPI_IN_PLACE, &first, 1, MPI_INT, op, WORLD);
    MPI_Op_free(&op);
    long double wide = 1;
    MPI_Allreduce(MPI_IN_PLACE, &wide, 1, MPI_LONG_DOUBLE, MPI_SUM, WORLD);
    CHECK(first == 5 && wide == size);
    check_sum(MPI_COMM_SELF, 3);

    MPI_Comm half;
    MPI_Comm inter;
    MPI_Request request;
    MPI_Comm_split(WORLD, rank % 2, 0, &half);
    MPI_Ibarrier(half, &request);
    check_sum(half, 2);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Intercomm_create(half, 0, WORLD, 1 - rank % 2, 0, &inter);
    int one = 1;
    int others;
    MPI_Allreduce(&one, &others, 1, MPI_INT, MPI_SUM, inter);
    CHECK(others == (size + rank % 2) / 2);
    MPI_Comm_free(&inter);
    MPI_Comm_free(&half);
}

/* Either half hangs unless the waiting side keeps the other library moving. */
static void progress(void)
{
    static int many[1 << 21];
    int word = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 0)
        MPI_Irecv(many, COUNT_OF(many), MPI_INT, 1, 0, WORLD, &request);
    if (rank == 1) {
        usleep(50000);
        MPI_Ssend(many, COUNT_OF(many), MPI_INT, 0, 0, WORLD);
    }
    MPI_Barrier(WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    many[COUNT_OF(many) - 1] = 1;
    MPI_Iallreduce(MPI_IN_PLACE, many, COUNT_OF(many), MPI_INT, MPI_SUM, WORLD, &request);
    if (rank == 0)
        MPI_Recv(&word, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank == 1)
        MPI_Send(&word, 1, MPI_INT, 0, 0, WORLD);
    CHECK(many[COUNT_OF(many) - 1] == size);
}

enum { MIXED = 5, RECEIVE = 1, WAYS = 9 };

/* Completes some requests in one of the ways, and returns how many, or MPI_UNDEFINED if none was active. */
static int complete(int way, MPI_Request *requests, int *indices, MPI_Status *statuses)
{
    int count = 1;
    int done = true;
    for (int i = 0; i < MIXED; i++)
        indices[i] = i;
    while (way >= 6 && indices[0] < MIXED && requests[indices[0]] == MPI_REQUEST_NULL)
        indices[0]++;
    if (indices[0] == MIXED)
        return MPI_UNDEFINED;
    MPI_Request *first = &requests[indices[0]];
    switch (way) {
    case 0:
        MPI_Waitall(MIXED, requests, statuses);
        return MIXED;
    case 1:
        MPI_Testall(MIXED, requests, &done, statuses);
        return done ? MIXED : 0;
    case 2:
        MPI_Waitsome(MIXED, requests, &count, indices, statuses);
        return count;
    case 3:
        MPI_Testsome(MIXED, requests, &count, indices, statuses);
        return count;
    case 4:
        MPI_Waitany(MIXED, requests, indices, statuses);
        break;
    case 5:
        MPI_Testany(MIXED, requests, indices, &done, statuses);
        break;
    case 6:
        MPI_Test(first, &done, statuses);
        break;
    case 7:
        MPI_Request_get_status(*first, &done, statuses);
#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
        if (done) {
            int index;
            MPI_Request_get_status_any(1, first, &index, &done, statuses);
            CHECK(done && index == 0);
            MPI_Request_get_status_some(1, first, &count, &index, statuses);
            MPI_Request_get_status_all(1, first, &done, statuses);
            CHECK(done && count == 1);
        }
#endif
        CHECK(*first != MPI_REQUEST_NULL);
        if (!done)
            break;
        /* fall through */
    default:
        MPI_Wait(first, statuses);
    }
    return !done ? 0 : indices[0] == MPI_UNDEFINED ? MPI_UNDEFINED : 1;
}

static void mixed(void)
{
    for (int way = 0; way < WAYS; way++) {
        MPI_Request requests[MIXED];
        int total = 1;
        int heard = -1;
        int left = (rank + size - 1) % size;
        if (rank == way % size)
            usleep(2000);
        MPI_Iallreduce(MPI_IN_PLACE, &total, 1, MPI_INT, MPI_SUM, WORLD, &requests[0]);
        MPI_Irecv(&heard, 1, MPI_INT, left, way, WORLD, &requests[RECEIVE]);
        requests[2] = MPI_REQUEST_NULL;
        MPI_Ibarrier(WORLD, &requests[3]);
        MPI_Isend(&rank, 1, MPI_INT, (rank + 1) % size, way, WORLD, &requests[4]);
        int completed = 0;
        for (int count = 0; count != MPI_UNDEFINED && count != MIXED; sched_yield()) {
            int indices[MIXED];
            MPI_Status statuses[MIXED];
            count = complete(way, requests, indices, statuses);
            for (int i = 0; i < count; i++) {
                completed += indices[i] != 2;
                CHECK(requests[indices[i]] == MPI_REQUEST_NULL);
                CHECK(indices[i] != 0 || total == size);
                CHECK(indices[i] != RECEIVE || (statuses[i].MPI_SOURCE == left && statuses[i].MPI_TAG == way));
            }
        }
        CHECK(completed == MIXED - 1 && heard == left);
    }
}

/* Each rank starts them in another order, beside a message of MPI's. */
static void persistent(void)
{
#if HAS_PERSISTENT
    enum { SUMS = 3 };
    int sums[SUMS];
    MPI_Request requests[SUMS + 2];
    int heard;
    for (int i = 0; i < SUMS; i++)
        MPI_Allreduce_init(MPI_IN_PLACE, &sums[i], 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL,
                           &requests[(i + rank) % SUMS]);
    MPI_Recv_init(&heard, 1, MPI_INT, rank, 0, WORLD, &requests[SUMS]);
    MPI_Send_init(&size, 1, MPI_INT, rank, 0, WORLD, &requests[SUMS + 1]);
    for (int run = 0; run < 20; run++) {
        heard = 0;
        for (int i = 0; i < SUMS; i++)
            sums[i] = run * 10 + i;
        MPI_Startall(COUNT_OF(requests), requests);
        check_sum(WORLD, run);
        MPI_Waitall(COUNT_OF(requests), requests, MPI_STATUSES_IGNORE);
        for (int i = 0; i < SUMS; i++)
            CHECK(sums[i] == (run * 10 + i) * size && heard == size);
    }
    for (int i = 0; i < COUNT_OF(requests); i++)
        MPI_Request_free(&requests[i]);
#endif
}

/* The communicator and the datatype go while a call needs them. The buffer is given from MPI_BOTTOM. */
static void freeing(void)
{
    int key;
    MPI_Comm comm;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, sum_at_deletion, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_attr(comm, key, NULL);
    check_sum(comm, 1);
    MPI_Comm_free(&comm);

    int ends[3] = {rank, -1, rank};
    MPI_Aint addresses[2];
    MPI_Datatype type;
    MPI_Request request;
    MPI_Get_address(&ends[0], &addresses[0]);
    MPI_Get_address(&ends[2], &addresses[1]);
    MPI_Type_create_hindexed_block(2, 1, addresses, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Comm_split(WORLD, 0, -rank, &comm);
    MPI_Barrier(comm);
    MPI_Ibcast(MPI_BOTTOM, 1, type, 0, comm, &request);
    MPI_Type_free(&type);
    MPI_Comm_free(&comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(ends[0] == size - 1 && ends[1] == -1 && ends[2] == size - 1);
}

static int count_descriptors(bool only_tcp_listeners)
{
    int count = 0;
    for (int fd = 0; fd < 4096; fd++) {
        int domain = 0;
        int listens = 0;
        socklen_t bytes = sizeof domain;
        getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &bytes);
        getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &bytes);
        count += only_tcp_listeners ? listens && (domain == AF_INET || domain == AF_INET6) : domain != 0;
    }
    return count;
}

static void ports(void)
{
    if (rank == 0)
        printf("%d ports\n", count_descriptors(true));
}

static void churn(void)
{
    MPI_Comm comms[100];
    for (int i = 0; i < 300; i++) {
        MPI_Comm_split(WORLD, 0, (rank + i) % size, &comms[0]);
        check_sum(comms[0], i);
        MPI_Comm_free(&comms[0]);
    }
    for (int i = 0; i < COUNT_OF(comms); i++) {
        MPI_Comm_dup(WORLD, &comms[i]);
        check_sum(comms[i], i);
    }
    for (int i = 0; i < 1100; i++)
        check_sum(comms[COUNT_OF(comms) - 1], i);
    CHECK(count_descriptors(false) < 400);
    for (int i = 0; i < COUNT_OF(comms); i++)
        MPI_Comm_free(&comms[i]);
}

static void *use_own_communicators(void *parent)
{
    for (int i = 0; i < 10; i++) {
        MPI_Comm comm;
        MPI_Comm_dup(*(MPI_Comm *)parent, &comm);
        for (int j = 0; j < 10; j++) {
            MPI_Request request;
            int total = j;
            MPI_Iallreduce(MPI_IN_PLACE, &total, 1, MPI_INT, MPI_SUM, comm, &request);
            check_sum(comm, i);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            CHECK(total == j * size);
        }
        MPI_Comm_free(&comm);
    }
    return NULL;
}

static void threads(void)
{
    MPI_Comm parents[2];
    pthread_t other;
    MPI_Comm_dup(WORLD, &parents[0]);
    MPI_Comm_dup(WORLD, &parents[1]);
    CHECK(pthread_create(&other, NULL, use_own_communicators, &parents[1]) == 0);
    use_own_communicators(&parents[0]);
    pthread_join(other, NULL);
    MPI_Comm_free(&parents[0]);
    MPI_Comm_free(&parents[1]);
}

static int handled_errors;
static int handled_class;

static void print_error(MPI_Comm *comm, int *code, ...)
{
    char text[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(*code, text, &length);
    if (rank == 0)
        printf("handler: %s\n", text);
    MPI_Error_class(*code, &handled_class);
    handled_errors += *comm != WORLD;
}

static void errors(void)
{
    MPI_Comm comm = watched_communicator(print_error);
    int values[2] = {0};
    MPI_Bcast(values, 1, MPI_INT, size, comm);
    CHECK(handled_class == MPI_ERR_ROOT && handled_errors == 1);
    CHECK(MPI_Bcast(NULL, 1, MPI_INT, 0, comm) != MPI_SUCCESS && handled_errors == 2);
    check_sum(comm, 1);
    CHECK(MPI_Allreduce(MPI_IN_PLACE, values, 1 + (rank == 1), MPI_INT, MPI_SUM, comm) != MPI_SUCCESS);
    CHECK(handled_errors == 3);
    MPI_Comm_free(&comm);

    comm = watched_communicator(print_error);
    MPI_Request requests[2] = {MPI_REQUEST_NULL};
    MPI_Status statuses[2];
    MPI_Iallreduce(MPI_IN_PLACE, values, 1, MPI_INT, rank ? MPI_SUM : MPI_MAX, comm, &requests[1]);
    CHECK(MPI_Waitall(2, requests, statuses) == MPI_ERR_IN_STATUS && handled_errors == 4);
    CHECK(statuses[0].MPI_ERROR == MPI_SUCCESS && statuses[1].MPI_ERROR != MPI_SUCCESS);
    MPI_Comm_free(&comm);

    /* Only the root can see this mistake, and the others must hear of it. */
    comm = watched_communicator(print_error);
    CHECK(MPI_Scatter(doing, 2, MPI_CHAR, values, rank ? 2 : 1, MPI_CHAR, 0, comm) != MPI_SUCCESS);
    MPI_Comm_free(&comm);
}

/* Rank 1 stays away until the others have given up. */
static void timeout(void)
{
    MPI_Comm comm = watched_communicator(print_error);
    CHECK(rank == 1 || (MPI_Barrier(comm) != MPI_SUCCESS && handled_errors == 1));
    PMPI_Barrier(WORLD);
}

static void host(void)
{
    MPI_Comm near;
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &near);
    MPI_Barrier(near);
    MPI_Comm_free(&near);
}

int main(int argc, char **argv)
{
    static const scene scenes[] = {
        {"sum", sum},     {"tree", tree},       {"fallbacks", fallbacks},   {"progress", progress},
        {"mixed", mixed}, {"freeing", freeing}, {"persistent", persistent}, {"ports", ports},
        {"churn", churn}, {"threads", threads}, {"errors", errors},         {"timeout", timeout},
        {"host", host}};
    begin(argc > 1 && strcmp(argv[1], "threads") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE);
    return play(argv + 1, scenes, COUNT_OF(scenes));
}
