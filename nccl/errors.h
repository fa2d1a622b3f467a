/* NCCL's results, and the sentence that goes with each failure. */
#pragma once

#include "export.h"

typedef struct {
    ncclResult_t result;
    char text[512];
} outcome;

/* Each replaces the thread's last failure, and returns its result. */
COLD __attribute__((format(printf, 2, 3))) ncclResult_t fail(ncclResult_t result, const char *format, ...);
COLD ncclResult_t fail_as_tutti(tutti_status status);
COLD ncclResult_t fail_memory(void);

const char *failure_text(void);

static inline ncclResult_t result_of(tutti_status status)
{
    return unlikely(status != TUTTI_OK) ? fail_as_tutti(status) : ncclSuccess;
}

/* Keeps the thread's last failure, unless `result` is success or `first` has one. Returns `result`. */
ncclResult_t outcome_keep(outcome *first, ncclResult_t result);

/* Makes a failure that was kept the thread's last. Returns its result, or success. */
ncclResult_t outcome_raise(const outcome *kept);

ncclResult_t check_given(const char *function, const void *pointer, const char *name);

/* Whether a configuration, which opens with its size and a magic number, came from `initializer`. */
ncclResult_t check_initialized(const char *function, size_t size, unsigned magic, const char *initializer);

/* Whether a configuration from some version's header is long enough for a field. */
#define HAS_FIELD(config, field) ((config)->size > offsetof(__typeof__(*(config)), field))

/* Returns from the calling function when `expression` fails. */
#define TRY(expression)                                                                                                \
    do {                                                                                                               \
        ncclResult_t tried = (expression);                                                                             \
        if (unlikely(tried != ncclSuccess))                                                                            \
            return tried;                                                                                              \
    } while (0)
