/* Kernels for NEON. */
#ifdef __aarch64__
#define KERNEL_SET fold_neon_set
#define VECTOR_BYTES 16
#define TARGET
#define HAS_F16
#include "fold/vector.h"

#include <arm_neon.h>
#include <stdbool.h>

LANE_FUNCTION u64s load(const char *from, size_t bytes)
{
    if (bytes == 16)
        return (u64s)vld1q_u8((const uint8_t *)from);
    uint64_t low = 0;
    memcpy(&low, from, bytes);
    return (u64s){low};
}

/* Only pairs of registers can be stored past the caches. */
LANE_FUNCTION void store(char *to, u64s bits, size_t bytes, bool stream)
{
    if (stream && bytes == 16)
        __asm__("stnp %d1, %d2, %0" : "=Q"(*(u64s *)to) : "w"(bits), "w"(vget_high_u64((uint64x2_t)bits)));
    else
        memcpy(to, &bits, bytes);
}

LANE_FUNCTION u64s extend(u64s bits, size_t from, size_t to)
{
    if (from == 1)
        bits = (u64s)vmovl_u8(vget_low_u8((uint8x16_t)bits));
    if (from <= 2 && to > 2)
        bits = (u64s)vmovl_u16(vget_low_u16((uint16x8_t)bits));
    if (from <= 4 && to > 4)
        bits = (u64s)vmovl_u32(vget_low_u32((uint32x4_t)bits));
    return bits;
}

LANE_FUNCTION u64s shorten(u64s bits, size_t from, size_t to)
{
    if (from > 4 && to <= 4)
        bits = (u64s)vuzp1q_u32((uint32x4_t)bits, (uint32x4_t)bits);
    if (from > 2 && to <= 2)
        bits = (u64s)vuzp1q_u16((uint16x8_t)bits, (uint16x8_t)bits);
    if (to == 1)
        bits = (u64s)vuzp1q_u8((uint8x16_t)bits, (uint8x16_t)bits);
    return bits;
}

LANE_FUNCTION f32s f16_unpack(u64s bits)
{
    return (f32s)vcvt_f32_f16(vget_low_f16((float16x8_t)bits));
}

LANE_FUNCTION u64s f16_pack(f32s value)
{
    return (u64s)vcombine_u64((uint64x1_t)vcvt_f16_f32((float32x4_t)value), vcreate_u64(0));
}

#include "fold/loop.h"
#endif
