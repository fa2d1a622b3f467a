/* Loads and stores of up to 16 bytes, for the x86 instruction sets to build on. */
#pragma once

#include "fold/vector.h"

#include <immintrin.h>
#include <stdbool.h>

LANE_FUNCTION __m128i load_short(const char *from, size_t bytes)
{
    if (bytes == 16)
        return _mm_loadu_si128((const __m128i_u *)from);
    long long low = 0;
    memcpy(&low, from, bytes);
    return _mm_cvtsi64_si128(low);
}

LANE_FUNCTION void store_short(char *to, __m128i bits, size_t bytes, bool stream)
{
    if (!stream)
        memcpy(to, &bits, bytes);
    else if (bytes == 16)
        _mm_stream_si128((__m128i *)to, bits);
    else if (bytes == 8)
        _mm_stream_si64((long long *)to, _mm_cvtsi128_si64(bits));
    else
        _mm_stream_si32((int *)to, _mm_cvtsi128_si32(bits));
}
