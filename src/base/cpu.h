/* Hints to the processor that C has no words for. */
#pragma once

#if defined(__x86_64__)

static inline void cpu_relax(void)
{
    __builtin_ia32_pause();
}

/* Fetches a line for writing. Compilers leave this instruction out of generic x86-64 code, though it is harmless. */
static inline void cpu_claim_line(const char *line)
{
    __asm__ volatile("prefetchw %0" : : "m"(*line));
}

#else

static inline void cpu_relax(void)
{
    __asm__ volatile("isb");
}

static inline void cpu_claim_line(const char *line)
{
    __builtin_prefetch(line, 1);
}

#endif
