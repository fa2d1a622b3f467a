/* What few programs do, but their MPI lets them. Runs the scenes that its arguments name, on three ranks. */
#include "scenes.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* The gaps in MPI's pair types are the program's. */
#define CHECK_GAPS(pair, type)                                                                                         \
    for (int way = 0; way < 6; way++) {                                                                                \
        pair given[3];                                                                                                 \
        pair got[3];                                                                                                   \
        for (int i = 0; i < 3; i++)                                                                                    \
            got[i] = given[i] = (pair){.value = (rank + i) % 3, .index = rank, .gap = (short)(rank + 7)};              \
        int counts[] = {1, 0, 2};                                                                                      \
        const void *src = way % 2 ? MPI_IN_PLACE : given;                                                              \
        MPI_Request request = MPI_REQUEST_NULL;                                                                        \
        if (way < 2)                                                                                                   \
            MPI_Allreduce(src, got, 3, type, MPI_MAXLOC, WORLD);                                                       \
        else if (way < 4)                                                                                              \
            MPI_Ireduce_scatter(src, got, counts, type, MPI_MAXLOC, WORLD, &request);                                  \
        else                                                                                                           \
            MPI_Exscan(src, got, 1, type, MPI_MAXLOC, WORLD);                                                          \
        MPI_Wait(&request, MPI_STATUS_IGNORE);                                                                         \
        for (int i = 0; i < 3; i++) {                                                                                  \
            CHECK(got[i].gap == rank + 7);                                                                             \
            CHECK(way >= 2 || (got[i].value == 2 && got[i].index == 2 - i));                                           \
            CHECK(way / 2 != 1 || i >= counts[rank] || (got[i].value == 2 && got[i].index == 2 - i - rank / 2));       \
        }                                                                                                              \
        CHECK(way < 4 || got[0].index == rank - (rank > 0));                                                           \
    }

static void gaps(void)
{
    /* clang-format off */
    typedef struct { double value; int index; int gap; } double_pair;
    typedef struct { long value; int index; int gap; } long_pair;
    typedef struct { short value; short gap; int index; } short_pair;
    /* clang-format on */
    CHECK_GAPS(double_pair, MPI_DOUBLE_INT)
    CHECK_GAPS(long_pair, MPI_LONG_INT)
    CHECK_GAPS(short_pair, MPI_SHORT_INT)
}

/* One rank has nothing to move, and passes an address that MPICH, or for the exscan Open MPI, does not look at. */
static void idle(void)
{
    int counts[] = {1, 0, 1};
    int places[] = {0, 0, 1};
    int all[] = {-1, -1};
    int own = rank;
    MPI_Gatherv(rank == 1 ? MPI_IN_PLACE : &own, counts[rank], MPI_INT, all, counts, places, MPI_INT, 0, WORLD);
    own = -1;
    MPI_Scatterv(all, counts, places, MPI_INT, rank == 1 ? MPI_IN_PLACE : &own, counts[rank], MPI_INT, 0, WORLD);
    CHECK(own == (rank == 1 ? -1 : rank));
    int given[] = {1, 2};
    MPI_Reduce_scatter(given, rank == 1 ? MPI_IN_PLACE : &own, counts, MPI_INT, MPI_SUM, WORLD);
    CHECK(own == (rank == 1 ? -1 : 3 + rank / 2 * 3));
    counts[0] = counts[2] = rank != 1;
    MPI_Alltoallv(given, counts, places, MPI_INT, rank == 1 ? MPI_IN_PLACE : all, counts, places, MPI_INT, WORLD);
    CHECK(rank == 1 || (all[0] == 1 + rank / 2 && all[1] == all[0]));
    MPI_Exscan(given, rank == 0 ? MPI_IN_PLACE : &own, 1, MPI_INT, MPI_SUM, WORLD);
    CHECK(rank == 0 || own == rank);
}

/* Setting an attribute is a local call, so the ranks need not run their callbacks in the same order. */
static void attributes(void)
{
    int key;
    MPI_Comm comm;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, sum_at_deletion, &key, NULL);
    MPI_Comm_dup(WORLD, &comm);
    if (rank == 0)
        MPI_Comm_set_attr(comm, key, NULL);
    check_sum(comm, 1);
    if (rank != 0)
        MPI_Comm_set_attr(comm, key, NULL);
    MPI_Comm_free(&comm);
}

/* A session's groups may not be compared with those of the world. */
static void session(void)
{
#ifdef MPI_SESSION_NULL
    MPI_Session own;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &own);
    MPI_Group_from_session_pset(own, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "oddities", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    check_sum(comm, 5);
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    MPI_Session_finalize(&own);
    MPI_Comm_dup(WORLD, &comm);
    check_sum(comm, 6);
    MPI_Comm_free(&comm);
#endif
}

/* Rank 0 sits in a barrier, while the others need it for a window and for a collective of MPI's own. */
static void passive(void)
{
    int *cell;
    MPI_Win window;
    MPI_Win_allocate(sizeof *cell, sizeof *cell, MPI_INFO_NULL, WORLD, &cell, &window);
    *cell = 0;
    MPI_Op op;
    MPI_Request request;
    static int firsts[1 << 16];
    firsts[COUNT_OF(firsts) - 1] = rank + 5;
    MPI_Op_create(keep_left, false, &op);
    MPI_Barrier(WORLD);
    if (rank != 0)
        usleep(20000);
    MPI_Iallreduce(MPI_IN_PLACE, firsts, COUNT_OF(firsts), MPI_INT, op, WORLD, &request);
    if (rank != 0) {
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
        MPI_Accumulate(&rank, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, window);
        MPI_Win_unlock(0, window);
    }
    MPI_Barrier(WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(firsts[COUNT_OF(firsts) - 1] == 5 && *cell == (rank ? 0 : 3));
    MPI_Op_free(&op);
    MPI_Win_free(&window);
}

/* More requests at once than a wait looks at; ranks list the persistent ones in different orders. */
static void crowd(void)
{
    enum { PENDING = 500, RECORDED = 100 };
    static MPI_Request requests[PENDING];
    static int sums[PENDING];
    for (int i = 0; i < PENDING; i++) {
        sums[i] = i;
        MPI_Iallreduce(MPI_IN_PLACE, &sums[i], 1, MPI_INT, MPI_SUM, WORLD, &requests[i]);
    }
    MPI_Waitall(PENDING, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < PENDING; i++)
        CHECK(sums[i] == i * size);
#if HAS_PERSISTENT
    for (int i = 0; i < RECORDED; i++)
        MPI_Allreduce_init(MPI_IN_PLACE, &sums[i], 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL,
                           &requests[rank ? i : RECORDED - 1 - i]);
    MPI_Startall(RECORDED, requests);
    MPI_Waitall(RECORDED, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < RECORDED; i++) {
        CHECK(sums[i] == i * size * size);
        MPI_Request_free(&requests[i]);
    }
#endif
}

static atomic_int skipped_days;

/* Tutti's clock, and nobody else's, jumps ahead. */
int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    int result = (int)syscall(SYS_clock_gettime, clock_id, tp);
    Dl_info caller;
    if (skipped_days && dladdr(__builtin_return_address(0), &caller) && strstr(caller.dli_fname, "libtutti"))
        tp->tv_sec += (time_t)skipped_days * 24 * 60 * 60;
    return result;
}

/* The others come to a barrier years after rank 0. */
static void patience(void)
{
    MPI_Request request;
    int done = false;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    if (rank == 0)
        MPI_Ibarrier(WORLD, &request);
    for (; rank == 0 && skipped_days < 1000; skipped_days++) {
        char text[MPI_MAX_ERROR_STRING];
        int length;
        int code = MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        if (code != MPI_SUCCESS && MPI_Error_string(code, text, &length) == MPI_SUCCESS)
            fprintf(stderr, "failed: %s\n", text);
        CHECK(!done);
    }
    PMPI_Barrier(WORLD);
    if (rank != 0)
        MPI_Ibarrier(WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    static const scene scenes[] = {{"gaps", gaps},        {"idle", idle},       {"attributes", attributes},
                                   {"session", session},  {"passive", passive}, {"crowd", crowd},
                                   {"patience", patience}};
    (void)argc;
    begin(MPI_THREAD_SINGLE);
    CHECK(size == 3);
    return play(argv + 1, scenes, COUNT_OF(scenes));
}
