/* How calls are ordered on streams, and how they fail. A real driver may wait for the device when it first allocates
 * or loads a kernel, so each test makes its calls once before it holds a stream up. */
#include "gpu.h"

#include <signal.h>
#include <stdlib.h>

enum { COUNT = 3000, BYTES = COUNT * sizeof(int) };
enum { NOTE_FAILED };

static tutti_status sum(const member *me, const int *src, int *dst, tutti_request *request)
{
    return tutti_allreduce(me->comm, src, dst, COUNT, TUTTI_I32, TUTTI_SUM, request);
}

static void check_pending(tutti_request *request)
{
    CHECK_STATUS(tutti_request_wait_for(request, 20), TUTTI_PENDING);
}

/* One rank's stream is held up while all make the call, with their inputs written before it and spoiled after it. */
static void a_kernel_is_ordered_on_every_stream(member *me)
{
    gpu_open(me, true);
    tutti_request *request = gpu_request(TUTTI_BLOCKING);
    int *spoiled = gpu_ints(PLAIN, COUNT, -1000);
    int *input = gpu_ints(PLAIN, COUNT, me->rank + 1);
    int *src = gpu_ints(PLAIN, COUNT, -1000);
    int *dst = gpu_ints(PLAIN, COUNT, 0);
    int *kept = gpu_ints(PLAIN, COUNT, 0);
    CHECK_OK(sum(me, src, dst, request));
    for (int late = 0; gpu_are_peers(me->size) && late < me->size; late++) {
        atomic_bool gate;
        gpu_drain();
        world_meet(me);
        if (me->rank == late)
            gate_close(&gate);
        gpu_copy(input, BYTES, src);
        CHECK_OK(sum(me, src, dst, request));
        gpu_copy(spoiled, BYTES, src);
        gpu_copy(dst, BYTES, kept);
        gpu_copy(spoiled, BYTES, dst);
        world_meet(me);
        sleep_ms(5);
        gate_open(&gate);
        gpu_check_ints(kept, COUNT, me->size * (me->size + 1) / 2);
        gpu_check_ints(dst, COUNT, -1000);
    }
    CHECK_OK(tutti_request_destroy(request));
}

/* Rank 0 has host buffers. The other's are of the kind given, and are written by its stream. */
static void staging_waits_for_the_stream(member *me)
{
    gpu_open(me, true);
    storage kind = me->rank ? *(const storage *)me->argument : PAGEABLE;
    tutti_request *request = gpu_request(TUTTI_PERSISTENT);
    int *input = gpu_ints(PLAIN, COUNT, 20);
    int *values = gpu_ints(kind, COUNT, 1);
    CHECK_OK(sum(me, values, values, request));
    CHECK_OK(tutti_request_start(request));
    CHECK_OK(tutti_request_wait(request));
    atomic_bool gate;
    gpu_drain();
    if (me->rank) {
        gate_close(&gate);
        gpu_copy(input, BYTES, values);
    }
    CHECK_OK(tutti_request_start(request));
    check_pending(request);
    world_meet(me);
    gate_open(&gate);
    CHECK_OK(request_finish(request));
    gpu_check_ints(values, COUNT, 22);
    gpu_free(kind, values);
}

/* Results go up while the last input cannot come down. */
static void staging_is_pipelined(member *me)
{
    const size_t count = 2 * MIB;
    gpu_open(me, true);
    int *values = gpu_ints(PLAIN, count, me->rank + 1);
    tutti_request *request = gpu_request(TUTTI_NONBLOCKING);
    if (!ON_HARDWARE)
        stand_in_allow_downloads((int64_t)(count * sizeof(int) * 3 / 4));
    bool sends = me->argument && me->rank == 0;
    CHECK_OK(!me->argument ? tutti_allreduce(me->comm, values, values, count, TUTTI_I32, TUTTI_SUM, request)
             : sends       ? tutti_send(me->comm, values, count, TUTTI_I32, 1, 0, request)
                           : tutti_recv(me->comm, values, count, TUTTI_I32, 0, 0, NULL, request));
    while (!ON_HARDWARE && !sends && stand_in_count(COUNTED_UPLOADED_BYTES) < (int64_t)MIB)
        check_pending(request);
    world_meet(me);
    if (!ON_HARDWARE)
        stand_in_allow_downloads(INT64_MAX);
    CHECK_OK(request_finish(request));
    gpu_check_ints(values, count, me->argument ? 1 : 3);
}

/* A call that has a request of its own keeps its stream, and the others take the group's. */
static void a_group_has_several_streams(member *me)
{
    gpu_open(me, true);
    void *first_stream = call_stream;
    tutti_request *own = gpu_request(TUTTI_NONBLOCKING);
    int *first = gpu_ints(PLAIN, COUNT, 1);
    int *input = gpu_ints(PLAIN, COUNT, 10);
    int *second = gpu_ints(PLAIN, COUNT, 2);
    gpu_open(me, true);
    tutti_request *all = gpu_request(TUTTI_BLOCKING);
    atomic_bool gate;
    for (int turn = 0; turn < 2; turn++) {
        if (turn && gpu_are_peers(me->size))
            gate_close(&gate);
        gpu_copy(input, BYTES, second);
        CHECK_OK(tutti_group_start());
        CHECK_OK(sum(me, first, first, own));
        CHECK_OK(sum(me, second, second, NULL));
        CHECK_OK(tutti_group_end(all));
        CHECK_CUDA(cuStreamSynchronize(first_stream));
        gate_open(&gate);
        gpu_check_ints(second, COUNT, 20);
    }
    gpu_check_ints(first, COUNT, 4);
    CHECK_OK(tutti_request_destroy(own));
    CHECK_OK(tutti_request_destroy(all));
}

/* Rank 1 makes its second call on a stream that is free, while the input of its first is still held up. */
static void calls_on_two_streams_stay_apart(member *me)
{
    gpu_open(me, true);
    void *streams[2] = {call_stream};
    int *input = gpu_ints(PLAIN, COUNT, 10);
    int *values[] = {gpu_ints(PLAIN, COUNT, 1), gpu_ints(PLAIN, COUNT, 1)};
    gpu_open(me, true);
    streams[1] = call_stream;
    tutti_request *request = gpu_request(TUTTI_BLOCKING);
    for (int turn = 0; turn < 2; turn++) {
        atomic_bool gate;
        call_stream = streams[0];
        if (turn && me->rank && gpu_are_peers(me->size))
            gate_close(&gate);
        gpu_copy(input, BYTES, values[0]);
        for (int i = 0; i < 2; i++) {
            CHECK_OK(tutti_request_set_stream(request, TUTTI_MEMORY_CUDA, streams[i]));
            CHECK_OK(sum(me, values[i], values[i], request));
        }
        sleep_ms(10);
        gate_open(&gate);
        gpu_check_ints(values[0], COUNT, 20);
        call_stream = streams[1];
        gpu_check_ints(values[1], COUNT, 2 << turn);
    }
    CHECK_OK(tutti_request_destroy(request));
}

/* Each rank has a GPU of its own, and the one thread has none current. */
static void one_thread_drives_several_devices(member *me)
{
    int *values[4];
    for (int rank = 0; rank < me->size; rank++) {
        gpu_select(rank);
        values[rank] = gpu_ints(PLAIN, COUNT, 1 << rank);
    }
    CHECK_CUDA(cuCtxSetCurrent(NULL));
    CHECK_OK(tutti_group_start());
    for (int rank = 0; rank < me->size; rank++)
        CHECK_OK(tutti_allreduce(me->comms[rank], values[rank], values[rank], COUNT, TUTTI_I32, TUTTI_SUM, NULL));
    CHECK_OK(tutti_group_end(NULL));
    CUcontext current;
    CHECK_CUDA(cuCtxGetCurrent(&current));
    CHECK(!current);
    CHECK_EQUAL(ran_as_kernel(me->comm), gpu_are_peers(me->size));
    for (int rank = 0; rank < me->size; rank++) {
        gpu_select(rank);
        gpu_check_ints(values[rank], COUNT, 15);
    }
}

/* ---- Messages ---- */

/* The first message of each side waits for its stream, and the second is in host memory. */
static void messages_keep_their_order(member *me)
{
    gpu_open(me, true);
    int *first = gpu_ints(PLAIN, COUNT, me->rank ? -1 : 1);
    int *second = gpu_ints(PAGEABLE, COUNT, me->rank ? -1 : 2);
    tutti_request *requests[] = {gpu_request(TUTTI_NONBLOCKING), request_of(NULL, TUTTI_NONBLOCKING)};
    for (int late = -1; late < 2; late++) {
        atomic_bool gate;
        if (me->rank == late)
            gate_close(&gate);
        for (int i = 0; i < 2; i++)
            CHECK_OK(me->rank ? tutti_recv(me->comm, i ? second : first, COUNT, TUTTI_I32, 0, 7, NULL, requests[i])
                              : tutti_send(me->comm, i ? second : first, COUNT, TUTTI_I32, 1, 7, requests[i]));
        if (me->rank == late)
            check_pending(requests[1]);
        gate_open(&gate);
        CHECK_OK(tutti_request_wait(requests[0]));
        CHECK_OK(tutti_request_wait(requests[1]));
        gpu_check_ints(first, COUNT, 1);
        gpu_check_ints(second, COUNT, 2);
        world_meet(me);
    }
    CHECK_OK(tutti_request_destroy(requests[0]));
    CHECK_OK(tutti_request_destroy(requests[1]));
    free(second);
}

static void messages_of_any_length(member *me)
{
    const size_t count = MIB + 5;
    gpu_open(me, false);
    int *src = gpu_ints(PLAIN, count, me->rank + 1);
    int *dst = gpu_ints(PLAIN, count, -1);
    int before = (me->rank + me->size - 1) % me->size;
    const size_t sent[] = {0, 10, count - 1, count};
    for (size_t i = 0; i < COUNT_OF(sent); i++) {
        tutti_envelope envelope;
        CHECK_OK(tutti_group_start());
        CHECK_OK(tutti_send(me->comm, src, sent[i], TUTTI_I32, (me->rank + 1) % me->size, i, NULL));
        CHECK_OK(tutti_recv(me->comm, dst, count - 1, TUTTI_I32, TUTTI_ANY_SOURCE, i, &envelope, NULL));
        CHECK_STATUS(tutti_group_end(NULL), sent[i] < count ? TUTTI_OK : TUTTI_TRUNCATED);
        CHECK_EQUAL(envelope.count, sent[i]);
        size_t written = sent[i] < count ? sent[i] : count - 1;
        gpu_check_ints(dst, written, before + 1);
        gpu_check_ints(dst + written, count - written, -1);
    }
}

static void destroying_withdraws_a_receive(member *me)
{
    gpu_open(me, true);
    int *dst = gpu_ints(PLAIN, COUNT, -1);
    tutti_request *request = gpu_request(TUTTI_NONBLOCKING);
    CHECK_OK(tutti_recv(me->comm, dst, COUNT, TUTTI_I32, 0, 0, NULL, request));
    CHECK_OK(tutti_comm_destroy(me->comm));
    me->comm = NULL;
    CHECK_STATUS(request_finish(request), TUTTI_ABORTED, "destroyed before a message came");
    gpu_check_ints(dst, COUNT, -1);
}

/* ---- Refusals and failures ---- */

static void bad_calls_are_refused(member *me)
{
    gpu_open(me, true);
    int *values = gpu_ints(PLAIN, COUNT, 1);
    int host[COUNT] = {0};
    tutti_request *request = gpu_request(TUTTI_BLOCKING);
    CHECK_REFUSED(tutti_allreduce(me->comm, values, values, 64 * MIB, TUTTI_I32, TUTTI_SUM, request),
                  "`src` takes 268435456 bytes, but its allocation ends after");
    CHECK_OK(tutti_request_set_stream(request, TUTTI_MEMORY_CUDA, call_stream));
    CHECK_REFUSED(sum(me, values, host, request), "`dst` was declared as CUDA memory, but is ordinary host memory");
    CHECK_REFUSED(tutti_send(me->comm, host, 1, TUTTI_I32, 0, 0, request), "`src` was declared as CUDA memory");

    CUgraph graph;
    CHECK_CUDA(cuStreamBeginCapture(call_stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK_STATUS(sum(me, values, values, request), TUTTI_UNSUPPORTED, "allreduce", "graph capture");
    CHECK_STATUS(tutti_fold_on(values, 2, 0, values, 2, 1, 1, TUTTI_I32, TUTTI_SUM, TUTTI_MEMORY_CUDA, call_stream),
                 TUTTI_UNSUPPORTED, "graph capture");
    CHECK_OK(tutti_group_start());
    CHECK_OK(sum(me, values, values, NULL));
    CHECK_STATUS(tutti_group_end(request), TUTTI_UNSUPPORTED, "graph capture");

    /* A call on another stream, which pins memory and polls events, leaves the capture intact. */
    void *capturing = call_stream;
    gpu_open(me, true);
    CHECK_OK(tutti_request_set_stream(request, TUTTI_MEMORY_DETECT, call_stream));
    CHECK_OK(sum(me, values, host, request));
    CHECK_EQUAL(host[COUNT - 1], me->size);
    CHECK_CUDA(cuStreamEndCapture(capturing, &graph));
    CHECK_OK(tutti_request_destroy(request));
}

static void ranks_disagree(member *me)
{
    gpu_open(me, false);
    int *src = gpu_ints(PLAIN, COUNT, 1);
    int *dst = gpu_ints(PLAIN, COUNT, -1);
    tutti_comm *copy = copy_of(me->comm);
    CHECK_STATUS(tutti_allreduce(me->comm, src, dst, COUNT - (size_t)me->rank, TUTTI_I32, TUTTI_SUM, NULL),
                 TUTTI_MISMATCH, "3000 x i32", "2999 x i32");
    const size_t given[] = {5, 5};
    const size_t expected[] = {5, me->rank ? 5 : 4};
    tutti_status status = tutti_alltoallv(copy, src, given, NULL, dst + 100, expected, NULL, TUTTI_I32, NULL);
    if (me->rank == 0)
        CHECK_STATUS(status, TUTTI_MISMATCH, "rank 1 passed 5 x i32 for rank 0, but rank 0 expected 4");
    gpu_check_ints(dst, 100, -1);
    gpu_check_ints(dst + 110, COUNT - 110, -1);
    tutti_comm_destroy(copy);
}

static tutti_request *impatient_request(void)
{
    tutti_request_options options = {sizeof options, TUTTI_BLOCKING, 30, .stream = call_stream};
    tutti_request *request;
    CHECK_OK(tutti_request_create(NULL, &options, &request));
    return request;
}

/* The worker comes after the other has given up, and must not write to its buffer. */
static void a_rank_is_late(member *me)
{
    gpu_open(me, true);
    int *values = gpu_ints(PLAIN, COUNT, 1);
    tutti_request *request = impatient_request();
    if (me->rank == 0)
        note_await(NOTE_FAILED);
    CHECK_STATUS(sum(me, values, values, request), TUTTI_TIMEOUT, "for rank 0");
    note_write(NOTE_FAILED, 1);
    gpu_drain();
    world_meet(me);
    gpu_check_ints(values, COUNT, 1);
    CHECK_OK(tutti_request_destroy(request));
}

static void a_stream_is_late(member *me)
{
    gpu_open(me, true);
    int *values = gpu_ints(PLAIN, COUNT, 1);
    tutti_request *requests[] = {gpu_request(TUTTI_BLOCKING), impatient_request()};
    CHECK_OK(sum(me, values, values, requests[0]));
    atomic_bool gate;
    gpu_drain();
    world_meet(me);
    if (me->rank)
        gate_close(&gate);
    CHECK_STATUS(sum(me, values, values, requests[me->rank]), TUTTI_TIMEOUT,
                 "rank 1 waited 0.03 s for earlier work on its stream");
    gate_open(&gate);
    gpu_check_ints(values, COUNT, 2);
    CHECK_OK(tutti_request_destroy(requests[0]));
    CHECK_OK(tutti_request_destroy(requests[1]));
}

static void the_worker_dies(member *me)
{
    gpu_open(me, false);
    int *values = gpu_ints(PLAIN, COUNT, 1);
    CHECK_OK(sum(me, values, values, NULL));
    gpu_drain();
    world_meet(me);
    if (me->rank == 0)
        world_signal(0, SIGKILL);
    CHECK_STATUS(sum(me, values, values, NULL), TUTTI_RANK_FAILED, "rank 0", "died");
    tutti_comm *survivors;
    CHECK_OK(tutti_comm_shrink(me->comm, NULL, 0, &survivors));
    CHECK_OK(tutti_allreduce(survivors, values, values, COUNT, TUTTI_I32, TUTTI_SUM, NULL));
    gpu_check_ints(values, COUNT, 6);
    CHECK_OK(tutti_comm_destroy(survivors));
}

/* Whenever the abort comes, a drained stream means that no kernel writes any more. */
static void aborting_frees_the_buffers(member *me)
{
    gpu_open(me, true);
    uint64_t random = random_branch(random_seed(), 1);
    int *src = gpu_ints(PLAIN, COUNT, 1);
    int *dst = gpu_ints(PLAIN, COUNT, 0);
    int *cleared = gpu_ints(PLAIN, COUNT, 0);
    tutti_request *request = gpu_request(TUTTI_NONBLOCKING);
    for (int turn = 0; turn < SCALED(60); turn++) {
        tutti_comm *copy = copy_of(me->comm);
        size_t looks = random_below(&random, 6);
        world_meet(me);
        CHECK_OK(tutti_allreduce(copy, src, dst, COUNT, TUTTI_I32, TUTTI_SUM, request));
        while (me->rank == 1 && looks-- && tutti_request_test(request) == TUTTI_PENDING)
            sleep_us(50);
        if (me->rank == 1)
            CHECK_OK(tutti_comm_abort(copy, "enough"));
        if (tutti_request_wait(request) == TUTTI_OK)
            gpu_check_ints(dst, COUNT, me->size);
        gpu_copy(cleared, BYTES, dst);
        gpu_drain();
        world_meet(me);
        gpu_check_ints(dst, COUNT, 0);
        tutti_comm_destroy(copy);
    }
    tutti_request_destroy(request);
}

static void a_launch_fails(member *me)
{
    gpu_open(me, false);
    int *values = gpu_ints(PLAIN, COUNT, 1);
    if (!ON_HARDWARE)
        CHECK_STATUS(sum(me, values, values, NULL), TUTTI_SYSTEM_ERROR, "rank 0: cuLaunchKernel failed with");
    gpu_check_ints(values, COUNT, 1);
}

#define DETECT .memory = TUTTI_MEMORY_DETECT
#define STAGED DETECT, .environment = "TUTTI_CUDA_DIRECT=off"

static const world worlds[] = {
    WORLD(a_kernel_is_ordered_on_every_stream, 3, THREADS | PROCESSES),
    WORLD(a_kernel_is_ordered_on_every_stream, 4, MIXED, .environment = "STAND_IN_DEVICES=2"),
    WORLD(staging_waits_for_the_stream, 2, PROCESSES | TCP, .argument = &(storage){PLAIN}),
    WORLD(staging_waits_for_the_stream, 2, PROCESSES, .argument = &(storage){PINNED}),
    WORLD(staging_is_pipelined, 2, PROCESSES | TCP, STAGED),
    WORLD(staging_is_pipelined, 2, PROCESSES, .argument = "a message"),
    WORLD(a_group_has_several_streams, 2, PROCESSES),
    WORLD(calls_on_two_streams_stay_apart, 2, PROCESSES),
    WORLD(one_thread_drives_several_devices, 4, ONE_THREAD, .memory = TUTTI_MEMORY_CUDA,
          .environment = "STAND_IN_DEVICES=4"),
    WORLD(messages_keep_their_order, 2, PROCESSES | TCP),
    WORLD(messages_of_any_length, 1, THREADS, DETECT),
    WORLD(messages_of_any_length, 2, PROCESSES, .memory = TUTTI_MEMORY_CUDA),
    WORLD(destroying_withdraws_a_receive, 1, THREADS),
    WORLD(bad_calls_are_refused, 2, PROCESSES),
    WORLD(ranks_disagree, 2, PROCESSES, DETECT),
    WORLD(a_rank_is_late, 2, PROCESSES, DETECT),
    WORLD(a_stream_is_late, 2, PROCESSES, STAGED),
    WORLD(the_worker_dies, 3, PROCESSES, DETECT),
    WORLD(aborting_frees_the_buffers, 2, THREADS | PROCESSES),
    WORLD(a_launch_fails, 2, PROCESSES, DETECT, .environment = "STAND_IN_REFUSES=cuLaunchKernel"),
};

SUITE_MAIN(worlds)
