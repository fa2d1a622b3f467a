/* Runs a trial for every combination of what `tutti bench` was asked for. Rank 0 prints a table or JSON. */
#pragma once

#include "trial.h"

typedef struct {
    uint32_t exercises, types, ops, modes; /* sets, with a bit for each index */
    size_t least_bytes, most_bytes;
    size_t step_bytes; /* or 0 to multiply by `factor` */
    size_t factor;
    int root;
    int64_t warm_up_calls, calls;
    buffer_memory memory;
    bool threads;
    bool json;
} sweep;

const char *sweep_mode_name(int mode);

/* Collective. Returns whether every element was right. */
bool sweep_run(const sweep *range, tutti_comm *comm);
