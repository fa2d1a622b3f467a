/* The list of kernels, for every instruction set and for devices. */
#pragma once

/* A row is X(format, name, prepare, combine, finish, unrolled). formats.h says how the format is read and written,
 * `prepare` follows the reading of an element, and `finish` precedes its writing. The most used kernels are `unrolled`
 * for more numbers of sources. Types and operators that compute the same bits share a row. */
/* clang-format off */
#define UNSIGNED_KERNELS(X, format)                                                                                    \
    X(format, sum,    AS_IS,    ADD,               AS_IS, true)                                                        \
    X(format, prod,   AS_IS,    MULTIPLY_WRAPPING, AS_IS, false)                                                       \
    X(format, premul, SCALED,   ADD,               AS_IS, false)                                                       \
    X(format, land,   AS_TRUTH, AND,               AS_IS, false)                                                       \
    X(format, lor,    AS_TRUTH, OR,                AS_IS, false)                                                       \
    X(format, lxor,   AS_TRUTH, XOR,               AS_IS, false)

#define ORDER_KERNELS(X, format)                                                                                       \
    X(format, max_keep, AS_IS, GREATER, AS_IS, false)                                                                  \
    X(format, min_keep, AS_IS, LESSER,  AS_IS, false)

#define INTEGER_KERNELS(X, bits, divided)                                                                              \
    UNSIGNED_KERNELS(X, u##bits) ORDER_KERNELS(X, u##bits) ORDER_KERNELS(X, i##bits)                                   \
    X(wide_u##bits, avg, AS_IS, ADD, divided,          false)                                                          \
    X(wide_i##bits, avg, AS_IS, ADD, divided##_SIGNED, false)

#define FLOAT_KERNELS(X, format)                                                                                       \
    ORDER_KERNELS(X, format)                                                                                           \
    X(format, sum,    AS_IS,  ADD,            AS_IS,   true)                                                           \
    X(format, avg,    AS_IS,  ADD,            DIVIDED, true)                                                           \
    X(format, prod,   AS_IS,  MULTIPLY,       AS_IS,   false)                                                          \
    X(format, premul, SCALED, ADD,            AS_IS,   false)                                                          \
    X(format, max,    AS_IS,  GREATER_OR_NAN, AS_IS,   false)                                                          \
    X(format, min,    AS_IS,  LESSER_OR_NAN,  AS_IS,   false)

#define COMPLEX_KERNELS(X, format)                                                                                     \
    X(format, prod,   AS_IS,  format##_product, AS_IS, false)                                                          \
    X(format, premul, SCALED, format##_sum,     AS_IS, false)

#define LOC_KERNELS(X, format)                                                                                         \
    X(format, maxloc, AS_IS, format##_greater, AS_IS, false)                                                           \
    X(format, minloc, AS_IS, format##_lesser,  AS_IS, false)

/* Each lane is on its own. */
#define LANE_KERNELS(X)                                                                                                \
    X(u8, band, AS_IS, AND, AS_IS, false)                                                                              \
    X(u8, bor,  AS_IS, OR,  AS_IS, false)                                                                              \
    X(u8, bxor, AS_IS, XOR, AS_IS, false)                                                                              \
    INTEGER_KERNELS(X, 8, QUOTIENT) INTEGER_KERNELS(X, 16, QUOTIENT) INTEGER_KERNELS(X, 32, QUOTIENT)                  \
    INTEGER_KERNELS(X, 64, DIVIDED)                                                                                    \
    FLOAT_KERNELS(X, e4m3) FLOAT_KERNELS(X, e5m2) FLOAT_KERNELS(X, f16) FLOAT_KERNELS(X, bf16)                         \
    FLOAT_KERNELS(X, f32) FLOAT_KERNELS(X, f64)

/* An element spans two lanes. */
#define PAIR_KERNELS(X)                                                                                                \
    COMPLEX_KERNELS(X, c64) COMPLEX_KERNELS(X, c128)                                                                   \
    LOC_KERNELS(X, i16_loc) LOC_KERNELS(X, i32_loc) LOC_KERNELS(X, i64_loc)                                            \
    LOC_KERNELS(X, f32_loc) LOC_KERNELS(X, f64_loc)

#define KERNEL_ID(format, name, ...) KERNEL_##format##_##name,
typedef enum { KERNEL_NONE, LANE_KERNELS(KERNEL_ID) PAIR_KERNELS(KERNEL_ID) KERNEL_COUNT } kernel_id;
/* clang-format on */
