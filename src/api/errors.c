/* The version, and errors as users read them. */
#include "base/failure.h"

#define QUOTED(number) #number
#define VERSION_TEXT(major, minor, patch) QUOTED(major) "." QUOTED(minor) "." QUOTED(patch)

const char *tutti_version(void)
{
    return VERSION_TEXT(TUTTI_VERSION_MAJOR, TUTTI_VERSION_MINOR, TUTTI_VERSION_PATCH);
}

const char *tutti_status_name(tutti_status status)
{
    static const char *const names[] = {
        [TUTTI_OK] = "success",
        [TUTTI_PENDING] = "pending",
        [TUTTI_INVALID_ARGUMENT] = "invalid argument",
        [TUTTI_MISMATCH] = "calls disagree",
        [TUTTI_TRUNCATED] = "message too long",
        [TUTTI_RANK_FAILED] = "rank failed",
        [TUTTI_TIMEOUT] = "timeout",
        [TUTTI_ABORTED] = "aborted",
        [TUTTI_UNSUPPORTED] = "unsupported",
        [TUTTI_NO_MEMORY] = "out of memory",
        [TUTTI_SYSTEM_ERROR] = "system error",
    };
    return (unsigned)status < COUNT_OF(names) ? names[status] : "unknown status";
}

const char *tutti_last_error(void)
{
    return failure_last()->text;
}

int tutti_last_error_ranks(int capacity, int *ranks)
{
    const failure *last = failure_last();
    int count = 0;
    for (; ranks && count < capacity && count < last->rank_count; count++)
        ranks[count] = last->ranks[count];
    return count;
}
