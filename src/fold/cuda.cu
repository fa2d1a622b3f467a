/* The kernels of tiles.h for CUDA. Compile without fused multiply-add. */
#include "fold/batch.h"

#include <string.h>

#define LANE_FUNCTION static __device__ __forceinline__
#define RARE_FUNCTION static __device__ __noinline__
#define KERNEL(name)                                                                                                   \
    extern "C" __global__ void __launch_bounds__(BATCH_THREADS) name(const __grid_constant__ batch work)
#define STRAND blockIdx.y
#define THREAD ((uint64_t)blockIdx.x * BATCH_THREADS + threadIdx.x)
#define THREAD_COUNT ((uint64_t)gridDim.x * BATCH_THREADS)
#define AT(type, address) (*(type *)__cvta_global_to_generic(address))
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

template <typename To, typename From> LANE_FUNCTION To same_bits(From from)
{
    To to = 0;
    memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
    return to;
}
#define AS(type, value) same_bits<type>(value)

/* Left to itself, the compiler splits some of these in four. */
LANE_FUNCTION tile read_tile(uint64_t address)
{
    tile t;
    asm volatile("ld.global.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(t.words[0]), "=r"(t.words[1]), "=r"(t.words[2]), "=r"(t.words[3])
                 : "l"(address));
    return t;
}

LANE_FUNCTION void write_tile(uint64_t address, tile t)
{
    asm volatile("st.global.v4.u32 [%0], {%1, %2, %3, %4};"
                 :
                 : "l"(address), "r"(t.words[0]), "r"(t.words[1]), "r"(t.words[2]), "r"(t.words[3])
                 : "memory");
}

#define HAS_F16
LANE_FUNCTION float f16_unpack(uint64_t bits)
{
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"((uint16_t)bits));
    return value;
}

LANE_FUNCTION uint64_t f16_pack(float value)
{
    uint16_t bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

#include "fold/tiles.h"
