/* The shared heap. */
#include "api/check.h"
#include "memory/heap.h"

#include <stdlib.h>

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
    (void)pointer;
    return TUTTI_MEMORY_HOST;
}

tutti_status tutti_memory_alloc(tutti_memory kind, size_t bytes, void **memory)
{
    TRY(check_given(memory, "memory"));
    *memory = NULL;
    TRY(check_memory(kind));
    return posix_memalign(memory, 256, bytes) ? fail_memory() : TUTTI_OK;
}

tutti_status tutti_memory_free(void *memory)
{
    free(memory);
    return TUTTI_OK;
}

tutti_status tutti_memory_copy(const void *src, void *dst, size_t bytes, void *stream)
{
    (void)stream;
    if (bytes)
        memmove(dst, src, bytes);
    return TUTTI_OK;
}
