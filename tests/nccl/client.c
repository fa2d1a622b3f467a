#include "client.h"

#include <string.h>

enum { FIRST_ID_NOTE = 512, ID_WORDS = sizeof(ncclUniqueId) / sizeof(int64_t) };

void check_result(const char *file, int line, const char *text, ncclResult_t got, ncclResult_t want,
                  const char *const *phrases)
{
    const char *said = ncclGetLastError(NULL);
    if (got != want)
        check_fail(file, line, "%s gave %d, not %d; last error: %s", text, got, want, said);
    for (; *phrases; phrases++)
        if (!strstr(said, *phrases))
            check_fail(file, line, "%s does not say \"%s\": %s", text, *phrases, said);
}

ncclUniqueId share_id(member *me, int creator, int index, const ncclUniqueId *given)
{
    union {
        ncclUniqueId id;
        int64_t words[ID_WORDS];
    } shared;
    if (me->rank == creator && given)
        shared.id = *given;
    else if (me->rank == creator)
        MUST(ncclGetUniqueId(&shared.id));
    for (int i = 0, note = FIRST_ID_NOTE + index * ID_WORDS; i < ID_WORDS; i++, note++) {
        if (me->rank == creator)
            note_write(note, shared.words[i]);
        shared.words[i] = note_await(note);
    }
    return shared.id;
}

ncclComm_t join_world(member *me)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = !me->argument;
    ncclComm_t comm;
    ncclResult_t result = ncclCommInitRankConfig(&comm, me->size, share_id(me, 0, 0, NULL), me->rank, &config);
    MUST(polled(comm, result));
    return comm;
}

ncclResult_t async_error(ncclComm_t comm)
{
    ncclResult_t state;
    MUST(ncclCommGetAsyncError(comm, &state));
    return state;
}

ncclResult_t polled(ncclComm_t comm, ncclResult_t result)
{
    for (; result == ncclInProgress; result = async_error(comm))
        sleep_us(50);
    return result;
}

ncclResult_t try_sum(ncclComm_t comm, int *value)
{
    return polled(comm, ncclAllReduce(value, value, 1, ncclInt, ncclSum, comm, NULL));
}

void probe(ncclComm_t comm, int rank, int size)
{
    int answer;
    MUST(ncclCommUserRank(comm, &answer));
    CHECK_EQUAL(answer, rank);
    MUST(ncclCommCount(comm, &answer));
    CHECK_EQUAL(answer, size);
    int sum = 1 << rank;
    MUST(try_sum(comm, &sum));
    CHECK_EQUAL(sum, (1 << size) - 1);
}
