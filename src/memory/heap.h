/* Users' memory inside an arena, and the views through which other processes read it. */
#pragma once

#include "memory/arena.h"

/* One allocation's range of its arena. */
typedef struct {
    uint64_t offset;
    uint64_t bytes;
} heap_range;

tutti_status heap_alloc(arena *a, size_t bytes, void **memory);
tutti_status heap_free(void *memory);

/* Whether an allocation from `a` holds all these bytes; if so, which, and where in it they start. */
bool heap_locate(const arena *a, const void *start, size_t bytes, heap_range *range, uint64_t *position);

/* One thread's mappings of other processes' allocations. Starts out zero, but for `capacity`. */
typedef struct {
    size_t capacity; /* a view stays mapped until this many others have been asked for */
    size_t count;
    struct heap_view *recent;
} heap_views;

tutti_status heap_view(heap_views *views, arena *a, heap_range range, const char **address);
void heap_views_close(heap_views *views);
