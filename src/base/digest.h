/* A quick, well-mixed hash of a sequence of words. Not for secrets. */
#pragma once

#include <stdint.h>

/* `digest` is a constant or a digest, never data: two small numbers would cancel. */
static inline uint64_t digest_add(uint64_t digest, uint64_t word)
{
    uint64_t mixed = (digest ^ word) * UINT64_C(0x9e3779b97f4a7c15) + 1;
    mixed = (mixed ^ mixed >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return mixed ^ mixed >> 32;
}
