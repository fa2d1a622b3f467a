/* Errors. One is described once, where it is found, into the thread's last failure; callers pass its status up.
 * To cross threads or ranks, copy the struct, which is plain bytes, and raise it on the other side. */
#pragma once

#include "base/compiler.h"
#include "tutti.h"

typedef struct {
    tutti_status status;
    int rank_count;
    int ranks[14]; /* the first of the ranks that it blames */
    char text[448];
} failure;

failure *failure_last(void);

/* Each of these replaces the thread's last failure and returns its status. Arguments may point into the old one. */
COLD PRINTF(2) tutti_status fail(tutti_status status, const char *format, ...);
COLD PRINTF(3) tutti_status fail_rank(tutti_status status, int rank, const char *format, ...);
COLD PRINTF(1) tutti_status fail_errno(const char *format, ...); /* appends errno's text */
COLD tutti_status failure_raise(const failure *known);

static inline tutti_status fail_memory(void)
{
    fail(TUTTI_NO_MEMORY, "out of memory");
    return TUTTI_NO_MEMORY;
}

/* These add to the thread's last failure and return its status. */
COLD tutti_status failure_blame(int rank);
COLD PRINTF(1) tutti_status failure_prefix(const char *format, ...); /* "prefix: text" */

/* Returns from the calling function when `expression` fails. */
#define TRY(expression)                                                                                                \
    do {                                                                                                               \
        tutti_status tried = (expression);                                                                             \
        if (unlikely(tried != TUTTI_OK))                                                                               \
            return tried;                                                                                              \
    } while (0)
