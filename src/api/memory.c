/* The shared heap, and memory of any kind. */
#include "api/check.h"
#include "memory/device.h"
#include "memory/heap.h"

#include <stdlib.h>

/* What CUDA promises. */
enum { ALIGNMENT_BYTES = 256 };

tutti_status tutti_alloc(tutti_comm *comm, size_t bytes, void **memory)
{
    TRY(check_given(memory, "memory"));
    *memory = NULL;
    TRY(check_comm(comm, "alloc"));
    return heap_alloc(job_arena(comm->endpoint->job), bytes, memory);
}

tutti_status tutti_free(void *memory)
{
    return memory ? heap_free(memory) : TUTTI_OK;
}

tutti_memory tutti_memory_of(const void *pointer)
{
    tutti_memory kind;
    region found;
    device_inspect(pointer, &kind, &found);
    return kind;
}

tutti_status tutti_memory_alloc(tutti_memory kind, size_t bytes, void **memory)
{
    TRY(check_given(memory, "memory"));
    *memory = NULL;
    TRY(check_memory(kind));
    if (bytes > MOST_BUFFER_BYTES)
        return fail_memory();
    if (kind == TUTTI_MEMORY_DETECT)
        kind = device_best_kind();
    if (kind > TUTTI_MEMORY_HOST)
        return device_allocate(kind, size_max(bytes, 1), memory);
    return posix_memalign(memory, ALIGNMENT_BYTES, size_max(bytes, 1)) ? fail_memory() : TUTTI_OK;
}

tutti_status tutti_memory_free(void *memory)
{
    tutti_memory kind;
    region found;
    TRY(device_inspect(memory, &kind, &found));
    if (found.device)
        return found.device->driver->release(found.device, memory, false);
    if (found.pinned)
        return fail(TUTTI_INVALID_ARGUMENT, "pinned memory is not from tutti_memory_alloc(), or is still registered");
    free(memory);
    return TUTTI_OK;
}

tutti_status tutti_memory_copy(const void *src, void *dst, size_t bytes, void *stream)
{
    site where;
    if (check_buffer(src, "src", bytes, 1, &bytes) || check_buffer(dst, "dst", bytes, 1, &bytes) ||
        device_locate(TUTTI_MEMORY_DETECT, stream, (extent){src, bytes}, (extent){dst, bytes}, &where))
        return failure_prefix("copy");
    queue q = where.queue;
    if (q.device)
        return driver_of(q)->copy(q, src, bytes, dst) || driver_of(q)->drain(q) ? failure_prefix("copy") : TUTTI_OK;
    if (bytes)
        memcpy(dst, src, bytes);
    return TUTTI_OK;
}
