/* Kernels for any processor, in the compiler's own 16-byte vectors. */
#define KERNEL_SET fold_portable_set
#define VECTOR_BYTES 16
#define TARGET
#include "fold/vector.h"

#include "fold/plain_memory.h"

LANE_FUNCTION u64s extend(u64s bits, size_t from, size_t to)
{
    if (from == 1)
        bits =
            (u64s)__builtin_shufflevector((u8s)bits, (u8s){0}, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    if (from <= 2 && to > 2)
        bits = (u64s)__builtin_shufflevector((u16s)bits, (u16s){0}, 0, 8, 1, 9, 2, 10, 3, 11);
    if (from <= 4 && to > 4)
        bits = (u64s)__builtin_shufflevector((u32s)bits, (u32s){0}, 0, 4, 1, 5);
    return bits;
}

LANE_FUNCTION u64s shorten(u64s bits, size_t from, size_t to)
{
    if (from > 4 && to <= 4)
        bits = (u64s)__builtin_shufflevector((u32s)bits, (u32s)bits, 0, 2, 4, 6);
    if (from > 2 && to <= 2)
        bits = (u64s)__builtin_shufflevector((u16s)bits, (u16s){0}, 0, 2, 4, 6, 8, 10, 12, 14);
    if (to == 1)
        bits = (u64s)__builtin_shufflevector((u8s)bits, (u8s){0}, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28,
                                             30);
    return bits;
}

#include "fold/loop.h"
