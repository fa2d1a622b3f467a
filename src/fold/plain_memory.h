/* Loads and stores in plain C, which cannot bypass the caches. */
#pragma once

#include "fold/arithmetic.h"

#include <stdbool.h>

LANE_FUNCTION u64s load(const char *from, size_t bytes)
{
    uint64_t low = 0;
    memcpy(&low, from, bytes < sizeof low ? bytes : sizeof low);
    u64s bits = {low};
    if (bytes == sizeof bits)
        memcpy(&bits, from, sizeof bits);
    return bits;
}

LANE_FUNCTION void store(char *to, u64s bits, size_t bytes, bool stream)
{
    (void)stream;
    memcpy(to, &bits, bytes);
}
