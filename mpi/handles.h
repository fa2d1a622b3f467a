/* Finds what the layer knows of an MPI handle, without a lock. Entries are never removed: MPI reuses its handles, and
 * each entry is reused with its own. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

enum { HANDLE_BUCKET_BITS = 10 };

/* The first member of an entry. */
typedef struct handle_link {
    uintptr_t handle;
    struct handle_link *next;
} handle_link;

typedef struct {
    handle_link *_Atomic buckets[1 << HANDLE_BUCKET_BITS];
} handle_table;

static inline handle_link *_Atomic *handle_bucket(handle_table *table, uintptr_t handle)
{
    return &table->buckets[handle * UINT64_C(0x9e3779b97f4a7c15) >> (64 - HANDLE_BUCKET_BITS)];
}

static inline void *handle_find(handle_table *table, uintptr_t handle)
{
    /* Pairs with the exchange in handle_add(). */
    handle_link *link = atomic_load_explicit(handle_bucket(table, handle), memory_order_acquire);
    while (link && link->handle != handle)
        link = link->next;
    return link;
}

static inline void handle_add(handle_table *table, uintptr_t handle, handle_link *link)
{
    handle_link *_Atomic *bucket = handle_bucket(table, handle);
    *link = (handle_link){handle, *bucket};
    while (!atomic_compare_exchange_weak(bucket, &link->next, link))
        continue;
}
