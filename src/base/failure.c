#include "base/failure.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local failure last;

failure *failure_last(void)
{
    return &last;
}

/* Sets the text to the formatted words, followed by ": tail" if there is a tail. */
static void describe(const char *tail, const char *format, va_list arguments)
{
    char text[sizeof last.text];
    size_t length = (size_t)vsnprintf(text, sizeof text, format, arguments);
    if (tail && length < sizeof text)
        snprintf(text + length, sizeof text - length, ": %s", tail);
    memcpy(last.text, text, sizeof text);
}

static tutti_status begin(tutti_status status)
{
    last.rank_count = 0;
    last.status = status;
    return status;
}

tutti_status fail(tutti_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    describe(NULL, format, arguments);
    va_end(arguments);
    return begin(status);
}

tutti_status fail_rank(tutti_status status, int rank, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    describe(NULL, format, arguments);
    va_end(arguments);
    begin(status);
    return failure_blame(rank);
}

tutti_status fail_errno(const char *format, ...)
{
    int code = errno;
    char buffer[128];
    va_list arguments;
    va_start(arguments, format);
    describe(strerror_r(code, buffer, sizeof buffer), format, arguments);
    va_end(arguments);
    return begin(code == ENOMEM ? TUTTI_NO_MEMORY : TUTTI_SYSTEM_ERROR);
}

tutti_status failure_raise(const failure *known)
{
    memmove(&last, known, sizeof last);
    /* It may come from another process. */
    last.text[sizeof last.text - 1] = '\0';
    last.rank_count = (int)size_min((size_t)last.rank_count, COUNT_OF(last.ranks));
    return last.status;
}

tutti_status failure_blame(int rank)
{
    if ((size_t)last.rank_count < COUNT_OF(last.ranks))
        last.ranks[last.rank_count++] = rank;
    return last.status;
}

tutti_status failure_prefix(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    describe(last.text, format, arguments);
    va_end(arguments);
    return last.status;
}
