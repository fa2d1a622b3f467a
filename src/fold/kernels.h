/* The list of kernels, and the table of them that each instruction set fills by including loop.h. */
#pragma once

#include "fold/fold.h"

/* A row is X(format, name, prepare, combine, finish): formats.h says how the format is read and written, `prepare`
 * follows the reading of an element, and `finish` precedes its writing. Types and operators that compute the same bits
 * share a row. */
/* clang-format off */
#define UNSIGNED_KERNELS(X, format)                                                                                    \
    X(format, sum,    AS_IS,    ADD,               AS_IS)                                                              \
    X(format, prod,   AS_IS,    MULTIPLY_WRAPPING, AS_IS)                                                              \
    X(format, premul, SCALED,   ADD,               AS_IS)                                                              \
    X(format, land,   AS_TRUTH, AND,               AS_IS)                                                              \
    X(format, lor,    AS_TRUTH, OR,                AS_IS)                                                              \
    X(format, lxor,   AS_TRUTH, XOR,               AS_IS)

#define ORDER_KERNELS(X, format)                                                                                       \
    X(format, max_keep, AS_IS, GREATER, AS_IS)                                                                         \
    X(format, min_keep, AS_IS, LESSER,  AS_IS)

#define INTEGER_KERNELS(X, bits, divided)                                                                              \
    UNSIGNED_KERNELS(X, u##bits) ORDER_KERNELS(X, u##bits) ORDER_KERNELS(X, i##bits)                                   \
    X(wide_u##bits, avg, AS_IS, ADD, divided)                                                                          \
    X(wide_i##bits, avg, AS_IS, ADD, divided##_SIGNED)

#define FLOAT_KERNELS(X, format)                                                                                       \
    ORDER_KERNELS(X, format)                                                                                           \
    X(format, sum,    AS_IS,  ADD,            AS_IS)                                                                   \
    X(format, prod,   AS_IS,  MULTIPLY,       AS_IS)                                                                   \
    X(format, premul, SCALED, ADD,            AS_IS)                                                                   \
    X(format, avg,    AS_IS,  ADD,            DIVIDED)                                                                 \
    X(format, max,    AS_IS,  GREATER_OR_NAN, AS_IS)                                                                   \
    X(format, min,    AS_IS,  LESSER_OR_NAN,  AS_IS)

#define COMPLEX_KERNELS(X, format)                                                                                     \
    X(format, prod,   AS_IS,  format##_product, AS_IS)                                                                 \
    X(format, premul, SCALED, ADD,              AS_IS)

#define LOC_KERNELS(X, format)                                                                                         \
    X(format, maxloc, AS_IS, format##_greater, AS_IS)                                                                  \
    X(format, minloc, AS_IS, format##_lesser,  AS_IS)

/* Each lane is on its own. */
#define LANE_KERNELS(X)                                                                                                \
    X(u8, band, AS_IS, AND, AS_IS)                                                                                     \
    X(u8, bor,  AS_IS, OR,  AS_IS)                                                                                     \
    X(u8, bxor, AS_IS, XOR, AS_IS)                                                                                     \
    INTEGER_KERNELS(X, 8, QUOTIENT) INTEGER_KERNELS(X, 16, QUOTIENT) INTEGER_KERNELS(X, 32, QUOTIENT)                  \
    INTEGER_KERNELS(X, 64, DIVIDED)                                                                                    \
    FLOAT_KERNELS(X, e4m3) FLOAT_KERNELS(X, e5m2) FLOAT_KERNELS(X, f16) FLOAT_KERNELS(X, bf16)                         \
    FLOAT_KERNELS(X, f32) FLOAT_KERNELS(X, f64)

/* An element spans two lanes. */
#define PAIR_KERNELS(X)                                                                                                \
    COMPLEX_KERNELS(X, c64) COMPLEX_KERNELS(X, c128)                                                                   \
    LOC_KERNELS(X, i16_loc) LOC_KERNELS(X, i32_loc) LOC_KERNELS(X, i64_loc)                                            \
    LOC_KERNELS(X, f32_loc) LOC_KERNELS(X, f64_loc)

#define KERNEL_ID(format, name, prepare, combine, finish) KERNEL_##format##_##name,
typedef enum { KERNEL_NONE, LANE_KERNELS(KERNEL_ID) PAIR_KERNELS(KERNEL_ID) KERNEL_COUNT } kernel_id;
/* clang-format on */

enum { KERNEL_MAX_SOURCES = 8, KERNEL_MAX_VECTOR_BYTES = 64 };

/* Runs a pass of at most KERNEL_MAX_SOURCES sources over the range `from`..`to`, which is in bytes of elements and a
 * whole number of steps. With `stream`, the range starts on a cache line of `dst`, and the caller fences. */
typedef void kernel_function(const fold *f, const fold_pass *pass, size_t from, size_t to, bool stream);

typedef struct {
    kernel_function *run;
    size_t step_bytes; /* of elements; a power of two */
} kernel;

typedef struct {
    /* As fold_copy(), for whole cache lines of `dst`. The caller fences. */
    void (*copy_lines)(const char *src, size_t bytes, bool stream, char *dst, char *copy);
    kernel kernels[KERNEL_COUNT];
} kernel_set;

/* The scalar set takes one lane a step, for passes and tails of a few lanes. It has no pair kernels. */
extern const kernel_set fold_scalar_set, fold_portable_set, fold_avx2_set, fold_avx512_set, fold_neon_set;

/* The portable set until fold_init() has chosen. */
extern const kernel_set *_Atomic fold_chosen_set;

struct fold_kernels {
    kernel vector;
    kernel_function *scalar;
    size_t scalar_bytes; /* up to here the scalar kernel is the quicker one */
    bool floating;       /* it depends on the floating-point mode */
};

tutti_status fold_run_user(const fold *f, const fold_pass *pass);

/* Fills fold_builtin from the chosen set. */
void fold_fill_tables(void);
