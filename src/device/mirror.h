/* Pinned host memory that stands in for a device's, with the events that say how far its copies have come.
 * Pinning is slow and freeing waits for the whole device, so the process keeps mirrors for reuse. */
#pragma once

#include "memory/device.h"

enum { MIRROR_MARKS = 32 };

typedef struct mirror mirror;

tutti_status mirror_take(device *d, size_t bytes, mirror **out);
char *mirror_memory(const mirror *m);

/* Sets a mark behind what `q` holds, and asks whether that has run: TUTTI_PENDING until it has. */
tutti_status mirror_mark(mirror *m, queue q, size_t mark);
tutti_status mirror_poll(mirror *m, size_t mark);

/* A second queue, so that copies can run both ways at once. */
tutti_status mirror_side_queue(mirror *m, queue *out);

/* Makes `q` follow the second queue. The mirror is reused once `q` has run what it then holds. */
tutti_status mirror_return(mirror *m, queue q);

/* Frees the mirrors that are ready for reuse. */
void mirror_trim(void);
