/* What one launch of a device's kernel does: a few strands, side by side. C and C++ both read this. */
#pragma once

#include <stdint.h>

enum {
    BATCH_MOST_SOURCES = 64,
    BATCH_ADDRESSES = 2 * BATCH_MOST_SOURCES,
    BATCH_STRANDS = 32,
    BATCH_THREADS = 256, /* of a block */
};

/* What a thread takes at a time from each source: the widest load there is. It holds whole elements of any type. */
typedef struct __attribute__((aligned(16))) {
    uint32_t words[4];
} tile;

/* Folds its sources as the one tree, and writes the result to all its outputs. An output may be exactly one of the
 * strand's own sources; otherwise no output of a batch overlaps anything. Nothing needs alignment. */
typedef struct {
    uint64_t bytes;
    uint16_t first; /* of its addresses: the sources, and then the outputs */
    uint16_t source_count;
    uint16_t output_count;
    uint16_t aligned; /* whether all of them are multiples of a tile */
} strand;

/* A kernel's only argument, which must stay below 4 KiB. */
typedef struct {
    tile factors[BATCH_MOST_SOURCES]; /* a premul-sum's scalar for each source, as a partial */
    strand strands[BATCH_STRANDS];
    uint64_t addresses[BATCH_ADDRESSES];
} batch;
