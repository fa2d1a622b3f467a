/* Less than a step: each source goes into a vector of zeros, and the kernel takes a step over those.
 * Short sources are put together in registers, since a load that spans several recent stores must wait for them. */
#pragma once

#include "fold/formats.h"
#include "fold/kernels.h"

LANE_FUNCTION uint64_t word_at(const char *from, size_t bytes)
{
    uint64_t word = 0;
    memcpy(&word, from, bytes);
    return word;
}

/* 1 to 8 bytes, from two loads that may overlap. */
LANE_FUNCTION uint64_t load_word(const char *from, size_t bytes)
{
    if (likely(bytes >= 4))
        return word_at(from, 4) | word_at(from + bytes - 4, 4) << 8 * (bytes - 4);
    if (bytes >= 2)
        return word_at(from, 2) | word_at(from + bytes - 2, 2) << 8 * (bytes - 2);
    return (unsigned char)*from;
}

/* Up to a vector, from two moves that may overlap. */
LANE_FUNCTION void move_short(const char *from, size_t bytes, char *to)
{
#pragma GCC unroll 8
    for (size_t piece = VECTOR_BYTES / 2; piece; piece /= 2) {
        if (bytes >= piece) {
            memcpy(to, from, piece);
            memcpy(to + bytes - piece, from + bytes - piece, piece);
            return;
        }
    }
}

LANE_FUNCTION void pad(const char *from, size_t bytes, u64s *to)
{
    if (likely(bytes <= 8)) {
        *to = (u64s){load_word(from, bytes)};
    } else if (bytes <= 16) {
        *to = (u64s){load_word(from, 8), load_word(from + 8, bytes - 8)};
    } else {
        *to = (u64s){0};
        move_short(from, bytes, (char *)to);
    }
}

static TARGET void run_padded(const fold *f, const fold_pass *pass, size_t from, size_t to)
{
    size_t first = count_in(from, f->element_bytes);
    size_t count = count_in(to - from, f->element_bytes);
    u64s padded[KERNEL_MAX_SOURCES];
    const void *sources[KERNEL_MAX_SOURCES];
    for (int i = 0; i < pass->source_count; i++) {
        size_t bytes = source_bytes(f, pass, i);
        pad((const char *)pass->sources[i] + first * bytes, count * bytes, &padded[i]);
        sources[i] = &padded[i];
    }
    fold_pass step = {sources, pass->is_partial, pass->source_count, pass->ranks, .dst = padded};
    f->kernels->vector.run(f, &step, 0, f->kernels->vector.step_bytes, false);

    size_t bytes = result_bytes(f, pass);
    move_short((const char *)padded, count * bytes, (char *)pass->dst + first * bytes);
    if (pass->copy)
        move_short((const char *)padded, count * bytes, (char *)pass->copy + first * bytes);
}
