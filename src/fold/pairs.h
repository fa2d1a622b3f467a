/* Formats whose elements span two lanes: complex numbers, and a value with its index.
 * Each part is spread over both lanes of its element, so the formulas of arithmetic.h apply as they stand. */
#pragma once

#include "fold/formats.h"

/* `pair` at each even lane of a vector of 4-byte or 8-byte lanes. */
#if VECTOR_BYTES == 16
#define EACH_PAIR_4(pair) pair(0), pair(2)
#define EACH_PAIR_8(pair) pair(0)
#elif VECTOR_BYTES == 32
#define EACH_PAIR_4(pair) pair(0), pair(2), pair(4), pair(6)
#define EACH_PAIR_8(pair) pair(0), pair(2)
#else
#define EACH_PAIR_4(pair) pair(0), pair(2), pair(4), pair(6), pair(8), pair(10), pair(12), pair(14)
#define EACH_PAIR_8(pair) pair(0), pair(2), pair(4), pair(6)
#endif

#define FIRST_TWICE(lane) lane, lane
#define SECOND_TWICE(lane) (lane) + 1, (lane) + 1
#define ONLY_FIRST(lane) -1, 0
#define FIRSTS(bytes, value) __builtin_shufflevector(value, value, EACH_PAIR_##bytes(FIRST_TWICE))
#define SECONDS(bytes, value) __builtin_shufflevector(value, value, EACH_PAIR_##bytes(SECOND_TWICE))
#define FIRST_LANES_4 ((i32s){EACH_PAIR_4(ONLY_FIRST)})
#define FIRST_LANES_8 ((i64s){EACH_PAIR_8(ONLY_FIRST)})

#define COMPLEX_FORMAT(format, lanes, scalar, bytes)                                                                   \
    LANE_FUNCTION lanes format##_product(lanes a, lanes b)                                                             \
    {                                                                                                                  \
        lanes real = PRODUCT_REAL(FIRSTS(bytes, a), SECONDS(bytes, a), FIRSTS(bytes, b), SECONDS(bytes, b));           \
        lanes imaginary = PRODUCT_IMAGINARY(FIRSTS(bytes, a), SECONDS(bytes, a), FIRSTS(bytes, b), SECONDS(bytes, b)); \
        return PICK(FIRST_LANES_##bytes, real, imaginary);                                                             \
    }                                                                                                                  \
    LANE_FUNCTION lanes format##_sum(lanes a, lanes b)                                                                 \
    {                                                                                                                  \
        return ADD(a, b);                                                                                              \
    }                                                                                                                  \
    PLAIN_FORMAT(format, lanes, scalar, format##_product)

COMPLEX_FORMAT(c64, f32s, float, 4)
COMPLEX_FORMAT(c128, f64s, double, 8)

/* Parts that are shorter than their lane compare at its top. */
#define LOC_VALUES(lanes, bytes, shift, pairs) ((lanes)(FIRSTS(bytes, pairs) << (shift)))
#define LOC_INDICES_4(pairs) ((i32s)SECONDS(4, pairs))
#define LOC_INDICES_8(pairs) ((i64s)(SECONDS(8, pairs) << 32))

#define LOC_OPERATOR(name, order, bits, lanes, bytes, shift)                                                           \
    LANE_FUNCTION u##bits##s name(u##bits##s a, u##bits##s b)                                                          \
    {                                                                                                                  \
        lanes a_value = LOC_VALUES(lanes, bytes, shift, a);                                                            \
        lanes b_value = LOC_VALUES(lanes, bytes, shift, b);                                                            \
        return PICK(LOC_REPLACES(order, a_value, LOC_INDICES_##bytes(a), b_value, LOC_INDICES_##bytes(b)), b, a);      \
    }

/* Reading a pair clears its padding: all but the bits that `kept` lists for each 16 bytes. */
#define LOC_FORMAT(format, width, lanes, bytes, shift, kept)                                                           \
    LOC_OPERATOR(format##_greater, ABOVE, width, lanes, bytes, shift)                                                  \
    LOC_OPERATOR(format##_lesser, BELOW, width, lanes, bytes, shift)                                                   \
    FORMAT(format, u##width##s, uint##width##_t, 1, MULTIPLY, (u##width##s)(bits & (u64s){EACH_PAIR_8(kept)}),         \
           (u64s)value)                                                                                                \
    ONE_STEP_STRIDE(format)

#define KEPT_16_32(lane) 0xffffffff0000ffff, 0xffffffff0000ffff
#define KEPT_32_32(lane) UINT64_MAX, UINT64_MAX
#define KEPT_64_32(lane) UINT64_MAX, UINT32_MAX

LOC_FORMAT(i16_loc, 32, i32s, 4, 16, KEPT_16_32)
LOC_FORMAT(i32_loc, 32, i32s, 4, 0, KEPT_32_32)
LOC_FORMAT(f32_loc, 32, f32s, 4, 0, KEPT_32_32)
LOC_FORMAT(i64_loc, 64, i64s, 8, 0, KEPT_64_32)
LOC_FORMAT(f64_loc, 64, f64s, 8, 0, KEPT_64_32)
