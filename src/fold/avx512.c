/* Kernels for AVX-512 (F, BW, DQ and VL). */
#ifdef __x86_64__
#define KERNEL_SET fold_avx512_set
#define VECTOR_BYTES 64
#define TARGET __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl")))
#define HAS_F16
#include "fold/x86_memory.h"

#define LOW(bits) _mm512_castsi512_si256((__m512i)(bits))
#define LOWEST(bits) _mm512_castsi512_si128((__m512i)(bits))
#define WHOLE(low) ((u64s)_mm512_castsi256_si512(low))
#define WHOLE_OF_LOWEST(lowest) ((u64s)_mm512_castsi128_si512(lowest))

LANE_FUNCTION u64s load(const char *from, size_t bytes)
{
    if (bytes < 32)
        return WHOLE_OF_LOWEST(load_short(from, bytes));
    return bytes == 32 ? WHOLE(_mm256_loadu_si256((const __m256i_u *)from)) : (u64s)_mm512_loadu_si512(from);
}

LANE_FUNCTION void store(char *to, u64s bits, size_t bytes, bool stream)
{
    if (bytes < 32)
        store_short(to, LOWEST(bits), bytes, stream);
    else if (bytes == 32 && stream)
        _mm256_stream_si256((__m256i *)to, LOW(bits));
    else if (bytes == 32)
        _mm256_storeu_si256((__m256i_u *)to, LOW(bits));
    else if (stream)
        _mm512_stream_si512((void *)to, (__m512i)bits);
    else
        _mm512_storeu_si512(to, (__m512i)bits);
}

LANE_FUNCTION u64s extend(u64s bits, size_t from, size_t to)
{
    if (from == 1)
        return (u64s)(to == 2 ? _mm512_cvtepu8_epi16(LOW(bits)) : _mm512_cvtepu8_epi64(LOWEST(bits)));
    if (from == 2)
        return (u64s)(to == 4 ? _mm512_cvtepu16_epi32(LOW(bits)) : _mm512_cvtepu16_epi64(LOWEST(bits)));
    return from == 4 ? (u64s)_mm512_cvtepu32_epi64(LOW(bits)) : bits;
}

LANE_FUNCTION u64s shorten(u64s bits, size_t from, size_t to)
{
    __m512i lanes = (__m512i)bits;
    if (to == 1)
        return from == 2 ? WHOLE(_mm512_cvtepi16_epi8(lanes)) : WHOLE_OF_LOWEST(_mm512_cvtepi64_epi8(lanes));
    if (to == 2)
        return from == 4 ? WHOLE(_mm512_cvtepi32_epi16(lanes)) : WHOLE_OF_LOWEST(_mm512_cvtepi64_epi16(lanes));
    return to == 4 ? WHOLE(_mm512_cvtepi64_epi32(lanes)) : bits;
}

LANE_FUNCTION f32s f16_unpack(u64s bits)
{
    return (f32s)_mm512_cvtph_ps(LOW(bits));
}

LANE_FUNCTION u64s f16_pack(f32s value)
{
    return WHOLE(_mm512_cvtps_ph((__m512)value, _MM_FROUND_TO_NEAREST_INT));
}

#include "fold/loop.h"
#endif
