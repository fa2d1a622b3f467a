/* Gathers strands into as few launches of a kernel as hold them. */
#pragma once

#include "fold/fold.h"
#include "memory/device.h"

typedef struct {
    queue queue;
    int kernel;
    unsigned strand_count;
    unsigned address_count;
    batch batch;
} launch;

/* A null `f` copies. Fails if the device cannot run the kernel. */
tutti_status launch_prepare(launch *l, queue q, const fold *f);

/* `addresses` holds the sources, and then the outputs. The strand takes `bytes` from `offset` on in each. */
tutti_status launch_add(launch *l, const uintptr_t *addresses, int source_count, int output_count, size_t offset,
                        size_t bytes);

/* Queues the strands so far. Later ones run after them. */
tutti_status launch_flush(launch *l);
