/* Copies into a ring that another core reads.
 *
 * The ring's lines lie in the reader's cache from the last lap. Where that is the writer's cache too, ordinary stores
 * are twice as fast as streaming ones; where it is not, taking each line back costs more than going through memory, and
 * it is the other way round. A virtual machine's cores move between the two, whatever its topology says, so the writer
 * times both now and then. The reader need not know which it chose. */
#pragma once

#include <stddef.h>

/* Starts as zeroes. */
typedef struct {
    float ns_per_byte[2]; /* of ordinary and of streaming stores */
    unsigned trial_count;
} relay;

void relay_copy(relay *r, const void *src, size_t bytes, char *ring, size_t offset);
