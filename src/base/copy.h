/* memcpy() without the call, for the few bytes that a latency-bound message has. */
#pragma once

#include "base/compiler.h"

#include <string.h>

/* Copies `bytes`, which is between `width` and twice that, as a head and a tail that may overlap. */
static ALWAYS_INLINE void copy_ends(const char *src, size_t bytes, size_t width, char *dst)
{
    memcpy(dst, src, width);
    memcpy(dst + bytes - width, src + bytes - width, width);
}

static ALWAYS_INLINE void copy_bytes(const void *src, size_t bytes, void *dst)
{
    if (unlikely(bytes > 64 || bytes < 4))
        memcpy(dst, src, bytes);
    else if (bytes > 32)
        copy_ends(src, bytes, 32, dst);
    else if (bytes > 16)
        copy_ends(src, bytes, 16, dst);
    else if (bytes >= 8)
        copy_ends(src, bytes, 8, dst);
    else
        copy_ends(src, bytes, 4, dst);
}
