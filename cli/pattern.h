/* Known values for checked calls. A rank's input repeats a short pattern of its own, so any part of any result is
 * known without a second buffer. */
#pragma once

#include "tutti.h"

enum { PATTERN_COUNT = 509 }; /* a prime, so that a misplaced block or chunk shows */

typedef struct {
    tutti_type type;
    _Alignas(16) unsigned char bytes[PATTERN_COUNT * 16];
} pattern;

/* Random but finite elements, whose sums depend on their order. */
void pattern_of_rank(tutti_type type, int rank, pattern *out);

/* The fold of the patterns of ranks 0 to `ranks` - 1, made in this thread alone. */
void pattern_of_fold(tutti_type type, tutti_op op, int ranks, pattern *out);

/* Both take the pattern from its element `first` on. */
void pattern_fill(const pattern *p, size_t first, size_t count, char *buffer);
size_t pattern_count_wrong(const pattern *p, size_t first, size_t count, const char *buffer);
