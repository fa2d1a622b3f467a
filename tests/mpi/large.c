/* Past 2^31 elements and 2^32 bytes, on two ranks: with large counts where the MPI has them, else with large types. */
#include "check.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#define TILE ((size_t)2 << 20)
#define HALF ((size_t)1 << 31)
#define ROOM (2 * HALF + 2 * TILE)

/* Zeros that cost little memory: all tiles are the same pages, but for those that begin at a multiple of 2^31. */
static char *large_create(void)
{
    int fd = memfd_create("tile", MFD_CLOEXEC);
    CHECK(ftruncate(fd, TILE) == 0);
    char *base = mmap(NULL, ROOM, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    for (size_t at = 0; at < ROOM; at += TILE) {
        int flags = MAP_FIXED | MAP_SHARED | (at < HALF ? MAP_POPULATE : 0);
        CHECK(at % HALF == 0 || mmap(base + at, TILE, PROT_READ | PROT_WRITE, flags, fd, 0) == base + at);
    }
    close(fd);
    return base;
}

/* The layer's packed copy gets such memory too, since fresh pages would take most of the test's time. */
static void *packed_copy;
void *real_malloc(size_t bytes) __asm__("__libc_malloc");
void real_free(void *memory) __asm__("__libc_free");

void *malloc(size_t size) /* NOLINT(clang-diagnostic-shadow): the name that stdlib.h gives it */
{
    return size > HALF && size < HALF + TILE ? (packed_copy = large_create()) : real_malloc(size);
}

void free(void *ptr)
{
    if (ptr != packed_copy)
        real_free(ptr);
}

static void mark(char *buffer, char value)
{
    for (size_t at = 0; at < ROOM; at += HALF)
        memset(buffer + at, value, 16);
}

/* An int count and an int place, each of which is more than 2^31 in bytes. */
static void large_bytes(char *buffer)
{
    int counts[] = {1, (int)(HALF / 8) + 1};
    int places[] = {(int)(2 * HALF / 8), 0};
    mark(buffer, (char)(rank + 1));
    MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, buffer, counts, places, MPI_INT64_T, MPI_COMM_WORLD);
    CHECK(buffer[0] == 2 && buffer[HALF + 7] == 2 && buffer[HALF + 8] == rank + 1);
    CHECK(buffer[2 * HALF + 7] == 1 && buffer[2 * HALF + 8] == rank + 1);
}

/* One element of 2^31 + 4 bytes, with a gap before the last four. */
static void large_element(char *buffer)
{
    int counts[] = {(int)(HALF / 4), 1};
    MPI_Aint places[] = {0, (MPI_Aint)HALF + 8};
    MPI_Datatype type;
    MPI_Type_create_hindexed(2, counts, places, MPI_INT, &type);
    MPI_Type_commit(&type);
    mark(buffer, (char)(rank + 3));
    MPI_Bcast(buffer, 1, type, 1, MPI_COMM_WORLD);
    MPI_Type_free(&type);
    CHECK(buffer[0] == 4 && buffer[HALF + 7] == rank + 3 && buffer[HALF + 11] == 4 && buffer[HALF + 12] == rank + 3);
}

#if MPI_VERSION >= 4
static void large_counts(char *buffer)
{
    MPI_Request request;
    mark(buffer, (char)(rank + 1));
    MPI_Iallreduce_c(MPI_IN_PLACE, buffer, (MPI_Count)HALF + 5, MPI_UINT8_T, MPI_SUM, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(buffer[0] == 3 && buffer[HALF + 4] == 3 && buffer[HALF + 5] == rank + 1);

    MPI_Count counts[] = {2, (MPI_Count)HALF + 3};
    MPI_Aint places[] = {2 * (MPI_Aint)HALF, 0};
    char own[] = {0, 0, 0};
    mark(buffer, (char)(rank + 5));
    MPI_Scatterv_c(buffer, counts, places, MPI_CHAR, rank ? buffer : own, counts[rank], MPI_CHAR, 0, MPI_COMM_WORLD);
    CHECK(rank == 1 || (own[1] == 5 && own[2] == 0));
    CHECK(buffer[0] == 5 && buffer[HALF + 2] == 5 && buffer[HALF + 3] == rank + 5);
}
#endif

int main(void)
{
    begin(MPI_THREAD_SINGLE);
    CHECK(size == 2);
    char *buffer = large_create();
    large_bytes(buffer);
    large_element(buffer);
#if MPI_VERSION >= 4
    large_counts(buffer);
#endif
    return MPI_Finalize();
}
