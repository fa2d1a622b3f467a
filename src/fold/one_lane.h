/* The formats with a single lane. The includer defines LANE_FUNCTION. */
#pragma once

#include "fold/arithmetic.h"
#include "fold/plain_memory.h"

LANE_FUNCTION u64s extend(u64s bits, size_t from, size_t to)
{
    (void)from, (void)to;
    return bits;
}

LANE_FUNCTION u64s shorten(u64s bits, size_t from, size_t to)
{
    (void)from, (void)to;
    return bits;
}

#include "fold/formats.h"
