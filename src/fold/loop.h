/* The one loop. An instruction set's file provides what formats.h asks for, names its KERNEL_SET and includes this.
 *
 * A step reads one register from each source, folds them as the one tree and writes the outputs. The loop is written
 * for any sources, and spelled out for the usual numbers of them, where it then has no branch between its loads. */
#pragma once

#include "fold/kernels.h"
#include "fold/padded.h"
#include "fold/pairs.h"
#include "fold/strides.h"

#define KERNELS(X) LANE_KERNELS(X) PAIR_KERNELS(X)

enum { PREFETCH_BYTES = 1024 };

/* A premul-sum's scalar, in every lane. */
LANE_FUNCTION u64s factor_of(const fold *f)
{
    uint64_t words[2];
    memcpy(words, f->scalar, sizeof words);
#define BOTH_WORDS(lane) words[0], words[1]
    return (u64s){EACH_PAIR_8(BOTH_WORDS)};
}

#define UNROLLED _Pragma("GCC unroll 8")

/* Keeps more lines in flight than the processor would. The lines after a source may be a peer's to write. */
LANE_FUNCTION void prefetch(const char *const sources[], int count, size_t at, size_t to)
{
    size_t ahead = size_min(at + PREFETCH_BYTES, to - 1);
    UNROLLED for (int i = 0; i < count; i++) __builtin_prefetch(sources[i] + ahead);
}

/* These use the kernel's variables. Where elements and partials are alike, the tests for them compile away. */
#define READ(format, prepare, index)                                                                                   \
    ((format##_GROWTH > 1 || prepare##_ONCE) && is_partial && is_partial[index]                                        \
         ? AS(format##_lanes, load((const char *)sources[index] + at * format##_GROWTH, sizeof(format##_lanes)))       \
         : READ_ELEMENTS(format, prepare, factor, sources[index], at))

#define ONE(format, prepare, index) prepare(format, format##_read_part(held[index] + at, part), factor)
#define TWO(format, prepare, of, first) of(ONE(format, prepare, first), ONE(format, prepare, (first) + 1))
#define FOUR(format, prepare, of, first) of(TWO(format, prepare, of, first), TWO(format, prepare, of, (first) + 2))

/* Takes whole strides of finished elements, and leaves the steps that remain to the loop for any sources. */
#define RUN_IF_PLAIN(number, format, finish, tree)                                                                     \
    if (count == (number) && !is_partial && ranks) {                                                                   \
        const size_t stride = format##_STEP * format##_PARTS;                                                          \
        const char *held[number];                                                                                      \
        UNROLLED for (int i = 0; i < (number); i++) held[i] = sources[i];                                              \
        for (; at + stride <= to; at += stride) {                                                                      \
            format##_lanes values[format##_PARTS];                                                                     \
            prefetch(held, number, at, to);                                                                            \
            UNROLLED for (size_t part = 0; part < format##_PARTS; part++) values[part] = finish(format, tree, ranks);  \
            emit(format##_narrow_parts(values), stride, at, stream, dst, copy);                                        \
        }                                                                                                              \
    }

#define KERNEL_DEFINE(format, name, prepare, combine, finish, unrolled)                                                \
    KERNEL_FUNCTIONS(format, format##_##name, format##_##name##_of, prepare, combine, finish, unrolled)

#define KERNEL_FUNCTIONS(format, kernel, of, prepare, combine, finish, unrolled)                                       \
    LANE_FUNCTION format##_lanes of(format##_lanes a, format##_lanes b)                                                \
    {                                                                                                                  \
        return combine(a, b);                                                                                          \
    }                                                                                                                  \
    static TARGET void kernel(const fold *f, const fold_pass *pass, size_t at, size_t to, bool stream)                 \
    {                                                                                                                  \
        __attribute__((unused)) format##_lanes factor = AS(format##_lanes, factor_of(f));                              \
        const void *const *sources = pass->sources;                                                                    \
        const bool *is_partial = pass->is_partial;                                                                     \
        int count = pass->source_count;                                                                                \
        int ranks = pass->ranks;                                                                                       \
        char *dst = pass->dst;                                                                                         \
        char *copy = pass->copy;                                                                                       \
        RUN_IF_PLAIN(2, format, finish, TWO(format, prepare, of, 0))                                                   \
        if (unrolled) {                                                                                                \
            RUN_IF_PLAIN(3, format, finish, of(TWO(format, prepare, of, 0), ONE(format, prepare, 2)))                  \
            RUN_IF_PLAIN(4, format, finish, FOUR(format, prepare, of, 0))                                              \
            RUN_IF_PLAIN(8, format, finish, of(FOUR(format, prepare, of, 0), FOUR(format, prepare, of, 4)))            \
        }                                                                                                              \
        for (; at < to; at += format##_STEP) {                                                                         \
            format##_lanes all = {0};                                                                                  \
            for (int first = 0; first < count; first += 4) {                                                           \
                format##_lanes four = READ(format, prepare, first);                                                    \
                if (likely(first + 1 < count))                                                                         \
                    four = of(four, READ(format, prepare, first + 1));                                                 \
                if (likely(first + 2 < count)) {                                                                       \
                    format##_lanes two = READ(format, prepare, first + 2);                                             \
                    if (likely(first + 3 < count))                                                                     \
                        two = of(two, READ(format, prepare, first + 3));                                               \
                    four = of(four, two);                                                                              \
                }                                                                                                      \
                all = first ? of(all, four) : four;                                                                    \
            }                                                                                                          \
            if (ranks)                                                                                                 \
                WRITE_ELEMENTS(format, finish, ranks, all, at, stream, dst, copy);                                     \
            else                                                                                                       \
                emit(AS(u64s, all), sizeof all, format##_GROWTH *at, stream, dst, copy);                               \
        }                                                                                                              \
    }

KERNELS(KERNEL_DEFINE)

LANE_FUNCTION void copy_line(const char *src, bool stream, char *dst)
{
    UNROLLED for (size_t at = 0; at < LINE_BYTES; at += VECTOR_BYTES)
        store(dst + at, load(src + at, VECTOR_BYTES), VECTOR_BYTES, stream);
}

static TARGET void copy_lines(const char *src, size_t bytes, bool stream, char *dst, const char *next)
{
    for (size_t line = 0; !stream && line < bytes; line += LINE_BYTES)
        copy_line(src + line, false, dst + line);
    for (size_t line = 0; stream && line < bytes; line += LINE_BYTES) {
        prefetch(&src, 1, line, bytes);
        if (next)
            __builtin_prefetch(next + line, 0, 2);
        copy_line(src + line, true, dst + line);
    }
}

#define KERNEL_ROW(format, name, ...) [KERNEL_##format##_##name] = {format##_##name, format##_STEP},

const kernel_set KERNEL_SET = {run_padded, copy_lines, {KERNELS(KERNEL_ROW)}};
