/* What each operator and conversion computes, written once and without branches.
 *
 * On its own this header is plain C or C++ on scalars, so a device kernel can include it. After vector.h the same text
 * works on every lane of a vector. It expects rounding to nearest, subnormals, and no fused multiply-add. */
#pragma once

#include <stdint.h>
#include <string.h>

#ifndef LANE_FUNCTION
#define LANE_FUNCTION static inline
#endif

#ifndef VECTOR_BYTES
#define LANES_OF(scalar) scalar
#define PICK(condition, yes, no) ((condition) ? (yes) : (no))
#define ALL_BITS_IF(condition) (-(condition))
#define CONVERT(value, type) ((type)(value))
#endif

typedef LANES_OF(int8_t) i8s;
typedef LANES_OF(int16_t) i16s;
typedef LANES_OF(int32_t) i32s;
typedef LANES_OF(int64_t) i64s;
typedef LANES_OF(uint8_t) u8s;
typedef LANES_OF(uint16_t) u16s;
typedef LANES_OF(uint32_t) u32s;
typedef LANES_OF(uint64_t) u64s;
typedef LANES_OF(float) f32s;
typedef LANES_OF(double) f64s;

/* ---- Operators. `a` comes from the lower ranks. Integers add and multiply as unsigned, so that they wrap. ---- */

#define IS_NAN(a) ((a) != (a))
#define ABOVE(a, b) ((a) > (b))
#define BELOW(a, b) ((a) < (b))
#define TRUTH(a) (((a) != 0) & 1)

#define ADD(a, b) ((a) + (b))
#define MULTIPLY(a, b) ((a) * (b))
#define MULTIPLY_WRAPPING(a, b) (1U * (a) * (b)) /* 1U keeps short scalars from becoming signed */
#define AND(a, b) ((a) & (b))
#define OR(a, b) ((a) | (b))
#define XOR(a, b) ((a) ^ (b))
#define GREATER(a, b) PICK(ABOVE(b, a), b, a)
#define LESSER(a, b) PICK(BELOW(b, a), b, a)
#define GREATER_OR_NAN(a, b) PICK(ABOVE(b, a) | IS_NAN(b), b, a)
#define LESSER_OR_NAN(a, b) PICK(BELOW(b, a) | IS_NAN(b), b, a)

#define PRODUCT_REAL(a_real, a_imaginary, b_real, b_imaginary) ((a_real) * (b_real) - (a_imaginary) * (b_imaginary))
#define PRODUCT_IMAGINARY(a_real, a_imaginary, b_real, b_imaginary)                                                    \
    ((a_real) * (b_imaginary) + (a_imaginary) * (b_real))

/* Whether pair b replaces pair a, where `order` is ABOVE or BELOW. NaN beats any number and ties with NaN. */
#define LOC_BEATS(order, a, b) (order(a, b) | (IS_NAN(a) & ((b) == (b))))
#define LOC_REPLACES(order, a, a_index, b, b_index)                                                                    \
    (LOC_BEATS(order, b, a) | ((LOC_BEATS(order, a, b) == 0) & ((b_index) < (a_index))))

/* ---- Narrow floats, held in the low bits of a lane ---- */

LANE_FUNCTION u32s bits_of(f32s value)
{
    u32s bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

LANE_FUNCTION f32s float_of(u32s bits)
{
    f32s value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* What to add so that the bits above the `count` lowest, at most 16, round to nearest even. */
#define ROUNDING(bits, count) ((((bits) >> (count)) & 1) + (uint16_t)((1 << ((count)-1)) - 1))

/* bf16 is the top half of f32, and stays there: the low half of the result means nothing. */
LANE_FUNCTION u32s f32_to_top_bf16(f32s value)
{
    return (bits_of(value) + ROUNDING(bits_of(value), 16)) | (u32s)ALL_BITS_IF(IS_NAN(value));
}

enum { F16_REBIAS = (127 - 15) << 23, F16_LEAST_NORMAL = 0x400, F16_INFINITY = 0x7c00 };

LANE_FUNCTION f32s f16_to_f32(u32s code)
{
    i32s magnitude = (i32s)(code & 0x7fff);
    u32s subnormal = bits_of(CONVERT(magnitude, f32s) * (1.0F / (1 << 24)));
    u32s normal = ((u32s)magnitude << 13) + F16_REBIAS;
    u32s bits = PICK(magnitude < F16_LEAST_NORMAL, subnormal, normal);
    return float_of(bits | ((u32s)ALL_BITS_IF(magnitude >= F16_INFINITY) & 0x7f800000) | (code & 0x8000) << 16);
}

LANE_FUNCTION u32s f32_to_f16(f32s value)
{
    u32s zero = {0};
    u32s magnitude = bits_of(value) & 0x7fffffff;
    /* The last place of 0.5 is f16's least subnormal, so adding it rounds there. */
    u32s subnormal = bits_of(float_of(magnitude) + 0.5F) & 0x7ff;
    u32s normal = (magnitude - F16_REBIAS + ROUNDING(magnitude, 13)) >> 13;
    u32s code = PICK((i32s)magnitude < F16_REBIAS + (F16_LEAST_NORMAL << 13), subnormal, normal);
    code = PICK((i32s)code > F16_INFINITY, zero + F16_INFINITY, code);
    return code | ((u32s)ALL_BITS_IF(IS_NAN(value)) & 0x7fff) | (bits_of(value) >> 16 & 0x8000);
}

/* ---- fp8, by way of f16, which many processors convert in one instruction ----
 *
 * e5m2 is the top byte of f16. e4m3 divided by E4M3_SCALE is the top nine bits without the exponent's first. */

#define E4M3_SCALE 256.0F

LANE_FUNCTION u16s e5m2_to_f16(u16s code)
{
    return code << 8;
}

LANE_FUNCTION u16s e4m3_to_scaled_f16(u16s code)
{
    u16s half = (code + (code & 0x80)) << 7;
    return half | ((half + 0x80) & 0x4000); /* only NaN's code carries into the exponent's first bit */
}

/* Rounds to six bits, the last of them set if anything was lost. f16 holds that exactly wherever fp8 is not zero, and
 * fp8 has two bits fewer, so the way through f16 rounds as if only once. */
LANE_FUNCTION f32s round_to_odd(f32s value)
{
    uint32_t lost = (1U << 18) - 1;
    return float_of((bits_of(value) | ((bits_of(value) & lost) + lost)) & ~lost);
}

/* Magnitudes beyond the code `largest`, infinity too, saturate. */
LANE_FUNCTION u16s f16_to_fp8(u16s half, int dropped_bits, int16_t largest)
{
    i16s zero = {0};
    i16s magnitude = (i16s)(half & 0x7fff);
    i16s ceiling = zero + (int16_t)(largest << dropped_bits);
    u16s finite = (u16s)LESSER(magnitude, ceiling);
    u16s code = (finite + ROUNDING(finite, dropped_bits)) >> dropped_bits;
    return code | ((u16s)ALL_BITS_IF(magnitude > F16_INFINITY) & 0x7f) | (half >> 8 & 0x80);
}

LANE_FUNCTION u16s f16_to_e5m2(u16s half)
{
    return f16_to_fp8(half, 8, 0x7b); /* 57344 */
}

LANE_FUNCTION u16s scaled_f16_to_e4m3(u16s half)
{
    return f16_to_fp8(half, 7, 0x7e); /* 448 */
}
