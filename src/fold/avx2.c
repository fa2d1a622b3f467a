/* Kernels for AVX2 with F16C. */
#ifdef __x86_64__
#define KERNEL_SET fold_avx2_set
#define VECTOR_BYTES 32
#define TARGET __attribute__((target("avx2,f16c")))
#define HAS_F16
#include "fold/x86_memory.h"

#define LOW(bits) _mm256_castsi256_si128((__m256i)(bits))
#define WHOLE(low) ((u64s)_mm256_castsi128_si256(low))

LANE_FUNCTION u64s load(const char *from, size_t bytes)
{
    return bytes == 32 ? (u64s)_mm256_loadu_si256((const __m256i_u *)from) : WHOLE(load_short(from, bytes));
}

LANE_FUNCTION void store(char *to, u64s bits, size_t bytes, bool stream)
{
    if (bytes < 32)
        store_short(to, LOW(bits), bytes, stream);
    else if (stream)
        _mm256_stream_si256((__m256i *)to, (__m256i)bits);
    else
        _mm256_storeu_si256((__m256i_u *)to, (__m256i)bits);
}

LANE_FUNCTION u64s extend(u64s bits, size_t from, size_t to)
{
    if (from == 1)
        return (u64s)(to == 2 ? _mm256_cvtepu8_epi16(LOW(bits)) : _mm256_cvtepu8_epi64(LOW(bits)));
    if (from == 2)
        return (u64s)(to == 4 ? _mm256_cvtepu16_epi32(LOW(bits)) : _mm256_cvtepu16_epi64(LOW(bits)));
    return from == 4 ? (u64s)_mm256_cvtepu32_epi64(LOW(bits)) : bits;
}

/* The packing instructions saturate, which suits narrow floats: they fit their lanes already. */
LANE_FUNCTION u64s shorten(u64s bits, size_t from, size_t to)
{
    __m128i high = _mm256_extracti128_si256((__m256i)bits, 1);
    if (from < 8)
        return WHOLE(from == 4 ? _mm_packus_epi32(LOW(bits), high) : _mm_packus_epi16(LOW(bits), high));
    __m128i words = (__m128i)_mm_shuffle_ps((__m128)LOW(bits), (__m128)high, 0x88);
    if (to < 4)
        words = _mm_shuffle_epi8(words, _mm_cvtsi64_si128(to == 2 ? 0x0d0c090805040100 : 0x0c080400));
    return to == 8 ? bits : WHOLE(words);
}

LANE_FUNCTION f32s f16_unpack(u64s bits)
{
    return (f32s)_mm256_cvtph_ps(LOW(bits));
}

LANE_FUNCTION u64s f16_pack(f32s value)
{
    return WHOLE(_mm256_cvtps_ph((__m256)value, _MM_FROUND_TO_NEAREST_INT));
}

#include "fold/loop.h"
#endif
