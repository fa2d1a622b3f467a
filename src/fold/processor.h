/* The thread's floating-point mode, and the fence after streaming stores. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The standard mode rounds to nearest, keeps subnormals and traps nothing. */
#if defined(__x86_64__)
#include <xmmintrin.h>

typedef uint32_t float_mode;
enum { FLOAT_MODE_STANDARD = 0x1f80, FLOAT_MODE_FLAGS = 0x3f };

static inline float_mode float_mode_get(void)
{
    return _mm_getcsr();
}

static inline void float_mode_set(float_mode mode)
{
    _mm_setcsr(mode);
}

/* Streaming stores are not ordered by a later release. */
static inline void stream_fence(void)
{
    _mm_sfence();
}
#elif defined(__aarch64__)
typedef uint64_t float_mode;
enum { FLOAT_MODE_STANDARD = 0, FLOAT_MODE_FLAGS = 0 };

static inline float_mode float_mode_get(void)
{
    float_mode mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

static inline void float_mode_set(float_mode mode)
{
    __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}

/* A later release orders streaming stores like any others. */
static inline void stream_fence(void)
{
}
#else
#error "Tutti runs on x86-64 and AArch64"
#endif

static inline bool float_mode_is_standard(float_mode mode)
{
    return (mode & ~(float_mode)FLOAT_MODE_FLAGS) == FLOAT_MODE_STANDARD;
}
