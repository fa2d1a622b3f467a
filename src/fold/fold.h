/* Types, operators and the one tree over many sources.
 *
 * A value is an *element*, as the user stores it, or a *partial*: an unfinished fold in the accumulator's format,
 * which is wider for f16, bf16, fp8 and integer averages. */
#pragma once

#include "base/settings.h"
#include "tutti.h"

#include <stdatomic.h>

enum { FOLD_PREMUL_SUM = TUTTI_OP_COUNT, FOLD_USER, FOLD_OP_COUNT };

typedef struct fold_kernels fold_kernels;

/* An operator on a type, ready to run. Plain data: copy it freely. */
typedef struct {
    const fold_kernels *kernels;
    size_t element_bytes;
    size_t partial_bytes;
    uint8_t type;
    uint8_t op;   /* a built-in tutti_op, FOLD_PREMUL_SUM or FOLD_USER */
    bool exact;   /* any order and grouping of the sources gives the same bits */
    bool private; /* only its own rank can turn an element into a partial (its scalar), so peers get partials */
    union {
        unsigned char scalar[16]; /* as a partial, repeated to fill the array */
        struct {
            tutti_op_function *function;
            void *context;
            const atomic_bool *aborted; /* or null; a function that sets it has no result */
        } user;
    };
} fold;

/* One pass over `count` values of each source. An output may be exactly one of the sources (same address and
 * format); otherwise nothing overlaps. Nothing needs alignment. */
typedef struct {
    const void *const *sources; /* in rank order; folded as the one tree over `source_count` leaves */
    const bool *is_partial;     /* per source; null when all are elements */
    int source_count;           /* 1 or more, without limit */
    int ranks;                  /* the ranks that a finished result covers, which an average divides by; or 0 to leave
                                   the result a partial */
    size_t count;
    void *dst;
    void *copy;  /* a second output, or null */
    bool stream; /* `dst` is not read again soon: write it past the caches */
} fold_pass;

/* Chooses the kernels, once per process: the first call's choice holds. Refuses a set that this processor lacks. */
tutti_status fold_init(isa_choice isa);
const char *fold_isa_name(void);

/* After fold_init(): a row per type and built-in operator. `kernels` is null where the pair makes no sense. */
extern fold fold_builtin[TUTTI_TYPE_COUNT][TUTTI_OP_COUNT];

typedef struct {
    const char *name;
    size_t bytes;
} fold_type_info;

extern const fold_type_info fold_types[TUTTI_TYPE_COUNT];
extern const char *const fold_op_names[FOLD_OP_COUNT];

/* Whether a built-in operator is defined on a type; false out of range. Needs no fold_init(). */
bool fold_accepts(tutti_type type, tutti_op op);

/* Fails with the names of a pair that is out of range or makes no sense, and with what would. */
tutti_status fold_refuse(tutti_type type, tutti_op op);

/* Which row of kernel_list.h computes any but a user's operator. */
int fold_kernel_id(const fold *f);

/* After fold_init(). `scalar` is one element. */
tutti_status fold_make_premul_sum(tutti_type type, const void *scalar, fold *out);
void fold_make_user(tutti_op_function *function, void *context, size_t element_bytes, fold *out);

/* Ignores the thread's floating-point mode. Only a user's operator fails: when it aborts, or for want of memory. */
tutti_status fold_run(const fold *f, const fold_pass *pass);

/* Copies `bytes` to `dst`, past the caches if `stream`. Streaming leaves the way in from memory idle, so meanwhile it
 * fetches as many bytes at `next`, which the caller reads next, unless that is null. */
void fold_copy(const void *src, size_t bytes, bool stream, void *dst, const void *next);
