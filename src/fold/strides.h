/* Where elements are read and written in the same pass, narrow floats take two steps at once, as the two parts of a
 * stride, and are narrowed together. Meanwhile an element may be in whichever lane is cheapest to reach. */
#pragma once

#include "fold/formats.h"

#if VECTOR_BYTES == 16
#define LOW_HALVES 0, 2
#define HIGH_HALF 1, -1
#elif VECTOR_BYTES == 32
#define LOW_HALVES 0, 1, 4, 5
#define HIGH_HALF 2, 3, -1, -1
#else
#define LOW_HALVES 0, 1, 2, 3, 8, 9, 10, 11
#define HIGH_HALF 4, 5, 6, 7, -1, -1, -1, -1
#endif

LANE_FUNCTION u64s join(u64s low, u64s high)
{
    return __builtin_shufflevector(low, high, LOW_HALVES);
}

LANE_FUNCTION u16s fp8_codes(const char *from)
{
    return (u16s)extend(load(from, VECTOR_BYTES / 2), 1, 2);
}

LANE_FUNCTION f32s unpack_half(u16s halves, size_t high)
{
    return f16_unpack(high ? __builtin_shufflevector((u64s)halves, (u64s)halves, HIGH_HALF) : (u64s)halves);
}

STRIDE(f16, 2, NEXT_STEP(f16), join(f16_pack(values[0]), f16_pack(values[1])))
STRIDE(e5m2, 2, unpack_half(e5m2_to_f16(fp8_codes(from)), part),
       e5m2_from_halves(join(e5m2_to_halves(values[0]), e5m2_to_halves(values[1]))))
STRIDE(e4m3, 2, unpack_half(e4m3_to_scaled_f16(fp8_codes(from)), part) * E4M3_SCALE,
       e4m3_from_halves(join(e4m3_to_halves(values[0]), e4m3_to_halves(values[1]))))

/* The parts of bf16 are its even and its odd elements, so nothing moves between lanes. */
LANE_FUNCTION f32s bf16_part(u32s both, size_t odd)
{
    return float_of(odd ? both & 0xffff0000 : both << 16);
}

STRIDE(bf16, 2, bf16_part((u32s)load(from, VECTOR_BYTES), part),
       (u64s)(f32_to_top_bf16(values[0]) >> 16 | (f32_to_top_bf16(values[1]) & 0xffff0000)))
