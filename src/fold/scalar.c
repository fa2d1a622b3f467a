/* Kernels that take one lane a step. */
#include "base/compiler.h"

#define KERNEL_SET fold_scalar_set
#define TARGET
#define LANE_FUNCTION static ALWAYS_INLINE
#include "fold/arithmetic.h"
#include "fold/plain_memory.h"

LANE_FUNCTION u64s extend(u64s bits, size_t from, size_t to)
{
    (void)from, (void)to;
    return bits;
}

LANE_FUNCTION u64s shorten(u64s bits, size_t from, size_t to)
{
    (void)from, (void)to;
    return bits;
}

#include "fold/loop.h"
