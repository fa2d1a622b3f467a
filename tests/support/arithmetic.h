/* The promised arithmetic, one element at a time, in the plainest way. It shares nothing with the library. */
#pragma once

#include "support/check.h"

enum { OP_PREMUL_SUM = TUTTI_OP_COUNT, OP_USER, OP_KINDS };

typedef struct {
    tutti_type type;
    int op;
    size_t bytes; /* of an element */
    bool tame;    /* floats take only values that fold alike in any order, but for the sign of zero */
} algebra;

size_t arithmetic_type_bytes(tutti_type type);

/* Whether a built-in operator makes sense on a type. */
bool arithmetic_defines(tutti_op op, tutti_type type);

/* An element that is likely to show a fault: ties, extremes, NaN, and magnitudes that make the order matter. */
void arithmetic_draw(const algebra *a, uint64_t *random, void *element);

/* The one tree over `ranks` elements that lie `stride` bytes apart. OP_PREMUL_SUM takes an array of scalars. */
void arithmetic_fold(const algebra *a, const void *elements, size_t stride, const void *scalars, int ranks, void *out);

/* The same bits, but for padding and the payload of NaN. */
bool arithmetic_same(const algebra *a, const void *x, const void *y);

/* OP_USER: it neither commutes nor associates, so only the one tree gives its result. The context is the number of
 * bytes in an element, cast to a pointer. */
tutti_op_function arithmetic_scramble;
