/* Lets the host run a call on device buffers, in a mirror of them. Peers see an ordinary host call.
 *
 * Every algorithm works through its blocks from front to back, so three things overlap: later columns come down from
 * the device, the host works on those in the middle, and earlier ones go up. Column i is element i of every block. */
#pragma once

#include "device/mirror.h"
#include "plan/call.h"

#define ALL_COLUMNS SIZE_MAX

typedef struct staging staging;

/* Queues the copies down, and points `c` to the mirror until staging_end(). */
tutti_status staging_start(const site *where, int rank, int size, call *c, staging **out);

/* How many columns have come down: 0 until the queue has reached the call, and in the end ALL_COLUMNS. */
tutti_status staging_fetch(staging *s, size_t *columns);

/* Sends up the finished `columns`, if they are enough to be worth it or are the `last`. */
tutti_status staging_deliver(staging *s, size_t columns, bool last);

/* Orders the queue behind all copies, restores the call, and frees `s`. */
tutti_status staging_end(staging *s);

/* What the buffers of a call span. */
extent call_src_extent(const call *c, int size);
extent call_dst_extent(const call *c, int size);
