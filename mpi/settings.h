/* The TUTTI_MPI_* variables, as all ranks have agreed on them. */
#pragma once

#include "call.h"

#include <stdint.h>

typedef struct {
    reason refusal; /* of every call, or HANDLED */
    uint64_t off;   /* by settings_form_bit() */
    bool network;
    bool has_timeout; /* this and the rest are each rank's own */
    bool report;
    bool speaks; /* this is the world's rank 0 */
} mpi_settings;

extern mpi_settings settings;

static inline uint64_t settings_form_bit(call_kind kind, call_mode mode)
{
    return UINT64_C(1) << (kind * MODE_COUNT + mode);
}

/* Such as "Iallreduce". */
const char *settings_form_name(call_kind kind, call_mode mode);

/* Collective over the world. */
void settings_agree(void);
