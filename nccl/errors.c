#include "errors.h"

#include "lock.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static _Thread_local outcome threads_last;
static outcome process_last;

/* Many programs print only ncclGetErrorString(), and their users know to set this. */
static bool is_verbose(void)
{
    const char *level = getenv("NCCL_DEBUG");
    return level && *level && strcasecmp(level, "NONE") != 0 && strcasecmp(level, "VERSION") != 0;
}

ncclResult_t fail(ncclResult_t result, const char *format, ...)
{
    outcome failure = {.result = result};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure.text, sizeof failure.text, format, arguments);
    va_end(arguments);
    /* A watchdog may ask about one failure again and again. */
    if (is_verbose() && strcmp(failure.text, threads_last.text) != 0)
        dprintf(STDERR_FILENO, "tutti: NCCL WARN %s\n", failure.text);
    threads_last = failure;
    lock();
    process_last = failure;
    unlock();
    return result;
}

static ncclResult_t translate(tutti_status status)
{
    switch (status) {
    case TUTTI_INVALID_ARGUMENT:
        return ncclInvalidArgument;
    case TUTTI_MISMATCH:
    case TUTTI_TRUNCATED:
    case TUTTI_UNSUPPORTED:
        return ncclInvalidUsage;
    case TUTTI_RANK_FAILED:
    case TUTTI_ABORTED:
        return ncclRemoteError;
    case TUTTI_TIMEOUT:
        return ncclTimeout;
    default:
        return ncclSystemError;
    }
}

ncclResult_t fail_as_tutti(tutti_status status)
{
    return fail(translate(status), "%s", tutti_last_error());
}

ncclResult_t fail_memory(void)
{
    return fail(ncclSystemError, "out of memory");
}

const char *failure_text(void)
{
    return threads_last.text;
}

ncclResult_t outcome_keep(outcome *first, ncclResult_t result)
{
    if (result != ncclSuccess && first->result == ncclSuccess)
        *first = threads_last;
    return result;
}

ncclResult_t outcome_raise(const outcome *kept)
{
    if (kept->result != ncclSuccess)
        threads_last = *kept;
    return kept->result;
}

ncclResult_t check_given(const char *function, const void *pointer, const char *name)
{
    if (pointer)
        return ncclSuccess;
    fail(ncclInvalidArgument, "%s: %s is null", function, name);
    return ncclInvalidArgument;
}

ncclResult_t check_initialized(const char *function, size_t size, unsigned magic, const char *initializer)
{
    if (magic != NCCL_API_MAGIC || size <= offsetof(ncclConfig_t, blocking))
        return fail(ncclInvalidArgument, "%s: the configuration did not start from %s", function, initializer);
    return ncclSuccess;
}

EXPORT(ncclGetVersion, int *version)
{
    TRY(check_given(__func__, version, "the place for the version"));
    *version = NCCL_VERSION_CODE;
    return ncclSuccess;
}

EXPORT_AS(const char *, ncclGetErrorString, ncclResult_t result)
{
#define MORE " (ncclGetLastError or NCCL_DEBUG=WARN says more)"
    static const char *const texts[ncclNumResults] = {
        [ncclSuccess] = "no error",
        [ncclUnhandledCudaError] = "CUDA error" MORE,
        [ncclSystemError] = "system error" MORE,
        [ncclInternalError] = "internal error" MORE,
        [ncclInvalidArgument] = "invalid argument" MORE,
        [ncclInvalidUsage] = "invalid usage" MORE,
        [ncclRemoteError] = "a rank died, left or aborted" MORE,
        [ncclInProgress] = "in progress",
        [ncclTimeout] = "timeout" MORE,
    };
    return (unsigned)result < ncclNumResults ? texts[result] : "unknown result";
}

EXPORT_AS(const char *, ncclGetLastError, ncclComm_t comm)
{
    (void)comm;
    if (threads_last.result == ncclSuccess) {
        lock();
        memcpy(threads_last.text, process_last.text, sizeof threads_last.text);
        unlock();
    }
    return threads_last.text;
}

EXPORT_AS(void, ncclResetDebugInit, void)
{
}

EXPORT_AS(void, ncclResetDebugInitInternal, void)
{
}
