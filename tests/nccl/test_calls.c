/* Groups, messages, operators and registration, and calls that are refused. */
#include "client.h"

#include "support/calls.h"
#include "support/process.h"

#include <stdlib.h>
#include <string.h>

/* Unless scaled down, longer than a send may run ahead of its receive. */
#define LONG_BYTES (SCALED(9) * MIB)

static void broadcasts_from_every_root(member *me)
{
    ncclComm_t comm = join_world(me);
    char *blocks[me->size];
    MUST(ncclGroupStart());
    for (int root = 0; root < me->size; root++) {
        size_t bytes = (size_t)root * 70001;
        blocks[root] = root == me->rank ? pattern_create(bytes, (uint64_t)root) : zeroed(bytes);
        MUST(ncclGroupStart());
        MUST(ncclBroadcast(blocks[root], blocks[root], bytes, ncclUint8, root, comm, NULL));
        MUST(ncclGroupEnd());
    }
    MUST(ncclGroupEnd());
    for (int root = 0; root < me->size; root++) {
        pattern_check(blocks[root], (size_t)root * 70001, (uint64_t)root);
        free(blocks[root]);
    }
    MUST(ncclCommDestroy(comm));
}

/* An alltoallv as NCCL's users write it, with a message to self. Rank 1 is idle. */
static void everybody_sends_to_everybody(member *me)
{
    ncclComm_t comm = join_world(me);
    char *out = pattern_create(LONG_BYTES, (uint64_t)me->rank);
    char *in[me->size];
    size_t bytes[me->size];
    MUST(ncclGroupStart());
    for (int peer = 0; peer < me->size; peer++) {
        bytes[peer] = me->rank == 1 || peer == 1 ? 0 : LONG_BYTES >> (me->rank * peer);
        in[peer] = zeroed(bytes[peer]);
        if (bytes[peer]) {
            MUST(ncclSend(out, bytes[peer], ncclChar, peer, comm, NULL));
            MUST(ncclRecv(in[peer], bytes[peer], ncclChar, peer, comm, NULL));
        }
    }
    MUST(ncclGroupEnd());
    for (int peer = 0; peer < me->size; peer++) {
        pattern_check(in[peer], bytes[peer], (uint64_t)peer);
        free(in[peer]);
    }
    free(out);
    probe(comm, me->rank, me->size);
    MUST(ncclCommDestroy(comm));
}

static void messages_keep_their_order(member *me)
{
    ncclComm_t comm = join_world(me);
    int values[40];
    for (int i = 0; i < 40; i++) {
        values[i] = me->rank == 0 ? i : -1;
        if (i == 20)
            MUST(ncclGroupStart());
        MUST(me->rank == 0 ? ncclSend(&values[i], 1, ncclInt, 1, comm, NULL)
                           : ncclRecv(&values[i], 1, ncclInt, 0, comm, NULL));
    }
    MUST(ncclGroupEnd());
    for (int i = 0; i < 40; i++)
        CHECK_EQUAL(values[i], i);
    MUST(ncclCommDestroy(comm));
}

static void messages_that_disagree(member *me)
{
    ncclComm_t comm = join_world(me);
    int values[8] = {0};
    for (int i = 0; me->rank == 0 && i < 4; i++)
        MUST(ncclSend(values, 4, ncclInt, 1, comm, NULL));
    if (me->rank == 1) {
        values[3] = 7;
        CHECK_RESULT(ncclRecv(values, 3, ncclInt, 0, comm, NULL), ncclInvalidUsage, "rank 0 sent 4 x i32", "3 x i32");
        CHECK_EQUAL(values[3], 7);
        CHECK_RESULT(ncclRecv(values, 4, ncclFloat, 0, comm, NULL), ncclInvalidUsage, "4 x i32", "4 x f32");
        CHECK_RESULT(ncclRecv(values, 5, ncclInt, 0, comm, NULL), ncclInvalidUsage, "rank 0 sent 4", "expected 5");
        MUST(ncclGroupStart());
        MUST(ncclRecv(values, 8, ncclInt, 0, comm, NULL));
        CHECK_RESULT(ncclGroupEnd(), ncclInvalidUsage, "rank 0 sent 4", "expected 8");
    }
    probe(comm, me->rank, me->size);
    MUST(ncclCommDestroy(comm));
}

static void scalars_are_read_when_promised(member *me)
{
    ncclComm_t comm = join_world(me);
    ncclComm_t other;
    MUST(ncclCommSplit(comm, 0, 0, &other, NULL));
    float scalar = 2;
    ncclRedOp_t early;
    ncclRedOp_t late;
    MUST(ncclRedOpCreatePreMulSum(&early, &scalar, ncclFloat, ncclScalarHostImmediate, comm));
    MUST(ncclRedOpCreatePreMulSum(&late, &scalar, ncclFloat, ncclScalarDevice, comm));
    float one = 1;
    float sum;
    for (int turn = 1; turn <= 2; turn++) {
        scalar = (float)(turn * (me->rank + 1));
        MUST(ncclAllReduce(&one, &sum, 1, ncclFloat, early, comm, NULL));
        CHECK_EQUAL(sum, 6);
        MUST(ncclAllReduce(&one, &sum, 1, ncclFloat, late, comm, NULL));
        CHECK_EQUAL(sum, 6 * turn);
    }
    CHECK_RESULT(ncclAllReduce(&one, &sum, 1, ncclInt, early, comm, NULL), ncclInvalidArgument, "f32", "i32");
    CHECK_RESULT(ncclAllReduce(&one, &sum, 1, ncclFloat, early, other, NULL), ncclInvalidArgument, "not an operator");
    MUST(ncclRedOpDestroy(early, comm));
    CHECK_RESULT(ncclRedOpDestroy(early, comm), ncclInvalidArgument, "not an operator");
    CHECK_RESULT(ncclRedOpDestroy(ncclAvg, comm), ncclInvalidArgument, "built in");
    CHECK_RESULT(ncclRedOpCreatePreMulSum(&early, &scalar, ncclNumTypes, ncclScalarDevice, comm), ncclInvalidArgument);
    CHECK_RESULT(ncclRedOpCreatePreMulSum(&early, &scalar, ncclFloat, 2, comm), ncclInvalidArgument, "residence");
    probe(comm, me->rank, me->size);
    MUST(ncclCommDestroy(other));
    MUST(ncclCommDestroy(comm));
}

static void registered_memory(member *me)
{
    ncclComm_t comm = join_world(me);
    int *memory;
    void *handle;
    void *found;
    ncclWindow_t window;
    MUST(ncclMemAlloc((void **)&memory, MIB));
    MUST(ncclCommRegister(comm, memory, MIB, &handle));
    MUST(ncclCommWindowRegister(comm, memory, MIB, &window, NCCL_WIN_COLL_SYMMETRIC));
    CHECK(handle && window);
    MUST(ncclWinGetUserPtr(comm, window, &found));
    CHECK(found == memory);
    int value = 21; /* the memory is a GPU's where there is one */
    CHECK_OK(tutti_memory_copy(&value, memory, sizeof value, NULL));
    MUST(try_sum(comm, memory));
    CHECK_OK(tutti_memory_copy(memory, &value, sizeof value, NULL));
    CHECK_EQUAL(value, 42);
    CHECK_RESULT(ncclCommDeregister(comm, window), ncclInvalidArgument, "not a registration");
    MUST(ncclCommDeregister(comm, handle));
    MUST(ncclCommDeregister(comm, NULL));
    CHECK_RESULT(ncclCommDeregister(comm, handle), ncclInvalidArgument, "not a registration");
    MUST(ncclCommWindowDeregister(comm, window));
    CHECK_RESULT(ncclWinGetUserPtr(comm, window, &found), ncclInvalidArgument, "not a window");
    CHECK_RESULT(ncclCommRegister(comm, NULL, 1, &handle), ncclInvalidArgument, "null");
    MUST(ncclCommRegister(comm, memory, MIB, &handle));
    MUST(ncclCommDestroy(comm));
    MUST(ncclMemFree(memory));
    MUST(ncclMemFree(NULL));
    CHECK_RESULT(ncclMemAlloc(&found, SIZE_MAX / 2), ncclSystemError);
}

static void bad_arguments_cost_nothing(member *me)
{
    ncclComm_t comm = join_world(me);
    int x[4] = {0};
    /* The first two are a type and an operator of Tutti's own, and -1 is its rank for any sender. */
    CHECK_RESULT(ncclAllReduce(x, x, 1, ncclNumTypes, ncclSum, comm, NULL), ncclInvalidArgument, "12 is not a type");
    CHECK_RESULT(ncclAllReduce(x, x, 1, ncclInt, 7, comm, NULL), ncclInvalidArgument, "7 is not an operator");
    CHECK_RESULT(ncclRecv(x, 1, ncclInt, -1, comm, NULL), ncclInvalidArgument, "peer -1");
    CHECK_RESULT(ncclSend(x, 1, ncclInt, 2, comm, NULL), ncclInvalidArgument, "peer 2");
    CHECK_RESULT(ncclBcast(x, 1, ncclInt, 2, comm, NULL), ncclInvalidArgument, "root 2");
    CHECK_RESULT(ncclAllGather(NULL, x, 1, ncclInt, comm, NULL), ncclInvalidArgument, "null");
    CHECK_RESULT(ncclAllGather(x, x, SIZE_MAX / 2, ncclInt, comm, NULL), ncclInvalidArgument, "overflows");
    CHECK_RESULT(ncclAllGather(x, x, 1, ncclInt, NULL, NULL), ncclInvalidArgument, "ncclAllGather", "null");
    CHECK_RESULT(ncclCommCount(comm, NULL), ncclInvalidArgument, "null");
    CHECK_RESULT(ncclGroupEnd(), ncclInvalidUsage, "no open group");

    ncclCollConfig_t config = {0};
    CHECK_RESULT(ncclAlltoAllConfig(x, x, 1, ncclInt, comm, NULL, &config), ncclInvalidArgument, "INITIALIZER");
    config = (ncclCollConfig_t)NCCL_COLLCONFIG_INITIALIZER;
    config.algSelection = "ring";
    CHECK_RESULT(ncclAlltoAllConfig(x, x, 1, ncclInt, comm, NULL, &config), ncclInvalidUsage, "\"ring\"");
    config.forceAlgSelection = 0;
    config.launchCompletionEvent = (cudaEvent_t)x;
    CHECK_RESULT(ncclAlltoAllConfig(x, x, 1, ncclInt, comm, NULL, &config), ncclInvalidUsage, "launchCompletionEvent");
    config.size = offsetof(ncclCollConfig_t, launchCompletionEvent); /* as from an older header */
    MUST(ncclAlltoAllConfig(x, x, 1, ncclInt, comm, NULL, &config));

    int value = 1;
    MUST(ncclGroupStart());
    CHECK_RESULT(ncclBcast(x, 1, ncclInt, 0, NULL, NULL), ncclInvalidArgument);
    CHECK_RESULT(ncclBcast(x, 1, 99, 0, comm, NULL), ncclInvalidArgument, "99");
    MUST(try_sum(comm, &value));
    CHECK_RESULT(ncclGroupEnd(), ncclInvalidArgument, "the communicator is null");
    CHECK_EQUAL(value, 2);
    MUST(async_error(comm));
    probe(comm, me->rank, me->size);
    MUST(ncclCommDestroy(comm));
    CHECK_RESULT(try_sum(comm, &value), ncclInvalidArgument, "destroyed");
    CHECK_RESULT(ncclCommDestroy(comm), ncclInvalidArgument, "destroyed");
}

static void what_is_not_served_says_so(member *me)
{
    ncclComm_t comm = join_world(me);
    uint64_t number;
    ncclParamHandle_t parameter;
    CHECK_RESULT(ncclSignal(0, 0, 0, 0, comm, NULL), ncclInvalidUsage, "ncclSignal", "one-sided");
    CHECK_RESULT(ncclCommSuspend(comm, NCCL_SUSPEND_MEM), ncclInvalidUsage, "ncclCommSuspend");
    CHECK_RESULT(ncclCommMemStats(comm, ncclStatGpuMemTotal, &number), ncclInvalidUsage, "ncclCommMemStats");
    CHECK_RESULT(ncclParamBind(&parameter, "NCCL_ALGO"), ncclInvalidArgument, "tutti info");
    const char **keys;
    int count = -1;
    MUST(ncclParamGetAllParameterKeys(&keys, &count));
    CHECK_EQUAL(count, 0);

    ncclEncryptionConfig_t encryption = NCCL_ENCRYPTION_CONFIG_INITIALIZER;
    MUST(ncclSetEncryption(&encryption));
    encryption.mode = NCCL_ENCRYPTION_MODE_PSK;
    CHECK_RESULT(ncclSetEncryption(&encryption), ncclInvalidUsage, "does not encrypt");

    ncclSimInfo_t info = NCCL_SIM_INFO_INITIALIZER;
    int value = 1;
    MUST(ncclGroupStart());
    MUST(try_sum(comm, &value));
    CHECK_RESULT(ncclGroupSimulateEnd(&info), ncclInvalidUsage, "does not estimate");
    probe(comm, me->rank, me->size);
    CHECK_EQUAL(value, 1);
    MUST(ncclCommDestroy(comm));
}

static void failures_are_printed_on_request(member *me)
{
    (void)me;
    static const char *const levels[] = {"", "VERSION", "warn", "INFO"};
    for (size_t i = 0; i < COUNT_OF(levels); i++) {
        setenv("NCCL_DEBUG", levels[i], 1);
        process_capture_start();
        ncclResult_t result = ncclCommRevoke(NULL, (int)i + 1);
        char *printed = process_capture_end();
        CHECK_RESULT(result, ncclInvalidArgument, "flags");
        CHECK_EQUAL(strstr(printed, ncclGetLastError(NULL)) != NULL, i >= 2);
        free(printed);
    }
    for (ncclResult_t result = ncclSuccess; result < ncclNumResults; result++)
        CHECK(strcmp(ncclGetErrorString(result), ncclGetErrorString(result + 1)) != 0);
}

static const world worlds[] = {
    NCCL_WORLD(broadcasts_from_every_root, 5, MIXED | HALVES),
    NCCL_WORLD(everybody_sends_to_everybody, 4, THREADS | PROCESSES | HALVES),
    NCCL_WORLD(messages_keep_their_order, 2, PROCESSES | TCP),
    NCCL_WORLD(messages_that_disagree, 2, PROCESSES),
    NCCL_WORLD(scalars_are_read_when_promised, 3, THREADS),
    NCCL_WORLD(registered_memory, 2, PROCESSES),
    NCCL_WORLD(bad_arguments_cost_nothing, 2, THREADS | TCP),
    NCCL_WORLD(what_is_not_served_says_so, 2, THREADS),
    NCCL_WORLD(failures_are_printed_on_request, 1, THREADS),
};
SUITE_MAIN(worlds)
