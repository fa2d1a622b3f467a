#include "api/check.h"

#include "memory/device.h"

#include <inttypes.h>

tutti_status check_comm_failed(const tutti_comm *comm, const char *function)
{
    const char *state = !comm          ? "is null"
                        : comm->closed ? "was destroyed"
                                       : "belongs to the process that forked this one";
    fail(TUTTI_INVALID_ARGUMENT, "%s: the communicator %s", function, state);
    return submit_failure();
}

tutti_status check_options(const void *given, const char *initializer, size_t bytes, void *out)
{
    if (!given)
        return TUTTI_OK;
    size_t given_bytes = *(const size_t *)given;
    if (given_bytes < sizeof(size_t) || given_bytes > 4 * KIB || given_bytes % sizeof(size_t))
        return fail(TUTTI_INVALID_ARGUMENT, "the options' size is %zu: start from %s", given_bytes, initializer);
    for (size_t i = bytes; i < given_bytes; i++)
        if (((const char *)given)[i])
            return fail(TUTTI_UNSUPPORTED, "the options set a field that is newer than this library, version %s",
                        tutti_version());
    memcpy(out, given, size_min(given_bytes, bytes));
    return TUTTI_OK;
}

tutti_status check_timeout(int64_t timeout_ms)
{
    if (timeout_ms < TUTTI_FOREVER)
        return fail(TUTTI_INVALID_ARGUMENT, "a timeout of %" PRId64 " ms is negative: pass TUTTI_FOREVER for none",
                    timeout_ms);
    return TUTTI_OK;
}

tutti_status check_memory(tutti_memory memory)
{
    if ((unsigned)memory > TUTTI_MEMORY_DETECT)
        return fail(TUTTI_INVALID_ARGUMENT, "%d is not a kind of memory", (int)memory);
    return device_start(memory);
}
