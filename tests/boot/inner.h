/* The harness beside the library's inner headers, which define some of the same names. */
#pragma once

#include "support/process.h"
#include "support/suite.h"

#undef COUNT_OF
#undef TRY

#include "boot/job.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EVENTUALLY(condition)                                                                                          \
    do {                                                                                                               \
        doing("waiting until %s", #condition);                                                                         \
        while (!(condition))                                                                                           \
            sleep_ms(1);                                                                                               \
    } while (0)

static inline joining *start_join(const tutti_id *id, int rank, int size, uint64_t terms, int64_t timeout_ms)
{
    static bell unheard;
    settings s;
    joining *j;
    CHECK_OK(settings_read(&s));
    CHECK_OK(joining_start(id, rank, size, terms, timeout_ms, &s, &unheard, &j));
    return j;
}

static inline tutti_status finish_join(joining *j, job **out)
{
    tutti_status status;
    EVENTUALLY((status = joining_poll(j, out)) != TUTTI_PENDING);
    return status;
}

static inline job *join_world(const member *me)
{
    job *j;
    CHECK_OK(finish_join(start_join(me->id, me->rank, me->size, 0, TUTTI_FOREVER), &j));
    return j;
}
