/* Kernels that fold two sources lane by lane. For a few bytes, that beats filling a vector. */
#include "base/compiler.h"

#define LANE_FUNCTION static ALWAYS_INLINE
#include "fold/kernels.h"
#include "fold/one_lane.h"

#define KERNEL_DEFINE(format, name, prepare, combine, finish, unrolled)                                                \
    static tutti_status format##_##name(const fold *f, const fold_pass *pass, size_t at, size_t to)                    \
    {                                                                                                                  \
        __attribute__((unused)) format##_lanes factor =                                                                \
            AS(format##_lanes, load((const char *)f->scalar, sizeof factor));                                          \
        const void *left = pass->sources[0];                                                                           \
        const void *right = pass->sources[1];                                                                          \
        __attribute__((unused)) int ranks = pass->ranks;                                                               \
        char *dst = pass->dst;                                                                                         \
        char *copy = pass->copy;                                                                                       \
        do {                                                                                                           \
            format##_lanes a = READ_ELEMENTS(format, prepare, factor, left, at);                                       \
            format##_lanes b = READ_ELEMENTS(format, prepare, factor, right, at);                                      \
            WRITE_ELEMENTS(format, finish, ranks, combine(a, b), at, false, dst, copy);                                \
            at += format##_STEP;                                                                                       \
        } while (at < to);                                                                                             \
        return TUTTI_OK;                                                                                               \
    }

LANE_KERNELS(KERNEL_DEFINE)

/* A lane that must be converted takes several times as long. */
#define KERNEL_ROW(format, name, ...)                                                                                  \
    [KERNEL_##format##_##name] = {format##_##name, format##_STEP * (format##_GROWTH > 1 ? 2 : 8)},

const scalar_kernel fold_scalar_kernels[KERNEL_COUNT] = {LANE_KERNELS(KERNEL_ROW)};
