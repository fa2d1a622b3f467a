/* Whether ranks have a core each. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What one rank may run on. */
typedef struct {
    uint64_t kernel;
    uint64_t affinity[16];
    uint64_t quota_group;
    uint32_t quota; /* in thousandths of a core; 0 for none */
    uint16_t rank;
    uint16_t crowded;
} cores;

/* Of the calling thread. */
cores cores_read(int rank);

/* Sets `crowded` for all ranks under each kernel where some of them outnumber the cores that they share.
 * Reorders `ranks`. */
void cores_judge(cores *ranks, int count);
