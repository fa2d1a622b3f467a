/* How each format's elements become lanes of its accumulator, and back.
 *
 * `u64s` stands for a register of any content. The instruction set provides:
 *   load(from, bytes), store(to, bits, bytes, stream)   move the low `bytes` of a register
 *   extend(bits, from, to), shorten(bits, from, to)     change the bytes per lane, with zeros or by dropping the top
 *   f16_unpack(bits), f16_pack(value)                   if it defines HAS_F16: convert the f16 in the low half */
#pragma once

#include "base/compiler.h"
#include "fold/arithmetic.h"

#ifndef AS
#define AS(type, value)                                                                                                \
    ((union {                                                                                                          \
         __typeof__(value) from;                                                                                       \
         type to;                                                                                                      \
     }){value}                                                                                                         \
         .to)
#endif

#ifndef HAS_F16
LANE_FUNCTION f32s f16_unpack(u64s bits)
{
    return f16_to_f32((u32s)extend(bits, 2, 4));
}

LANE_FUNCTION u64s f16_pack(f32s value)
{
    return shorten((u64s)f32_to_f16(value), 4, 2);
}
#endif

/* fp8 narrows in two stages, with a register of f16 between them. */
LANE_FUNCTION u64s e5m2_to_halves(f32s value)
{
    return f16_pack(round_to_odd(value));
}

LANE_FUNCTION u64s e4m3_to_halves(f32s value)
{
    return f16_pack(round_to_odd(value * (1 / E4M3_SCALE)));
}

LANE_FUNCTION u64s e5m2_from_halves(u64s bits)
{
    return shorten((u64s)f16_to_e5m2((u16s)bits), 2, 1);
}

LANE_FUNCTION u64s e4m3_from_halves(u64s bits)
{
    return shorten((u64s)scaled_f16_to_e4m3((u16s)bits), 2, 1);
}

/* `widened` is an expression of `bits`, and `narrowed` one of `value`. A partial is `growth` times an element's size.
 */
#define FORMAT(format, lanes, scalar, growth, product, widened, narrowed)                                              \
    typedef lanes format##_lanes;                                                                                      \
    typedef scalar format##_scalar;                                                                                    \
    enum { format##_GROWTH = (growth), format##_STEP = sizeof(lanes) / format##_GROWTH };                              \
    LANE_FUNCTION lanes format##_widen(u64s bits)                                                                      \
    {                                                                                                                  \
        return widened;                                                                                                \
    }                                                                                                                  \
    LANE_FUNCTION u64s format##_narrow(lanes value)                                                                    \
    {                                                                                                                  \
        return narrowed;                                                                                               \
    }                                                                                                                  \
    __attribute__((unused)) LANE_FUNCTION lanes format##_scale(lanes value, lanes factor)                              \
    {                                                                                                                  \
        return product(value, factor);                                                                                 \
    }

/* A stride is `parts` steps that are narrowed together; see strides.h. `read` is an expression of `from` and `part`,
 * and `narrowed` one of `values`. */
#define STRIDE(format, parts, read, narrowed)                                                                          \
    enum { format##_PARTS = (parts) };                                                                                 \
    __attribute__((unused)) LANE_FUNCTION format##_lanes format##_read_part(const char *from, size_t part)             \
    {                                                                                                                  \
        return read;                                                                                                   \
    }                                                                                                                  \
    __attribute__((unused)) LANE_FUNCTION u64s format##_narrow_parts(const format##_lanes values[])                    \
    {                                                                                                                  \
        return narrowed;                                                                                               \
    }

#define NEXT_STEP(format) format##_widen(load(from + part * format##_STEP, format##_STEP))
#define ONE_STEP_STRIDE(format) STRIDE(format, 1, NEXT_STEP(format), format##_narrow(values[0]))

#define PLAIN_FORMAT(format, lanes, scalar, product)                                                                   \
    FORMAT(format, lanes, scalar, 1, product, AS(lanes, bits), AS(u64s, value))                                        \
    ONE_STEP_STRIDE(format)

#define NARROW_FLOAT_FORMAT(format, bytes, widened, narrowed)                                                          \
    FORMAT(format, f32s, float, 4 / (bytes), MULTIPLY, widened, narrowed)

/* An average's integers. Flipping `sign` and taking it away again extends it. */
#define WIDE_FORMAT(format, bytes, sign)                                                                               \
    FORMAT(format, u64s, uint64_t, 8 / (bytes), MULTIPLY, (extend(bits, bytes, 8) ^ (sign)) - (sign),                  \
           shorten(value, 8, bytes))                                                                                   \
    ONE_STEP_STRIDE(format)

#define INTEGER_FORMATS(bits)                                                                                          \
    PLAIN_FORMAT(u##bits, u##bits##s, uint##bits##_t, MULTIPLY_WRAPPING)                                               \
    PLAIN_FORMAT(i##bits, i##bits##s, int##bits##_t, MULTIPLY)                                                         \
    WIDE_FORMAT(wide_u##bits, (bits) / 8, 0)                                                                           \
    WIDE_FORMAT(wide_i##bits, (bits) / 8, UINT64_C(1) << ((bits)-1))

INTEGER_FORMATS(8)
INTEGER_FORMATS(16)
INTEGER_FORMATS(32)
INTEGER_FORMATS(64)
PLAIN_FORMAT(f32, f32s, float, MULTIPLY)
PLAIN_FORMAT(f64, f64s, double, MULTIPLY)
NARROW_FLOAT_FORMAT(f16, 2, f16_unpack(bits), f16_pack(value))
NARROW_FLOAT_FORMAT(bf16, 2, float_of((u32s)extend(bits, 2, 4) << 16),
                    shorten((u64s)(f32_to_top_bf16(value) >> 16), 4, 2))
NARROW_FLOAT_FORMAT(e5m2, 1, f16_unpack((u64s)e5m2_to_f16((u16s)extend(bits, 1, 2))),
                    e5m2_from_halves(e5m2_to_halves(value)))
NARROW_FLOAT_FORMAT(e4m3, 1, f16_unpack((u64s)e4m3_to_scaled_f16((u16s)extend(bits, 1, 2))) * E4M3_SCALE,
                    e4m3_from_halves(e4m3_to_halves(value)))

/* The low 32 bits of sum / ranks for a sum below 2^51, by way of f64, since vectors have no integer division.
 * The last place of `anchor` is 1. Shifted by half of ranks - 1, the exact quotient rounds to its floor. */
LANE_FUNCTION u64s quotient(u64s sum, int ranks)
{
    double anchor = 0x1.8p52;
    u64s anchored = sum + AS(uint64_t, anchor);
    f64s dividend = AS(f64s, anchored) - anchor;
    return AS(u64s, (dividend - (ranks - 1) * 0.5) / (double)ranks + anchor);
}

LANE_FUNCTION u64s signed_quotient(u64s sum, int ranks)
{
    u64s negative = -(sum >> 63);
    return (quotient((sum ^ negative) - negative, ranks) ^ negative) - negative;
}

/* The `prepare` and `finish` columns of kernels.h. */
#define AS_IS(format, value, operand) (value)
#define AS_TRUTH(format, value, factor) ((format##_lanes)TRUTH(value))
#define SCALED(format, value, factor) format##_scale(value, factor)
#define DIVIDED(format, value, ranks) ((value) / (format##_scalar)(ranks))
#define DIVIDED_SIGNED(format, value, ranks) ((u64s)((i64s)(value) / (int64_t)(ranks)))
#define QUOTIENT(format, value, ranks) quotient(value, ranks)
#define QUOTIENT_SIGNED(format, value, ranks) signed_quotient(value, ranks)

/* Whether a `prepare` column must leave partials alone. */
enum { AS_IS_ONCE = 0, AS_TRUTH_ONCE = 0, SCALED_ONCE = 1 };

LANE_FUNCTION void emit(u64s bits, size_t bytes, size_t at, bool stream, char *dst, char *copy)
{
    store(dst + at, bits, bytes, unlikely(stream));
    if (copy)
        store(copy + at, bits, bytes, false);
}

/* A step of elements, `at` bytes into a source or into the outputs. */
#define READ_ELEMENTS(format, prepare, factor, source, at)                                                             \
    prepare(format, format##_widen(load((const char *)(source) + (at), format##_STEP)), factor)
#define WRITE_ELEMENTS(format, finish, ranks, value, at, stream, dst, copy)                                            \
    emit(format##_narrow(finish(format, value, ranks)), format##_STEP, at, stream, dst, copy)
