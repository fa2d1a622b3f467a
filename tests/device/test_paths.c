/* Which calls run as a kernel and which are staged, what the library holds meanwhile, and folding one buffer. */
#include "gpu.h"

#include <stdlib.h>
#include <string.h>

enum { COUNT = 1000 };

static void sum_and_check(const member *me, tutti_comm *comm, int *values, size_t count)
{
    CHECK_OK(tutti_allreduce(comm, values, values, count, TUTTI_I32, TUTTI_SUM, NULL));
    gpu_check_ints(values, count, me->size);
}

static void every_collective_is_a_kernel(member *me)
{
    gpu_open(me, false);
    int *src = gpu_ints(PLAIN, COUNT, 1);
    int *dst = gpu_ints(PLAIN, COUNT, 0);
    for (collective kind = BROADCAST; kind < COLLECTIVE_COUNT; kind++) {
        arguments host = collective_plain(kind, me->size, 10);
        arguments a = host;
        a.src = src;
        a.dst = dst;
        CHECK_OK(collective_call(me->comm, &a, NULL));
        CHECK_EQUAL(ran_as_kernel(me->comm), gpu_are_peers(me->size));
        collective_free(&host);
    }

    /* Rank 0 has nothing to give or take. */
    size_t counts[] = {0, me->rank ? 7 : 0, me->rank ? 7 : 0};
    tutti_request *request = gpu_request(TUTTI_BLOCKING);
    CHECK_OK(tutti_alltoallv(me->comm, me->rank ? src : NULL, counts, NULL, me->rank ? dst + 100 : NULL, counts, NULL,
                             TUTTI_I32, request));
    gpu_check_ints(dst + 100, 2 * counts[1], 1);
    tutti_stats stats;
    CHECK_OK(tutti_request_stats(request, &stats));
    CHECK_EQUAL(stats.bytes_received, counts[1] * sizeof(int));
    CHECK_EQUAL(strcmp(stats.transport, "device") == 0, gpu_are_peers(me->size));
    CHECK_OK(tutti_request_destroy(request));
}

/* The last rank's memory is of the kind given. Only threads on one device can share any. */
static void other_memory_is_staged(member *me)
{
    gpu_open(me, false);
    for (storage kind = 0; kind < STORAGE_KINDS; kind++) {
        storage mine = me->rank == me->size - 1 ? kind : PLAIN;
        int *values = gpu_ints(mine, COUNT, 1);
        CHECK_EQUAL(tutti_memory_of(values + 1), mine >= PLAIN ? TUTTI_MEMORY_CUDA : TUTTI_MEMORY_HOST);
        sum_and_check(me, me->comm, values, COUNT);
        if (!ON_HARDWARE)
            CHECK_EQUAL(ran_as_kernel(me->comm), kind == PLAIN || (kind > PLAIN && me->venue == THREADS));
        gpu_free(mine, values);
    }
}

static void what_the_driver_refuses_is_staged(member *me)
{
    gpu_open(me, false);
    for (int turn = 0; turn < 3; turn++) {
        sum_and_check(me, me->comm, gpu_ints(PLAIN, COUNT, 1), COUNT);
        CHECK(ON_HARDWARE || !ran_as_kernel(me->comm));
    }
}

/* Allocations come back at the addresses of those that the worker still has mapped. */
static void mappings_are_kept_but_never_stale(member *me)
{
    gpu_open(me, false);
    uint64_t random = random_branch(random_seed(), 0);
    for (int turn = 0; turn < 30; turn++) {
        size_t count = 1 + random_below(&random, 20 * COUNT);
        int *values = gpu_ints(PLAIN, 2 * count, 1);
        sum_and_check(me, me->comm, values, count);
        sum_and_check(me, me->comm, values + count, count);
        CHECK_EQUAL(ran_as_kernel(me->comm), gpu_are_peers(me->size));
        if (!ON_HARDWARE)
            CHECK_EQUAL(stand_in_count(COUNTED_OPENINGS), me->rank ? 0 : turn + 1);
        gpu_free(PLAIN, values);
    }
}

static void check_mappings(const member *me, int64_t count)
{
    CHECK_EQUAL(ran_as_kernel(me->comm), gpu_are_peers(me->size));
    if (!ON_HARDWARE)
        CHECK_EQUAL(stand_in_count(COUNTED_MAPPINGS), me->rank ? 0 : count);
}

/* A few at once, or more than a ticket can name; found out by calls on a known allocation, or by one on a new one. */
static void freed_memory_is_unmapped(member *me)
{
    gpu_open(me, false);
    int *kept = gpu_ints(PLAIN, 1, 0);
    CHECK_OK(tutti_broadcast(me->comm, kept, kept, 1, TUTTI_I32, 0, NULL));
    for (int count = 3; count <= 20; count += 17) {
        int *values[20];
        for (int i = 0; i < count; i++)
            sum_and_check(me, me->comm, values[i] = gpu_ints(PLAIN, COUNT, 1), COUNT);
        check_mappings(me, 1 + count);
        int *next = count == 3 ? kept : gpu_ints(PLAIN, 1, 0);
        for (int i = 0; i < count; i++)
            gpu_free(PLAIN, values[i]);
        for (int i = 0; i < (next == kept ? count : 1); i++)
            CHECK_OK(tutti_broadcast(me->comm, next, next, 1, TUTTI_I32, 0, NULL));
        check_mappings(me, 1);
    }
}

/* The two buffers of one call stay mapped whatever their size. */
static void mappings_are_bounded_in_bytes(member *me)
{
    gpu_open(me, false);
    for (int turn = 1; turn <= 6; turn++) {
        void *memory = gpu_allocate(PLAIN, CLAIMED_BYTES / 16);
        CHECK_OK(tutti_broadcast(me->comm, memory, memory, 1, TUTTI_I32, 0, NULL));
        check_mappings(me, turn < 4 ? turn : 4);
    }
    void *src = gpu_allocate(PLAIN, CLAIMED_BYTES / 2);
    void *dst = gpu_allocate(PLAIN, CLAIMED_BYTES / 2);
    for (int turn = 0; turn < 3; turn++)
        CHECK_OK(tutti_allreduce(me->comm, src, dst, 1, TUTTI_I32, TUTTI_SUM, NULL));
    check_mappings(me, 2);
    if (!ON_HARDWARE)
        CHECK_EQUAL(stand_in_count(COUNTED_OPENINGS), me->rank ? 0 : 8);
    gpu_drain();
}

/* The worker is capturing on one stream and has another held up, while the peer's memory is unmapped. */
static void unmapping_waits_for_its_kernels_alone(member *me)
{
    gpu_open(me, true);
    void *capturing = call_stream;
    gpu_open(me, true);
    void *held_up = call_stream;
    gpu_open(me, false);
    tutti_comm *alone;
    CHECK_OK(tutti_comm_split(me->comm, me->rank, 0, &alone));
    sum_and_check(&(member){.size = 1}, alone, gpu_ints(PLAIN, 1, 1), 1);
    tutti_comm *copy = copy_of(me->comm);
    int *values = gpu_ints(PLAIN, MIB, 1);
    atomic_bool gate;
    CUgraph graph;
    CHECK_OK(tutti_allreduce(copy, values, values, MIB, TUTTI_I32, TUTTI_SUM, NULL));
    call_stream = held_up;
    gate_close(&gate);
    CHECK_CUDA(cuStreamBeginCapture(capturing, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK_OK(tutti_comm_destroy(copy));
    CHECK_CUDA(cuStreamEndCapture(capturing, &graph));
    gate_open(&gate);
    gpu_drain();
    if (!ON_HARDWARE)
        CHECK_EQUAL(stand_in_count(COUNTED_MAPPINGS), 0);
    call_stream = NULL;
    gpu_check_ints(values, MIB, 2);
    CHECK_OK(tutti_comm_destroy(alone));
}

static void what_is_held_is_bounded_and_returned(member *me)
{
    gpu_open(me, false);
    for (int turn = 0; turn < 300; turn++)
        sum_and_check(me, me->comm, gpu_ints(PLAIN, 1, 1), 1);
    tutti_comm *copy = copy_of(me->comm);
    int *values = gpu_ints(me->rank ? PLAIN : PAGEABLE, MIB, 0);
    for (int turn = 0; turn < 4; turn++)
        CHECK_OK(tutti_allreduce(copy, values, values, MIB, TUTTI_I32, TUTTI_SUM, NULL));
    gpu_free(me->rank ? PLAIN : PAGEABLE, values);
    if (!ON_HARDWARE) {
        CHECK_BETWEEN(stand_in_count(COUNTED_MAPPINGS), me->rank ? 0 : 1, 256);
        CHECK_BETWEEN(stand_in_count(COUNTED_PINNED), me->rank, 2);
    }
    CHECK_OK(tutti_comm_destroy(copy));
    CHECK_OK(tutti_comm_destroy(me->comm));
    me->comm = NULL;
    for (counted what = 0; !ON_HARDWARE && what <= COUNTED_STREAMS; what++)
        CHECK_EQUAL(stand_in_count(what), 0);
}

/* ---- Folding ---- */

static buffer draw_elements(const algebra *a, size_t count, unsigned kinds, uint64_t *random)
{
    gpu_keep_buffers_in(kinds, random_next(random));
    buffer b = buffer_create(NULL, count * a->bytes, MEMORY_MALLOC, random_below(random, 2) * random_below(random, 32));
    for (size_t i = 0; i < count; i++)
        arithmetic_draw(a, random, b.model + i * a->bytes);
    buffer_commit(&b);
    return b;
}

static void fold_once(const algebra *a, unsigned kinds, bool overlaps, uint64_t *random)
{
    size_t held = 2 + random_below(random, 200);
    size_t count = held - 1 - random_below(random, held / 2);
    size_t src_offset = random_below(random, held - count + 1);
    size_t dst_offset = random_below(random, held - count + 1);
    doing("%s on %zu x %s", tutti_op_name(a->op), count, tutti_type_name(a->type));
    buffer dst = draw_elements(a, held, kinds, random);
    buffer src = overlaps ? dst : draw_elements(a, held, kinds, random);
    CHECK_OK(tutti_fold(src.model, held, src_offset, dst.model, held, dst_offset, count, a->type, a->op));
    CHECK_OK(tutti_fold_on(buffer_address(&src), held, src_offset, buffer_address(&dst), held, dst_offset, count,
                           a->type, a->op, TUTTI_MEMORY_DETECT, call_stream));
    buffer_check(&dst, "dst", a);
    if (!overlaps) {
        buffer_check(&src, "src", NULL);
        buffer_destroy(&src);
    }
    buffer_destroy(&dst);
}

static void folding_gives_the_hosts_bits(member *me)
{
    gpu_open(me, true);
    uint64_t random = random_branch(random_seed(), 2);
    for (tutti_type type = 0; type < TUTTI_OPAQUE; type++)
        for (tutti_op op = 0; op < TUTTI_OP_COUNT; op++) {
            algebra a = algebra_of(type, op);
            if (!arithmetic_defines(op, type))
                continue;
            fold_once(&a, 1 << PLAIN, false, &random);
            fold_once(&a, (1 << STORAGE_KINDS) - 1, random_below(&random, 3) == 0, &random);
        }
}

/* Strands that share a launch have more tiles than threads from 8 MiB on, and a single one from 256 MiB. */
static void long_strands(member *me)
{
    const size_t count = (ON_HARDWARE ? 70 : 3) * MIB + 3;
    gpu_open(me, false);
    size_t given[6] = {1, 1, 1, 1, 1, 1};
    size_t taken[6] = {1, 1, 1, 1, 1, 1};
    given[1] = me->rank == 0 ? count : 1;
    taken[0] = me->rank == 1 ? count : 1;
    int *src = gpu_ints(PLAIN, given[1] + 5, 7);
    int *dst = gpu_ints(PLAIN, taken[0] + 5, 0);
    CHECK_OK(tutti_alltoallv(me->comm, src, given, NULL, dst, taken, NULL, TUTTI_I32, NULL));
    gpu_check_ints(dst, taken[0] + 5, 7);
}

#define DETECT .memory = TUTTI_MEMORY_DETECT
#define REFUSING(functions) DETECT, .environment = "STAND_IN_DEVICES=2 STAND_IN_REFUSES=" functions

static const world worlds[] = {
    WORLD(every_collective_is_a_kernel, 3, THREADS | PROCESSES, DETECT),
    WORLD(other_memory_is_staged, 3, THREADS | PROCESSES, DETECT),
    WORLD(what_the_driver_refuses_is_staged, 2, THREADS | PROCESSES, REFUSING("cuCtxEnablePeerAccess")),
    WORLD(what_the_driver_refuses_is_staged, 3, PROCESSES, REFUSING("cuModuleLoadData")),
    WORLD(what_the_driver_refuses_is_staged, 4, MIXED, REFUSING("cuIpcGetMemHandle")),
    WORLD(what_the_driver_refuses_is_staged, 3, MIXED, REFUSING("cuIpcGetEventHandle")),
    WORLD(what_the_driver_refuses_is_staged, 4, PROCESSES, REFUSING("cuIpcOpenEventHandle")),
    WORLD(mappings_are_kept_but_never_stale, 2, PROCESSES, DETECT),
    WORLD(freed_memory_is_unmapped, 2, PROCESSES, DETECT),
    WORLD(mappings_are_bounded_in_bytes, 2, PROCESSES, DETECT),
    WORLD(unmapping_waits_for_its_kernels_alone, 2, PROCESSES, DETECT),
    WORLD(what_is_held_is_bounded_and_returned, 2, PROCESSES, DETECT),
    WORLD(folding_gives_the_hosts_bits, 1, THREADS),
    WORLD(long_strands, 6, THREADS, DETECT),
};

SUITE_MAIN(worlds)
