/* Whether ranks have a core each, and whether any are left over. */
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
    int16_t spare_count;
} cores;

/* Of the calling thread. */
cores cores_read(int rank);

/* Gives all ranks under each kernel the least `spare_count` of any that share cores: their cores less their number.
 * Reorders `ranks`. */
void cores_judge(cores *ranks, int count);
