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

LANE_FUNCTION u32s in_every_lane(uint32_t value)
{
    u32s zero = {0};
    return zero + value;
}

/* Rounds the bits above the `count` lowest to nearest even. */
LANE_FUNCTION u32s round_above(u32s bits, int count)
{
    return bits + ((1U << (count - 1)) - 1) + ((bits >> count) & 1);
}

/* Rounds to a float of `width` bits. Magnitudes beyond the code `ceiling` become that code. */
LANE_FUNCTION u32s narrow_float(f32s value, int width, int mantissa_bits, uint32_t ceiling)
{
    uint32_t rebias = (128U - (1U << (width - mantissa_bits - 2))) << 23;
    uint32_t sign = 1U << (width - 1);
    u32s magnitude = bits_of(value) & 0x7fffffff;

    /* The last place of `anchor` is the least subnormal, so adding it rounds there. */
    u32s anchor = in_every_lane(rebias + ((24U - mantissa_bits) << 23));
    u32s subnormal = bits_of(float_of(magnitude) + float_of(anchor)) - anchor;
    u32s normal = round_above(magnitude - rebias, 23 - mantissa_bits) >> (23 - mantissa_bits);

    u32s code = PICK((i32s)magnitude < (int32_t)(rebias + (1U << 23)), subnormal, normal);
    code = PICK((i32s)code > (int32_t)ceiling, in_every_lane(ceiling), code);
    code = PICK(IS_NAN(value), in_every_lane(sign - 1), code);
    return code | ((bits_of(value) >> (32 - width)) & sign);
}

LANE_FUNCTION u32s f32_to_f16(f32s value)
{
    return narrow_float(value, 16, 10, 0x7c00); /* infinity */
}

LANE_FUNCTION u32s f32_to_e5m2(f32s value)
{
    return narrow_float(value, 8, 2, 0x7b); /* 57344 */
}

LANE_FUNCTION u32s f32_to_e4m3(f32s value)
{
    return narrow_float(value, 8, 3, 0x7e); /* 448 */
}

/* bf16 is the top half of f32, and stays there: the low half of the result means nothing. */
LANE_FUNCTION u32s f32_to_top_bf16(f32s value)
{
    return round_above(bits_of(value), 16) | (u32s)ALL_BITS_IF(IS_NAN(value));
}

LANE_FUNCTION f32s f16_to_f32(u32s code)
{
    i32s magnitude = (i32s)(code & 0x7fff);
    u32s subnormal = bits_of(CONVERT(magnitude, f32s) * (1.0F / (1 << 24)));
    u32s normal = ((u32s)magnitude << 13) + ((127U - 15) << 23);
    u32s bits = PICK(magnitude < 0x400, subnormal, normal);
    return float_of(PICK(magnitude >= 0x7c00, bits | 0x7f800000, bits) | (code & 0x8000) << 16);
}

/* fp8 widens by way of f16, which many processors convert in one instruction. */
LANE_FUNCTION u16s e5m2_to_f16(u16s code)
{
    return code << 8;
}

/* Gives the value divided by E4M3_SCALE. Only NaN's code carries into the top bit of the exponent. */
LANE_FUNCTION u16s e4m3_to_scaled_f16(u16s code)
{
    u16s half = (code + (code & 0x80)) << 7; /* the sign moves one place further than the rest */
    return half | ((half + 0x80) & 0x4000);
}

#define E4M3_SCALE 256.0F
