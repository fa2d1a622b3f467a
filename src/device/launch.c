#include "device/launch.h"

#include "fold/kernel_list.h"

/* Threads beyond these would only queue up, and the blocks that a short strand leaves idle are not free. */
enum { MOST_BLOCKS = 65536 };

tutti_status launch_prepare(launch *l, queue q, const fold *f)
{
    l->queue = q;
    /* The sum of one source is a copy, also of bytes that do not fill a lane. */
    l->kernel = f ? fold_kernel_id(f) : KERNEL_u32_sum;
    l->strand_count = l->address_count = 0;
    return driver_of(q)->load_kernel(q.device, l->kernel);
}

tutti_status launch_add(launch *l, const uintptr_t *addresses, int source_count, int output_count, size_t offset,
                        size_t bytes)
{
    unsigned count = (unsigned)(source_count + output_count);
    if (!bytes || !output_count)
        return TUTTI_OK;
    if (l->strand_count == BATCH_STRANDS || l->address_count + count > BATCH_ADDRESSES)
        TRY(launch_flush(l));
    uint64_t all = 0;
    for (unsigned i = 0; i < count; i++)
        all |= l->batch.addresses[l->address_count + i] = addresses[i] + offset;
    l->batch.strands[l->strand_count++] =
        (strand){bytes, l->address_count, source_count, output_count, .aligned = all % sizeof(tile) == 0};
    l->address_count += count;
    return TUTTI_OK;
}

tutti_status launch_flush(launch *l)
{
    unsigned strand_count = l->strand_count;
    if (!strand_count)
        return TUTTI_OK;
    size_t longest = 0;
    for (unsigned i = 0; i < strand_count; i++)
        longest = size_max(longest, l->batch.strands[i].bytes);
    size_t block_count = size_min((longest - 1) / (BATCH_THREADS * sizeof(tile)) + 1, MOST_BLOCKS / strand_count);
    l->strand_count = l->address_count = 0;
    return driver_of(l->queue)->fold(l->queue, l->kernel, &l->batch, strand_count, (unsigned)block_count);
}
