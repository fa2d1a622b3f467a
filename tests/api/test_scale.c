/* Large counts, many ranks and many communicators, and the memory and descriptors that they take. */
#include "support/oracle.h"
#include "support/process.h"
#include "support/suite.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

/* ---- Past 2^31 elements and 2^32 bytes ---- */

#define TILE_BYTES (2 * MIB)
#define LARGE_BYTES (6144 * MIB)

/* A large buffer that costs little memory: its tiles are all the same pages, but for those on either side of each
 * multiple of 2^31 bytes, where an offset would overflow. */
static bool is_own_tile(size_t offset)
{
    return (offset + TILE_BYTES) % (2048 * MIB) < 3 * TILE_BYTES;
}

static unsigned char value_at(size_t offset)
{
    return is_own_tile(offset) ? (unsigned char)(2 + offset / TILE_BYTES % 61) : 1;
}

/* The first `used_bytes` are mapped ahead, which is quicker than by faults. */
static char *large_create(bool filled, size_t used_bytes)
{
    int fd = memfd_create("tile", MFD_CLOEXEC);
    CHECK_EQUAL(ftruncate(fd, TILE_BYTES), 0);
    char *base = mmap(NULL, LARGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    for (size_t at = 0; at < LARGE_BYTES; at += TILE_BYTES) {
        int flags = (is_own_tile(at) ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED) | (at < used_bytes ? MAP_POPULATE : 0);
        CHECK(mmap(base + at, TILE_BYTES, PROT_READ | PROT_WRITE, MAP_FIXED | flags, fd, 0) == base + at);
        if (filled && (at == 0 || is_own_tile(at) || is_own_tile(at - TILE_BYTES)))
            memset(base + at, value_at(at), TILE_BYTES);
    }
    close(fd);
    return base;
}

/* The `bytes` at `dst` are `factor` times those from `offset` of a filled buffer. */
static void check_large(const char *dst, size_t bytes, size_t offset, int factor)
{
    for (size_t tile = 0; tile < bytes; tile += TILE_BYTES) {
        size_t last = (tile + TILE_BYTES < bytes ? tile + TILE_BYTES : bytes) - 1;
        if (dst[tile] != (char)(factor * value_at(offset + tile)) || dst[last] != dst[tile])
            FAIL("the tile at byte %zu is wrong", tile);
    }
}

static void counts_pass_32_bits(member *me)
{
    size_t count = 4096 * MIB + TILE_BYTES + 5;
    char *src = large_create(true, count);
    char *dst = large_create(false, count);
    doing("allreduce");
    CHECK_OK(tutti_allreduce(me->comm, src, dst, count, TUTTI_U8, TUTTI_SUM, NULL));
    CHECK_EQUAL(dst[count], 0);
    check_large(dst, count, 0, 2);

    doing("send");
    tutti_envelope envelope;
    if (me->rank == 0) {
        CHECK_OK(tutti_send(me->comm, src, count, TUTTI_U8, 1, 0, NULL));
    } else {
        CHECK_OK(tutti_recv(me->comm, dst, LARGE_BYTES, TUTTI_U8, 0, 0, &envelope, NULL));
        CHECK_EQUAL(envelope.count, count);
        check_large(dst, count, 0, 1);
    }
}

static void totals_pass_32_bits(member *me)
{
    size_t block_bytes = 2048 * MIB;
    char *src = large_create(true, block_bytes);
    char *dst = large_create(false, me->rank == 0 ? LARGE_BYTES : 0);
    CHECK_OK(tutti_gather(me->comm, src, dst, block_bytes / 8, TUTTI_U64, 0, NULL));
    for (int peer = 0; me->rank == 0 && peer < me->size; peer++)
        check_large(dst + (size_t)peer * block_bytes, block_bytes, 0, 1);
}

static void offsets_pass_32_bits(member *me)
{
    char *src = large_create(true, 0);
    char *dst = large_create(false, 0);
    const size_t counts[] = {TILE_BYTES, TILE_BYTES};
    const size_t offsets[] = {4096 * MIB, 2048 * MIB};
    CHECK_OK(tutti_alltoallv(me->comm, src, counts, offsets, dst, counts, offsets, TUTTI_U8, NULL));
    for (int peer = 0; peer < 2; peer++)
        check_large(dst + offsets[peer], TILE_BYTES, offsets[me->rank], 1);
}

/* ---- Many ranks ---- */

static void many_ranks(member *me)
{
    bool truth = true;
    CHECK_OK(tutti_allreduce(me->comm, &truth, &truth, 1, TUTTI_BOOL, TUTTI_SUM, NULL));
    CHECK_EQUAL(*(unsigned char *)&truth, 1);
    static const collective kinds[] = {ALLREDUCE, BROADCAST, REDUCE_SCATTER, SCAN, GATHERV};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        CHECK_OK(trial_run(&(trial){kinds[i], algebra_of(TUTTI_F32, TUTTI_SUM), 2, me->size - 2, i}, me->comm));
    tutti_comm *row;
    CHECK_OK(tutti_comm_split(me->comm, me->rank / 16, 0, &row));
    CHECK_EQUAL(sum_of(row, 1), 16);
    CHECK_OK(tutti_comm_destroy(row));
}

static void shared_memory_is_bounded(member *me)
{
    for (collective kind = 0; kind < COLLECTIVE_COUNT; kind++) {
        size_t blocks = shapes[kind].src_blocks || shapes[kind].dst_blocks ? (size_t)me->size : 1;
        arguments a = collective_plain(kind, me->size, 6 * MIB / sizeof(int) / blocks);
        a.root = (int)kind % me->size;
        CHECK_OK(collective_call(me->comm, &a, NULL));
        collective_free(&a);
    }
    size_t bytes = MIB / 2;
    char *data = zeroed((size_t)(me->size + 1) * bytes);
    CHECK_OK(tutti_group_start());
    for (int peer = 0; peer < me->size; peer++) {
        CHECK_OK(tutti_send(me->comm, data, bytes, TUTTI_U8, peer, 0, NULL));
        CHECK_OK(tutti_recv(me->comm, data + (size_t)(peer + 1) * bytes, bytes, TUTTI_U8, peer, 0, NULL, NULL));
    }
    CHECK_OK(tutti_group_end(NULL));
    free(data);
    world_meet(me);
    CHECK_BETWEEN(process_shared_bytes(), 1, 4 * MIB * (size_t)me->size);
    world_meet(me);
}

/* ---- Many communicators ---- */

static void communicators_are_cheap_and_returned(member *me)
{
    enum { LIVE = 200, MADE = 10000 };
    CHECK_EQUAL(setrlimit(RLIMIT_NOFILE, &(struct rlimit){1024, 1024}), 0);
    tutti_comm *live[LIVE];
    size_t resident_bytes = 0;
    size_t shared_bytes = 0;
    int descriptors = 0;
    int mappings = 0;
    for (int i = 0; i < MADE; i++) {
        doing("communicator %d", i);
        if (i >= LIVE)
            CHECK_OK(tutti_comm_destroy(live[i % LIVE]));
        live[i % LIVE] = copy_of(me->comm);
        CHECK_EQUAL(sum_of(live[i % LIVE], i), i * me->size);
        if (i == 2 * LIVE) {
            resident_bytes = process_resident_bytes();
            shared_bytes = process_shared_bytes();
            descriptors = process_descriptors("");
            mappings = process_mappings("");
        }
    }
    CHECK_BETWEEN(process_descriptors(""), 1, descriptors + 4);
    CHECK_BETWEEN(process_mappings(""), 1, mappings + 50);
    CHECK_BETWEEN(process_shared_bytes(), 0, shared_bytes + 2 * MIB);
    CHECK_BETWEEN(process_resident_bytes(), 0, resident_bytes + 4 * MIB);
    for (int i = 0; i < LIVE; i++)
        CHECK_OK(tutti_comm_destroy(live[i]));
    CHECK_OK(tutti_comm_destroy(me->comm));
    me->comm = NULL;
    process_check_released(false);
}

static void local_worlds_are_returned(member *me)
{
    CHECK_EQUAL(setrlimit(RLIMIT_NOFILE, &(struct rlimit){1024, 1024}), 0);
    for (int i = 0; i < 2000; i++) {
        tutti_comm *comms[2];
        CHECK_OK(tutti_comm_local(2, NULL, comms));
        CHECK_OK(tutti_comm_destroy(comms[i % 2]));
        CHECK_OK(tutti_comm_destroy(comms[1 - i % 2]));
    }
    CHECK(!me->comm && process_threads() <= 3);
    process_check_released(false);
}

static const world worlds[] = {
    WORLD(counts_pass_32_bits, 2, PROCESSES | TCP),
    WORLD(totals_pass_32_bits, 3, THREADS),
    WORLD(offsets_pass_32_bits, 2, PROCESSES | TCP),
    WORLD(many_ranks, 256, THREADS | PROCESSES),
    WORLD(many_ranks, 64, TCP),
    WORLD(shared_memory_is_bounded, 2, PROCESSES),
    WORLD(shared_memory_is_bounded, 16, PROCESSES),
    WORLD(communicators_are_cheap_and_returned, 3, PROCESSES | TCP),
    WORLD(local_worlds_are_returned, 1, THREADS, .unjoined = true),
};

SUITE_MAIN(worlds)
