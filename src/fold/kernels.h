/* The table of kernels that each instruction set fills by including loop.h. */
#pragma once

#include "fold/fold.h"
#include "fold/kernel_list.h"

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
