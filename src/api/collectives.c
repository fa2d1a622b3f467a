/* The collectives: each checks its arguments into a `call`, and submits that. */
#include "api/check.h"
#include "base/digest.h"

#include <stdio.h>

/* One buffer of a call, as its caller gave it. */
typedef struct {
    const void *start;
    size_t count;         /* of a block, unless there are `counts` */
    const size_t *counts; /* in a `v` form */
    const size_t *offsets;
} side;

typedef struct {
    call_kind kind;
    call_form form;
    side src;
    side dst;
    tutti_type type;
    tutti_op op;
    int root;
} arguments;

static bool overlap(const char *a, size_t a_bytes, const char *b, size_t b_bytes)
{
    return (uintptr_t)a < (uintptr_t)b + b_bytes && (uintptr_t)b < (uintptr_t)a + a_bytes && a_bytes && b_bytes;
}

static COLD tutti_status fail_overlap(void)
{
    return fail(TUTTI_INVALID_ARGUMENT, "`src` and `dst` overlap, but not in the call's in-place form");
}

/* ---- The `v` forms ---- */

/* Turns a side's arrays into blocks, and finds the elements that they span. */
static ALWAYS_INLINE tutti_status make_blocks(const side *s, const char *name, int size, block *blocks, size_t *extent)
{
    if (!s->counts)
        return fail(TUTTI_INVALID_ARGUMENT, "the counts of `%s` are null", name);
    size_t packed = 0;
    *extent = 0;
    for (int rank = 0; rank < size; rank++) {
        size_t count = s->counts[rank];
        /* An empty block may claim any offset. */
        blocks[rank] = (block){!s->offsets ? packed : count ? s->offsets[rank] : 0, count};
        if (__builtin_add_overflow(blocks[rank].offset, count, &packed))
            return fail(TUTTI_INVALID_ARGUMENT, "the size of `%s` overflows at the block for rank %d", name, rank);
        *extent = size_max(*extent, packed);
    }
    return TUTTI_OK;
}

static bool blocks_overlap(block a, block b)
{
    return a.count && b.count && a.offset < b.offset + b.count && b.offset < a.offset + a.count;
}

static tutti_status check_distinct(const block *blocks, int size)
{
    size_t end = 0;
    for (int rank = 0; rank < size; rank++) {
        /* Blocks in ascending order, the usual case, need no search. */
        for (int other = 0; blocks[rank].count && blocks[rank].offset < end && other < rank; other++)
            if (blocks_overlap(blocks[rank], blocks[other]))
                return fail(TUTTI_INVALID_ARGUMENT, "the blocks of `dst` for rank %d and rank %d overlap", other, rank);
        end = size_max(end, blocks[rank].offset + blocks[rank].count);
    }
    return TUTTI_OK;
}

/* Buffers whose extents overlap are fine while their blocks only interleave. */
static tutti_status check_interleaved(const call *c, int size)
{
    size_t element_bytes = c->sig.element_bytes;
    for (int to = 0; to < (c->src_blocks ? size : 1); to++)
        for (int from = 0; from < (c->dst_blocks ? size : 1); from++) {
            block given = call_src_block(c, to);
            block taken = call_dst_block(c, from);
            if (overlap(c->src + given.offset * element_bytes, given.count * element_bytes,
                        c->dst + taken.offset * element_bytes, taken.count * element_bytes))
                return fail_overlap();
        }
    return TUTTI_OK;
}

static bool same_blocks(const block *a, const block *b, int size)
{
    for (int rank = 0; rank < size; rank++)
        if (a[rank].count != b[rank].count || (a[rank].count && a[rank].offset != b[rank].offset))
            return false;
    return true;
}

/* Finds the blocks and the extents, in elements, of the sides that this rank has. */
static ALWAYS_INLINE tutti_status describe_v(tutti_comm *comm, const arguments *a, bool has_src, bool has_dst, call *c,
                                             size_t *src_extent, size_t *dst_extent)
{
    const call_shape *shape = &call_shapes[a->kind];
    block *src_blocks = comm->blocks;
    block *dst_blocks = comm->blocks + comm->size;
    if (has_src && shape->src_blocks) {
        TRY(make_blocks(&a->src, "src", comm->size, src_blocks, src_extent));
        c->src_blocks = src_blocks;
    }
    if (has_dst && shape->dst_blocks) {
        TRY(make_blocks(&a->dst, "dst", comm->size, dst_blocks, dst_extent));
        TRY(check_distinct(dst_blocks, comm->size));
        c->dst_blocks = dst_blocks;
    }
    if (a->kind == CALL_REDUCE_SCATTER)
        c->count = *dst_extent = src_blocks[comm->rank].count;

    size_t given = call_src_block(c, comm->rank).count;
    size_t expected = call_dst_block(c, comm->rank).count;
    if (has_src && has_dst && given != expected)
        return fail(TUTTI_INVALID_ARGUMENT, "it passed %zu elements for itself, but expected %zu", given, expected);
    const block *known = a->kind == CALL_REDUCE_SCATTER ? src_blocks : a->kind == CALL_ALLGATHER ? dst_blocks : NULL;
    c->sig.count = 0;
    for (int rank = 0; known && rank < comm->size; rank++)
        c->sig.count = digest_add(c->sig.count, known[rank].count);
    return TUTTI_OK;
}

/* ---- All forms ---- */

/* For buffers that overlap. */
static tutti_status check_in_place(const tutti_comm *comm, call *c)
{
    size_t element_bytes = c->sig.element_bytes;
    const char *own_src = c->src + call_src_block(c, comm->rank).offset * element_bytes;
    const char *own_dst = c->dst + call_dst_block(c, comm->rank).offset * element_bytes;
    if (c->sig.kind == CALL_ALLTOALL)
        c->in_place = c->src == c->dst && (!c->src_blocks || same_blocks(c->src_blocks, c->dst_blocks, comm->size));
    else
        c->in_place = own_src == own_dst || (c->sig.kind == CALL_REDUCE_SCATTER && c->src == c->dst);
    if (c->in_place)
        return TUTTI_OK;
    return c->sig.form == FORM_V ? check_interleaved(c, comm->size) : fail_overlap();
}

static ALWAYS_INLINE tutti_status describe_type(const tutti_comm *comm, const arguments *a, bool folds, call *c)
{
    if (!folds) {
        TRY(check_type(a->type));
        c->sig.element_bytes = (uint32_t)fold_types[a->type].bytes;
        return TUTTI_OK;
    }
    if (likely((unsigned)a->op < TUTTI_OP_COUNT)) {
        if (unlikely((unsigned)a->type >= TUTTI_TYPE_COUNT || !fold_builtin[a->type][a->op].kernels))
            return fold_refuse(a->type, a->op);
        c->fold = &fold_builtin[a->type][a->op];
    } else {
        TRY(check_user_op(comm, a->type, a->op, &c->fold));
    }
    c->sig.element_bytes = (uint32_t)c->fold->element_bytes;
    return TUTTI_OK;
}

static ALWAYS_INLINE tutti_status describe(tutti_comm *comm, const arguments *a, call *c)
{
    const call_shape shape = call_shapes[a->kind];
    size_t count = shape.src_blocks ? a->dst.count : a->src.count;
    c->sig.count = c->count = count;
    c->src = NULL;
    c->dst = NULL;
    c->src_blocks = c->dst_blocks = NULL;
    c->fold = NULL;
    c->in_place = c->is_arriving = false;
    TRY(describe_type(comm, a, shape.folds, c));
    signature_set_shape(&c->sig, (uint16_t)a->root, a->kind, a->form, a->type, c->fold ? c->fold->op : 0);
    if (shape.from_root || shape.to_root)
        TRY(check_rank(comm->size, a->root, "root"));
    bool has_src = !shape.from_root || comm->rank == a->root;
    bool has_dst = (!shape.to_root || comm->rank == a->root) && (a->kind != CALL_EXSCAN || comm->rank != 0);

    size_t element_bytes = c->sig.element_bytes;
    size_t all_bytes = a->form == FORM_V ? element_bytes : element_bytes * (size_t)comm->size;
    size_t src_count = count;
    size_t dst_count = count;
    if (a->form == FORM_V)
        TRY(describe_v(comm, a, has_src, has_dst, c, &src_count, &dst_count));
    size_t src_bytes = 0;
    size_t dst_bytes = 0;
    if (has_src) {
        TRY(check_buffer(a->src.start, "src", src_count, shape.src_blocks ? all_bytes : element_bytes, &src_bytes));
        c->src = a->src.start;
    }
    if (has_dst) {
        TRY(check_buffer(a->dst.start, "dst", dst_count, shape.dst_blocks ? all_bytes : element_bytes, &dst_bytes));
        c->dst = (char *)a->dst.start;
    }
    if (!overlap(c->src, src_bytes, c->dst, dst_bytes))
        return TUTTI_OK;
    if (!shape.src_blocks && !shape.dst_blocks)
        return (c->in_place = c->src == c->dst) ? TUTTI_OK : fail_overlap();
    return check_in_place(comm, c);
}

static ALWAYS_INLINE tutti_status collective(tutti_comm *comm, arguments a, tutti_request *request)
{
    TRY(check_comm(comm, call_shapes[a.kind].name));
    task t;
    task_init(&t, &collective_kind, comm);
    if (unlikely(describe(comm, &a, &t.call) != TUTTI_OK)) {
        signature_set_shape(&t.call.sig, 0, a.kind, a.form, 0, 0);
        return submit_refusal(&t);
    }
    return submit_collective(&t, request);
}

static ALWAYS_INLINE tutti_status uneven(tutti_comm *comm, call_kind kind, side src, side dst, tutti_type type,
                                         tutti_op op, int root, tutti_request *request)
{
    return collective(comm, (arguments){kind, FORM_V, src, dst, type, op, root}, request);
}

static ALWAYS_INLINE tutti_status regular(tutti_comm *comm, call_kind kind, const void *src, void *dst, size_t count,
                                          tutti_type type, tutti_op op, int root, tutti_request *request)
{
    side given = {.start = src, .count = count};
    side taken = {.start = dst, .count = count};
    return collective(comm, (arguments){kind, FORM_REGULAR, given, taken, type, op, root}, request);
}

tutti_status tutti_barrier(tutti_comm *comm, tutti_request *request)
{
    return regular(comm, CALL_BARRIER, NULL, NULL, 0, TUTTI_U8, 0, 0, request);
}

tutti_status tutti_broadcast(tutti_comm *comm, const void *src, void *dst, size_t count, tutti_type type, int root,
                             tutti_request *request)
{
    return regular(comm, CALL_BROADCAST, src, dst, count, type, 0, root, request);
}

tutti_status tutti_reduce(tutti_comm *comm, const void *src, void *dst, size_t count, tutti_type type, tutti_op op,
                          int root, tutti_request *request)
{
    return regular(comm, CALL_REDUCE, src, dst, count, type, op, root, request);
}

tutti_status tutti_allreduce(tutti_comm *comm, const void *src, void *dst, size_t count, tutti_type type, tutti_op op,
                             tutti_request *request)
{
    return regular(comm, CALL_ALLREDUCE, src, dst, count, type, op, 0, request);
}

tutti_status tutti_scan(tutti_comm *comm, const void *src, void *dst, size_t count, tutti_type type, tutti_op op,
                        tutti_request *request)
{
    return regular(comm, CALL_SCAN, src, dst, count, type, op, 0, request);
}

tutti_status tutti_exscan(tutti_comm *comm, const void *src, void *dst, size_t count, tutti_type type, tutti_op op,
                          tutti_request *request)
{
    return regular(comm, CALL_EXSCAN, src, dst, count, type, op, 0, request);
}

tutti_status tutti_reduce_scatter(tutti_comm *comm, const void *src, void *dst, size_t count, tutti_type type,
                                  tutti_op op, tutti_request *request)
{
    return regular(comm, CALL_REDUCE_SCATTER, src, dst, count, type, op, 0, request);
}

tutti_status tutti_allgather(tutti_comm *comm, const void *src, void *dst, size_t count, tutti_type type,
                             tutti_request *request)
{
    return regular(comm, CALL_ALLGATHER, src, dst, count, type, 0, 0, request);
}

tutti_status tutti_gather(tutti_comm *comm, const void *src, void *dst, size_t count, tutti_type type, int root,
                          tutti_request *request)
{
    return regular(comm, CALL_GATHER, src, dst, count, type, 0, root, request);
}

tutti_status tutti_scatter(tutti_comm *comm, const void *src, void *dst, size_t count, tutti_type type, int root,
                           tutti_request *request)
{
    return regular(comm, CALL_SCATTER, src, dst, count, type, 0, root, request);
}

tutti_status tutti_alltoall(tutti_comm *comm, const void *src, void *dst, size_t count, tutti_type type,
                            tutti_request *request)
{
    return regular(comm, CALL_ALLTOALL, src, dst, count, type, 0, 0, request);
}

tutti_status tutti_reduce_scatterv(tutti_comm *comm, const void *src, void *dst, const size_t *counts, tutti_type type,
                                   tutti_op op, tutti_request *request)
{
    return uneven(comm, CALL_REDUCE_SCATTER, (side){.start = src, .counts = counts}, (side){.start = dst}, type, op, 0,
                  request);
}

tutti_status tutti_allgatherv(tutti_comm *comm, const void *src, size_t src_count, void *dst, const size_t *dst_counts,
                              const size_t *dst_offsets, tutti_type type, tutti_request *request)
{
    return uneven(comm, CALL_ALLGATHER, (side){.start = src, .count = src_count},
                  (side){dst, 0, dst_counts, dst_offsets}, type, 0, 0, request);
}

tutti_status tutti_gatherv(tutti_comm *comm, const void *src, size_t src_count, void *dst, const size_t *dst_counts,
                           const size_t *dst_offsets, tutti_type type, int root, tutti_request *request)
{
    return uneven(comm, CALL_GATHER, (side){.start = src, .count = src_count}, (side){dst, 0, dst_counts, dst_offsets},
                  type, 0, root, request);
}

tutti_status tutti_scatterv(tutti_comm *comm, const void *src, const size_t *src_counts, const size_t *src_offsets,
                            void *dst, size_t dst_count, tutti_type type, int root, tutti_request *request)
{
    return uneven(comm, CALL_SCATTER, (side){src, 0, src_counts, src_offsets}, (side){.start = dst, .count = dst_count},
                  type, 0, root, request);
}

tutti_status tutti_alltoallv(tutti_comm *comm, const void *src, const size_t *src_counts, const size_t *src_offsets,
                             void *dst, const size_t *dst_counts, const size_t *dst_offsets, tutti_type type,
                             tutti_request *request)
{
    return uneven(comm, CALL_ALLTOALL, (side){src, 0, src_counts, src_offsets}, (side){dst, 0, dst_counts, dst_offsets},
                  type, 0, 0, request);
}

tutti_status tutti_refuse(tutti_comm *comm, const char *name, const char *reason)
{
    call_kind kind;
    call_form form;
    TRY(check_comm(comm, "refuse"));
    TRY(check_given(name, "name"));
    TRY(check_given(reason, "reason"));
    TRY(collective_parse(name, &kind, &form));
    task t;
    task_init(&t, &collective_kind, comm);
    signature_set_shape(&t.call.sig, 0, kind, form, 0, 0);
    /* The reason may be the thread's last failure. */
    char text[sizeof failure_last()->text];
    snprintf(text, sizeof text, "%s", reason);
    fail(TUTTI_INVALID_ARGUMENT, "%s", text);
    return submit_refusal(&t);
}

tutti_status tutti_block(size_t length, int parts, int index, size_t *offset, size_t *count)
{
    if (parts < 1 || index < 0 || index >= parts)
        return fail(TUTTI_INVALID_ARGUMENT, "block: there is no block %d of %d parts", index, parts);
    block found = block_of(length, (size_t)parts, (size_t)index);
    if (offset)
        *offset = found.offset;
    if (count)
        *count = found.count;
    return TUTTI_OK;
}
