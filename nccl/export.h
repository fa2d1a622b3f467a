/* How a function leaves the library. Nothing inside calls one, so a profiler that replaces it sees each call once. */
#pragma once

#pragma GCC visibility push(default)
#include <nccl.h>
#pragma GCC visibility pop

#include <tutti.h>

#define ALWAYS_INLINE inline __attribute__((always_inline))
#define COLD __attribute__((cold))
#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* Heads the definition of `name`, and of its twin for profilers. */
#define EXPORT_AS(type, name, ...)                                                                                     \
    __attribute__((visibility("default"), alias(#name))) type p##name(__VA_ARGS__);                                    \
    __attribute__((visibility("default"))) type name(__VA_ARGS__)
#define EXPORT(name, ...) EXPORT_AS(ncclResult_t, name, __VA_ARGS__)
