/* Kernels for AVX2 with F16C. */
#ifdef __x86_64__
#define KERNEL_SET fold_avx2_set
#define VECTOR_BYTES 32
#define TARGET __attribute__((target("avx2,f16c")))
#define HAS_F16
#define HAS_BF16
#include "fold/x86_memory.h"

#define LOW(bits) _mm256_castsi256_si128((__m256i)(bits))
#define WHOLE(low) ((u64s)_mm256_castsi128_si256(low))

/* Filling both halves with the same 16 bytes is free, and spares bf16_unpack() a move between them. */
LANE_FUNCTION u64s load(const char *from, size_t bytes)
{
    if (bytes == 32)
        return (u64s)_mm256_loadu_si256((const __m256i_u *)from);
    return bytes == 16 ? (u64s)_mm256_broadcastsi128_si256(load_short(from, bytes)) : WHOLE(load_short(from, bytes));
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
        return to == 2 ? WHOLE(_mm_cvtepu8_epi16(LOW(bits))) : (u64s)_mm256_cvtepu8_epi64(LOW(bits));
    if (from == 2)
        return (u64s)(to == 4 ? _mm256_cvtepu16_epi32(LOW(bits)) : _mm256_cvtepu16_epi64(LOW(bits)));
    return from == 4 ? (u64s)_mm256_cvtepu32_epi64(LOW(bits)) : bits;
}

LANE_FUNCTION u64s shorten(u64s bits, size_t from, size_t to)
{
    if (from == to)
        return bits;
    if (from == 8)
        bits = (u64s)_mm256_permutevar8x32_epi32((__m256i)bits, _mm256_setr_epi32(0, 2, 4, 6, 0, 2, 4, 6));
    if (to == 4)
        return bits;
    /* Packing saturates. Narrow floats fit their lanes already, but quotients carry other bits above them. */
    if (from == 8)
        bits = (u64s)((u32s)bits & (to == 2 ? 0xffffU : 0xffU));
    __m128i halves = _mm_packus_epi32(LOW(bits), _mm256_extracti128_si256((__m256i)bits, 1));
    return WHOLE(to == 2 ? halves : _mm_packus_epi16(halves, halves));
}

LANE_FUNCTION f32s f16_unpack(u64s bits)
{
    return (f32s)_mm256_cvtph_ps(LOW(bits));
}

LANE_FUNCTION u64s f16_pack(f32s value)
{
    return WHOLE(_mm256_cvtps_ph((__m256)value, _MM_FROUND_TO_NEAREST_INT));
}

LANE_FUNCTION f32s bf16_unpack(u64s bits)
{
    u32s over_zeros = {0x0100ffff, 0x0302ffff, 0x0504ffff, 0x0706ffff, 0x0908ffff, 0x0b0affff, 0x0d0cffff, 0x0f0effff};
    return (f32s)_mm256_shuffle_epi8((__m256i)bits, (__m256i)over_zeros);
}

LANE_FUNCTION u64s bf16_pack(f32s value)
{
    __m256i top_halves = _mm256_set1_epi64x(0x0f0e0b0a07060302);
    return (u64s)_mm256_permute4x64_epi64(_mm256_shuffle_epi8((__m256i)f32_to_top_bf16(value), top_halves), 8);
}

#include "fold/loop.h"
#endif
