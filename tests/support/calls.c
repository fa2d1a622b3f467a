#include "support/calls.h"

#include <stdlib.h>
#include <string.h>

_Thread_local void *call_stream;

tutti_request *request_of(tutti_comm *comm, tutti_mode mode)
{
    tutti_request_options options = TUTTI_REQUEST_OPTIONS_INIT;
    options.mode = mode;
    options.stream = call_stream;
    tutti_request *request;
    CHECK_OK(tutti_request_create(comm, &options, &request));
    return request;
}

tutti_status request_finish(tutti_request *request)
{
    tutti_status status = tutti_request_wait(request);
    tutti_request_destroy(request);
    return status;
}

int sum_of(tutti_comm *comm, int value)
{
    CHECK_OK(tutti_allreduce(comm, &value, &value, 1, TUTTI_I32, TUTTI_SUM, NULL));
    return value;
}

tutti_comm *part_of(tutti_comm *comm, bool member)
{
    tutti_comm *part;
    CHECK_OK(tutti_comm_split(comm, member ? 0 : TUTTI_NO_COLOR, 0, &part));
    CHECK_EQUAL(part != NULL, member);
    return part;
}

tutti_comm *copy_of(tutti_comm *comm)
{
    tutti_comm *copy;
    CHECK_OK(tutti_comm_dup(comm, &copy));
    return copy;
}

char *pattern_create(size_t count, uint64_t seed)
{
    char *bytes = zeroed(count + sizeof(uint64_t));
    uint64_t random = random_branch(seed, 0);
    for (size_t at = 0; at < count; at += sizeof(uint64_t))
        memcpy(bytes + at, &(uint64_t){random_next(&random)}, sizeof(uint64_t));
    return bytes;
}

void pattern_check(const char *bytes, size_t count, uint64_t seed)
{
    char *wanted = pattern_create(count, seed);
    CHECK_EQUAL(memcmp(bytes, wanted, count), 0);
    free(wanted);
}
