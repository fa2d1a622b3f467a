#include "memory/heap.h"

#include "base/failure.h"

#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

typedef struct {
    uintptr_t start;
    heap_range range;
    uint64_t arena_identity;
    pid_t owner; /* a forked child shares the memory, but must not take it from its parent */
} allocation;

struct heap_view {
    heap_range range;
    void *address;
};

static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
static void *allocations; /* a tsearch() tree */
static atomic_size_t allocation_count;

/* Overlapping ranges compare equal, so a range of one byte finds the allocation around it. */
static int compare(const void *left, const void *right)
{
    const allocation *a = left;
    const allocation *b = right;
    return (a->start >= b->start + b->range.bytes) - (b->start >= a->start + a->range.bytes);
}

static allocation *find(const void *address)
{
    allocation key = {.start = (uintptr_t)address, .range.bytes = 1};
    allocation **found = tfind(&key, &allocations, compare);
    return found ? *found : NULL;
}

static void lock_for_fork(void)
{
    pthread_rwlock_wrlock(&lock);
}

static void unlock_in_parent(void)
{
    pthread_rwlock_unlock(&lock);
}

static void unlock_in_child(void)
{
    pthread_rwlock_init(&lock, NULL);
}

static void watch_forks(void)
{
    pthread_atfork(lock_for_fork, unlock_in_parent, unlock_in_child);
}

static tutti_status remember(allocation made)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    allocation *kept = malloc(sizeof *kept);
    if (!kept)
        return fail_memory();
    *kept = made;
    pthread_rwlock_wrlock(&lock);
    bool added = tsearch(kept, &allocations, compare);
    allocation_count += added;
    pthread_rwlock_unlock(&lock);
    if (added)
        return TUTTI_OK;
    free(kept);
    return fail_memory();
}

tutti_status heap_alloc(arena *a, size_t bytes, void **memory)
{
    /* The kernel would grant any size of a sparse file, and kill the process that touches it. */
    struct sysinfo machine;
    sysinfo(&machine);
    if (bytes / machine.mem_unit > machine.totalram + machine.totalswap)
        return fail(TUTTI_NO_MEMORY, "%zu bytes are more than this host's memory", bytes);

    allocation made = {.range.bytes = size_max(bytes, 1), .arena_identity = arena_identity(a), .owner = getpid()};
    void *address;
    TRY(arena_reserve(a, made.range.bytes, &made.range.offset));
    TRY(arena_map(a, made.range.offset, made.range.bytes, &address));
    madvise(address, made.range.bytes, MADV_DOFORK);
    made.start = (uintptr_t)address;
    tutti_status status = remember(made);
    if (status == TUTTI_OK)
        *memory = address;
    else
        arena_unmap(address, made.range.bytes, false);
    return status;
}

tutti_status heap_free(void *memory)
{
    pthread_rwlock_wrlock(&lock);
    allocation *found = find(memory);
    bool known = found && found->start == (uintptr_t)memory;
    if (known) {
        tdelete(found, &allocations, compare);
        allocation_count--;
    }
    pthread_rwlock_unlock(&lock);
    if (!known)
        return fail(TUTTI_INVALID_ARGUMENT, "%p did not come from tutti_alloc, or was freed already", memory);
    arena_unmap(memory, found->range.bytes, found->owner == getpid());
    free(found);
    return TUTTI_OK;
}

bool heap_locate(const arena *a, const void *start, size_t bytes, heap_range *range, uint64_t *position)
{
    if (!atomic_load_explicit(&allocation_count, memory_order_relaxed))
        return false;
    pthread_rwlock_rdlock(&lock);
    const allocation *found = find(start);
    bool inside = found && found->arena_identity == arena_identity(a) &&
                  bytes <= found->start + found->range.bytes - (uintptr_t)start;
    if (inside) {
        *range = found->range;
        *position = (uintptr_t)start - found->start;
    }
    pthread_rwlock_unlock(&lock);
    return inside;
}

tutti_status heap_view(heap_views *views, arena *a, heap_range range, const char **address)
{
    if (!views->recent && !(views->recent = calloc(views->capacity, sizeof *views->recent)))
        return fail_memory();
    size_t index = 0;
    while (index < views->count && views->recent[index].range.offset != range.offset)
        index++;

    struct heap_view view = {range, NULL};
    if (index < views->count) {
        view = views->recent[index];
    } else {
        TRY(arena_map(a, range.offset, range.bytes, &view.address));
        if (views->count < views->capacity) {
            views->count++;
        } else {
            index--;
            arena_unmap(views->recent[index].address, views->recent[index].range.bytes, false);
        }
    }
    memmove(views->recent + 1, views->recent, index * sizeof view);
    views->recent[0] = view;
    *address = view.address;
    return TUTTI_OK;
}

void heap_views_close(heap_views *views)
{
    for (size_t i = 0; i < views->count; i++)
        arena_unmap(views->recent[i].address, views->recent[i].range.bytes, false);
    free(views->recent);
}
