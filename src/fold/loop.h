/* The one loop. An instruction set's file provides what formats.h asks for, names its KERNEL_SET and includes this.
 *
 * A step reads one register from each source, folds them as the one tree and writes the outputs. Its branches go the
 * same way for a whole pass, so they cost next to nothing and one loop serves every shape. */
#pragma once

#include "fold/formats.h"
#include "fold/kernels.h"

#ifdef VECTOR_BYTES
#include "fold/pairs.h"
#define KERNELS(X) LANE_KERNELS(X) PAIR_KERNELS(X)
#define LOW_AND_HIGH(lane) low, high
#define REPEATED_WORDS ((u64s){EACH_PAIR_8(LOW_AND_HIGH)})
#else
#define KERNELS(X) LANE_KERNELS(X)
#define REPEATED_WORDS ((void)high, low)
#endif

/* A premul-sum's scalar, in every lane. */
LANE_FUNCTION u64s factor_of(const fold *f)
{
    uint64_t low;
    uint64_t high;
    memcpy(&low, f->scalar, sizeof low);
    memcpy(&high, f->scalar + sizeof low, sizeof high);
    return REPEATED_WORDS;
}

LANE_FUNCTION void emit(u64s bits, size_t bytes, size_t at, bool stream, char *dst, char *copy)
{
    store(dst + at, bits, bytes, stream);
    if (copy)
        store(copy + at, bits, bytes, false);
}

/* These three use the kernel's variables. Where elements and partials are alike, the test for them compiles away. */
#define READ_ELEMENT(format, prepare, source)                                                                          \
    prepare(format, format##_widen(load((const char *)(source) + at, format##_STEP)), factor)

#define READ(format, prepare, index)                                                                                   \
    ((format##_GROWTH > 1 || prepare##_ONCE) && is_partial && is_partial[index]                                        \
         ? AS(format##_lanes, load((const char *)sources[index] + at * format##_GROWTH, sizeof(format##_lanes)))       \
         : READ_ELEMENT(format, prepare, sources[index]))

#define WRITE_ELEMENT(format, finish, value)                                                                           \
    emit(format##_narrow(finish(format, value, ranks)), format##_STEP, at, stream, dst, copy)

#define KERNEL_DEFINE(format, name, prepare, combine, finish)                                                          \
    LANE_FUNCTION format##_lanes format##_##name##_of(format##_lanes a, format##_lanes b)                              \
    {                                                                                                                  \
        return combine(a, b);                                                                                          \
    }                                                                                                                  \
    static TARGET void format##_##name(const fold *f, const fold_pass *pass, size_t from, size_t to, bool stream)      \
    {                                                                                                                  \
        __attribute__((unused)) format##_lanes factor = AS(format##_lanes, factor_of(f));                              \
        const void *const *sources = pass->sources;                                                                    \
        const bool *is_partial = pass->is_partial;                                                                     \
        int count = pass->source_count;                                                                                \
        int ranks = pass->ranks;                                                                                       \
        char *dst = pass->dst;                                                                                         \
        char *copy = pass->copy;                                                                                       \
        if (count == 2 && !is_partial && ranks) {                                                                      \
            const void *left = sources[0];                                                                             \
            const void *right = sources[1];                                                                            \
            for (size_t at = from; at < to; at += format##_STEP)                                                       \
                WRITE_ELEMENT(                                                                                         \
                    format, finish,                                                                                    \
                    format##_##name##_of(READ_ELEMENT(format, prepare, left), READ_ELEMENT(format, prepare, right)));  \
            return;                                                                                                    \
        }                                                                                                              \
        for (size_t at = from; at < to; at += format##_STEP) {                                                         \
            format##_lanes all = {0};                                                                                  \
            for (int first = 0; first < count; first += 4) {                                                           \
                format##_lanes four = READ(format, prepare, first);                                                    \
                if (first + 1 < count)                                                                                 \
                    four = format##_##name##_of(four, READ(format, prepare, first + 1));                               \
                if (first + 2 < count) {                                                                               \
                    format##_lanes two = READ(format, prepare, first + 2);                                             \
                    if (first + 3 < count)                                                                             \
                        two = format##_##name##_of(two, READ(format, prepare, first + 3));                             \
                    four = format##_##name##_of(four, two);                                                            \
                }                                                                                                      \
                all = first ? format##_##name##_of(all, four) : four;                                                  \
            }                                                                                                          \
            if (ranks)                                                                                                 \
                WRITE_ELEMENT(format, finish, all);                                                                    \
            else                                                                                                       \
                emit(AS(u64s, all), sizeof all, at *format##_GROWTH, stream, dst, copy);                               \
        }                                                                                                              \
    }

KERNELS(KERNEL_DEFINE)

static TARGET void copy_lines(const char *src, size_t bytes, bool stream, char *dst, char *copy)
{
    for (size_t at = 0; at < bytes; at += sizeof(u64s))
        emit(load(src + at, sizeof(u64s)), sizeof(u64s), at, stream, dst, copy);
}

#define KERNEL_ROW(format, name, prepare, combine, finish)                                                             \
    [KERNEL_##format##_##name] = {format##_##name, format##_STEP},

const kernel_set KERNEL_SET = {copy_lines, {KERNELS(KERNEL_ROW)}};
