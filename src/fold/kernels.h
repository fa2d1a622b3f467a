/* The list of kernels, and the table of them that each instruction set fills by including loop.h. */
#pragma once

#include "fold/fold.h"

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
    X(format, premul, SCALED, ADD,              AS_IS, false)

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

enum { KERNEL_MAX_SOURCES = 8 };

/* Ranges are in bytes of elements. */
typedef struct {
    /* Takes whole steps of at most KERNEL_MAX_SOURCES sources. With `stream`, the range starts on a cache line of
     * `dst`, and the caller fences. */
    void (*run)(const fold *f, const fold_pass *pass, size_t from, size_t to, bool stream);
    size_t step_bytes; /* a power of two */
} vector_kernel;

typedef struct {
    /* Takes one lane or more of a pass that is_plain_pair(). Never fails. */
    tutti_status (*run)(const fold *f, const fold_pass *pass, size_t from, size_t to);
    size_t most_bytes; /* beyond this, padding a vector is quicker */
} scalar_kernel;

typedef struct {
    /* Takes less than a step, as vector_kernel's function takes whole ones. */
    void (*run_padded)(const fold *f, const fold_pass *pass, size_t from, size_t to);
    /* As fold_copy(), for whole cache lines of `dst`. The caller fences. */
    void (*copy_lines)(const char *src, size_t bytes, bool stream, char *dst, const char *next);
    vector_kernel kernels[KERNEL_COUNT];
} kernel_set;

extern const kernel_set fold_portable_set, fold_avx2_set, fold_avx512_set, fold_neon_set;
extern const scalar_kernel fold_scalar_kernels[KERNEL_COUNT]; /* none for pairs */

/* The portable set until fold_init() has chosen. */
extern const kernel_set *_Atomic fold_chosen_set;

struct fold_kernels {
    vector_kernel vector;
    scalar_kernel scalar;
    bool floating; /* it depends on the floating-point mode */
};

static inline bool is_plain_pair(const fold_pass *pass)
{
    return pass->source_count == 2 && !pass->is_partial && pass->ranks;
}

static inline size_t source_bytes(const fold *f, const fold_pass *pass, int index)
{
    return pass->is_partial && pass->is_partial[index] ? f->partial_bytes : f->element_bytes;
}

static inline size_t result_bytes(const fold *f, const fold_pass *pass)
{
    return pass->ranks ? f->element_bytes : f->partial_bytes;
}

/* Sizes of built-in types are powers of two. */
static inline size_t count_in(size_t bytes, size_t value_bytes)
{
    return bytes >> __builtin_ctzl(value_bytes);
}

tutti_status fold_run_user(const fold *f, const fold_pass *pass);

/* Fills fold_builtin from the chosen set. */
void fold_fill_tables(void);
