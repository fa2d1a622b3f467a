/* Device buffers and streams, on the stand-in for the driver or on real GPUs. */
#include "matrix.h"

#include "device/gpu.h"

#include <stdlib.h>

enum { COUNT = 5000 };

static void dawdle(void *unused)
{
    (void)unused;
    sleep_ms(20);
}

/* Zeros, which the stream replaces with `value` only after the next call has been made. */
static int *late_ints(size_t count, int value)
{
    int *ints = gpu_ints(PLAIN, 2 * count, value);
    int *zeros = gpu_ints(PAGEABLE, count, 0);
    gpu_copy(zeros, count * sizeof *ints, ints);
    free(zeros);
    CHECK_CUDA(cuLaunchHostFunc(call_stream, dawdle, NULL));
    gpu_copy(ints + count, count * sizeof *ints, ints);
    return ints;
}

static void check_and_free(int *ints, size_t count, int value)
{
    gpu_check_ints(ints, count, value);
    gpu_free(PLAIN, ints);
}

/* Rank 0 uses the default stream. */
static void matches_the_oracle(member *me)
{
    gpu_open(me, me->rank > 0);
    void *memory;
    MUST(ncclMemAlloc(&memory, 1));
    CHECK_EQUAL(tutti_memory_of(memory), TUTTI_MEMORY_CUDA);
    MUST(ncclMemFree(memory));
    ncclComm_t comm = join_world(me);
    matrix_run(me, comm, call_stream);
    MUST(ncclCommDestroy(comm));
}

static void calls_follow_their_stream(member *me)
{
    gpu_open(me, true);
    ncclComm_t comm = join_world(me);
    int device;
    MUST(ncclCommCuDevice(comm, &device));
    CHECK_EQUAL(device, me->rank % gpu_count());
    int *ints = late_ints(COUNT, me->rank + 1);
    MUST(polled(comm, ncclAllReduce(ints, ints, COUNT, ncclInt, ncclSum, comm, call_stream)));
    gpu_check_ints(ints, COUNT, 6);

    int *scalar = late_ints(1, me->rank + 1);
    ncclRedOp_t op;
    MUST(ncclRedOpCreatePreMulSum(&op, scalar, ncclInt, ncclScalarDevice, comm));
    MUST(polled(comm, ncclAllReduce(ints, ints, COUNT, ncclInt, op, comm, call_stream)));
    gpu_check_ints(ints, COUNT, 36);

    int on_host = 1;
    int *mixed = me->rank == 1 ? &on_host : ints;
    MUST(polled(comm, ncclAllReduce(mixed, mixed, 1, ncclInt, ncclSum, comm, call_stream)));
    CHECK_EQUAL(on_host, me->rank == 1 ? 73 : 1);
    check_and_free(ints, 1, me->rank == 1 ? 36 : 73);
    gpu_free(PLAIN, scalar);
    MUST(ncclCommDestroy(comm));
}

/* Three ranks on one device, each with a stream of its own: a sum, and a shift around the ring. */
static void one_thread_drives_all_streams(member *me)
{
    enum { RANKS = 3 };
    struct {
        cudaStream_t stream;
        int *summed, *sent, *received;
    } ranks[RANKS];
    for (int rank = 0; rank < RANKS; rank++) {
        gpu_open(me, true);
        ranks[rank].stream = call_stream;
        ranks[rank].received = gpu_ints(PLAIN, COUNT, 0);
        ranks[rank].sent = late_ints(COUNT, 10 + rank);
        ranks[rank].summed = late_ints(COUNT, rank + 1);
    }
    ncclComm_t comms[RANKS];
    MUST(ncclCommInitAll(comms, RANKS, (int[RANKS]){0}));
    MUST(ncclGroupStart());
    for (int rank = 0; rank < RANKS; rank++) {
        cudaStream_t stream = ranks[rank].stream;
        MUST(ncclAllReduce(ranks[rank].summed, ranks[rank].summed, COUNT, ncclInt, ncclSum, comms[rank], stream));
        MUST(ncclSend(ranks[rank].sent, COUNT, ncclInt, (rank + 1) % RANKS, comms[rank], stream));
        MUST(ncclRecv(ranks[rank].received, COUNT, ncclInt, (rank + 2) % RANKS, comms[rank], stream));
    }
    MUST(ncclGroupEnd());
    for (int rank = 0; rank < RANKS; rank++) {
        call_stream = ranks[rank].stream;
        check_and_free(ranks[rank].summed, COUNT, 6);
        check_and_free(ranks[rank].received, COUNT, 10 + (rank + 2) % RANKS);
        check_and_free(ranks[rank].sent, COUNT, 10 + rank);
        MUST(ncclCommDestroy(comms[rank]));
    }
}

static void graph_capture_is_refused(member *me)
{
    gpu_open(me, true);
    ncclComm_t comm = join_world(me);
    int *ints = gpu_ints(PLAIN, 1, 1);
    gpu_drain();
    ncclRedOp_t op;
    MUST(ncclRedOpCreatePreMulSum(&op, ints, ncclInt, ncclScalarDevice, comm));
    CUgraph graph;
    CHECK_CUDA(cuStreamBeginCapture(call_stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK_RESULT(ncclAllReduce(ints, ints, 1, ncclInt, ncclSum, comm, call_stream), ncclInvalidUsage, "graph capture");
    CHECK_RESULT(ncclAllReduce(ints, ints, 1, ncclInt, op, comm, call_stream), ncclInvalidUsage, "graph capture");
    CHECK_CUDA(cuStreamEndCapture(call_stream, &graph));
    MUST(ncclAllReduce(ints, ints, 1, ncclInt, ncclSum, comm, call_stream));
    check_and_free(ints, 1, me->size);
    MUST(ncclCommDestroy(comm));
}

static const world worlds[] = {
    NCCL_WORLD(matches_the_oracle, 3, PROCESSES),
    NCCL_WORLD(calls_follow_their_stream, 3, THREADS | TCP, .environment = "STAND_IN_DEVICES=2"),
    NCCL_WORLD(calls_follow_their_stream, 3, PROCESSES, .environment = "STAND_IN_DEVICES=2", .argument = NONBLOCKING),
    NCCL_WORLD(one_thread_drives_all_streams, 1, THREADS),
    NCCL_WORLD(graph_capture_is_refused, 2, PROCESSES),
};
SUITE_MAIN(worlds)
