/* A fuzzer's bytes, taken from the front. Past their end come zeros. */
#pragma once

#include "base/compiler.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const uint8_t *data;
    size_t bytes;
} input;

static inline void take(input *in, void *out, size_t bytes)
{
    size_t there = size_min(bytes, in->bytes);
    memset(out, 0, bytes);
    memcpy(out, in->data, there);
    in->data += there;
    in->bytes -= there;
}

static inline uint8_t take_byte(input *in)
{
    uint8_t byte;
    take(in, &byte, 1);
    return byte;
}

/* Changes a few bytes of a well-formed message, which gets further than any bytes would. */
static inline void damage(input *in, void *message, size_t bytes)
{
    for (int count = take_byte(in) % 8 - 4; count > 0 && bytes; count--) {
        size_t at = take_byte(in);
        at = (at << 8 | take_byte(in)) % bytes;
        ((uint8_t *)message)[at] ^= take_byte(in);
    }
}

#define REQUIRE(condition) ((condition) ? (void)0 : abort())
