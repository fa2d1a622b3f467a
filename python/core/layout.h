/* An array as its owner describes it, whichever protocol that speaks. */
#pragma once

#include <tutti.h>

typedef struct {
    char *start;
    tutti_type type; /* TUTTI_OPAQUE where Tutti has none for the elements */
    size_t element_bytes;
    int axis_count;
    const int64_t *shape;
    const int64_t *strides; /* null for C order */
    int64_t stride_bytes;   /* the unit of `strides` */
    bool read_only;
    bool on_device;
} layout;

/* Where a call's buffers are, and the stream that orders it if some are on a device. */
typedef struct {
    tutti_memory memory; /* TUTTI_MEMORY_DEFAULT until it has a buffer */
    bool has_stream;     /* from the caller, or else from its first array on a device */
    void *stream;
} ordering;

static inline void ordering_add(ordering *o, tutti_memory memory)
{
    if (memory)
        o->memory = !o->memory || o->memory == memory ? memory : TUTTI_MEMORY_DETECT;
}

static inline bool ordering_uses_device(const ordering *o)
{
    return o->memory > TUTTI_MEMORY_HOST;
}
