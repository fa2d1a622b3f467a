/* One collective call, as every floor sees it. */
#pragma once

#include "base/compiler.h"
#include "fold/fold.h"

#include <stdatomic.h>
#include <string.h>

typedef enum {
    CALL_BARRIER,
    CALL_BROADCAST,
    CALL_REDUCE,
    CALL_ALLREDUCE,
    CALL_SCAN,
    CALL_EXSCAN,
    CALL_REDUCE_SCATTER,
    CALL_ALLGATHER,
    CALL_GATHER,
    CALL_SCATTER,
    CALL_ALLTOALL,
    CALL_KIND_COUNT
} call_kind;

typedef struct {
    const char *name;
    bool folds;
    bool from_root;  /* only the root has a `src` */
    bool to_root;    /* only the root has a `dst` */
    bool src_blocks; /* `src` holds a block per rank */
    bool dst_blocks;
} call_shape;

/* Here, so that code for one kind of call compiles without the others' branches. */
static const call_shape call_shapes[CALL_KIND_COUNT] = {
    [CALL_BARRIER] = {.name = "barrier"},
    [CALL_BROADCAST] = {.name = "broadcast", .from_root = true},
    [CALL_REDUCE] = {.name = "reduce", .folds = true, .to_root = true},
    [CALL_ALLREDUCE] = {.name = "allreduce", .folds = true},
    [CALL_SCAN] = {.name = "scan", .folds = true},
    [CALL_EXSCAN] = {.name = "exscan", .folds = true},
    [CALL_REDUCE_SCATTER] = {.name = "reduce_scatter", .folds = true, .src_blocks = true},
    [CALL_ALLGATHER] = {.name = "allgather", .dst_blocks = true},
    [CALL_GATHER] = {.name = "gather", .to_root = true, .dst_blocks = true},
    [CALL_SCATTER] = {.name = "scatter", .from_root = true, .src_blocks = true},
    [CALL_ALLTOALL] = {.name = "alltoall", .src_blocks = true, .dst_blocks = true},
};

typedef enum {
    FORM_REGULAR,
    FORM_V,
    FORM_SPLIT,   /* the allgather inside a split */
    FORM_REFUSED, /* a call with a bad argument: it takes a number and moves nothing */
} call_form;

/* What ranks must agree on. It has no padding, so it compares and travels as bytes. */
typedef union {
    struct {
        uint64_t count;         /* of a block; in a `v` form a digest of the counts where all ranks know them, else 0 */
        uint32_t number;        /* the call's place in its communicator's order, from 1 */
        uint32_t element_bytes; /* 1 for a barrier */
        uint16_t root;
        uint16_t persistent; /* which persistent call, or 0 */
        uint8_t kind;
        uint8_t form;
        uint8_t type;
        uint8_t op;
    };
    /* A load that spans several recent stores stalls, so the fast path writes and reads whole words. */
    uint64_t words[3];
} signature;

typedef struct {
    size_t offset;
    size_t count;
} block;

/* The arguments have been checked: sizes do not overflow, and the buffers overlap only in the call's in-place form.
 * A buffer that the call ignores on this rank is null. */
typedef struct {
    signature sig;
    const char *src;
    char *dst;
    size_t count; /* of a regular block; in a `v` form, of the side that is one block */
    /* In a `v` form, for a side that has blocks on this rank; otherwise null. */
    const block *src_blocks;
    const block *dst_blocks;
    const fold *fold; /* null unless the call folds */
    bool in_place;
    bool is_arriving; /* only the first `arrived` elements of each block of `src` are there yet */
    size_t arrived;
} call;

/* What a call did, for tutti_stats. */
typedef struct {
    uint64_t steps;
    uint64_t bytes_sent;
    uint64_t bytes_received;
    uint64_t folds;
} tally;

/* For a total that one thread at a time writes, and any reads. */
static ALWAYS_INLINE void total_add(_Atomic uint64_t *total, uint64_t more)
{
    atomic_store_explicit(total, atomic_load_explicit(total, memory_order_relaxed) + more, memory_order_relaxed);
}

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "signatures are put together, and travel, little-endian");

static inline void signature_set_sizes(signature *sig, uint32_t number, uint32_t element_bytes)
{
    sig->words[1] = number | (uint64_t)element_bytes << 32;
}

static inline void signature_set_shape(signature *sig, uint16_t root, uint8_t kind, uint8_t form, uint8_t type,
                                       uint8_t op)
{
    sig->words[2] = root | (uint64_t)kind << 32 | (uint64_t)form << 40 | (uint64_t)type << 48 | (uint64_t)op << 56;
}

static inline bool signature_equal(const signature *a, const signature *b)
{
    return !((a->words[0] ^ b->words[0]) | (a->words[1] ^ b->words[1]) | (a->words[2] ^ b->words[2]));
}

/* The elements of the longest block of `src` among `size`. */
static inline size_t call_longest_src(const call *c, int size)
{
    if (!c->src_blocks)
        return c->count;
    size_t longest = 0;
    for (int peer = 0; peer < size; peer++)
        longest = size_max(longest, c->src_blocks[peer].count);
    return longest;
}

/* The part of `src` that goes to `peer`, and the part of `dst` that comes from it. */
static inline block call_src_block(const call *c, int peer)
{
    if (c->src_blocks)
        return c->src_blocks[peer];
    return (block){call_shapes[c->sig.kind].src_blocks ? (size_t)peer * c->count : 0, c->count};
}

static inline block call_dst_block(const call *c, int peer)
{
    if (c->dst_blocks)
        return c->dst_blocks[peer];
    return (block){call_shapes[c->sig.kind].dst_blocks ? (size_t)peer * c->count : 0, c->count};
}

/* Block `index` of `length` cut into `parts`, of which the first `length % parts` take one more. */
static inline block block_of(size_t length, size_t parts, size_t index)
{
    size_t each = length / parts;
    size_t longer = length % parts;
    return (block){index * each + size_min(index, longer), each + (index < longer)};
}

/* "allgatherv", "split". */
const char *signature_name(const signature *sig);

/* Fail with TUTTI_MISMATCH, naming both ranks and how their calls differ. */
COLD tutti_status signature_fail(int rank, const signature *mine, int peer, const signature *theirs);
COLD tutti_status signature_fail_count(const signature *sig, int sender, size_t sent, int receiver, size_t expected);
