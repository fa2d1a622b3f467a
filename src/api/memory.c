/* The shared heap. */
#include "api/check.h"
#include "memory/heap.h"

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
