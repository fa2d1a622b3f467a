/* From MPI's arguments to Tutti's. Reductions keep their elements; everything else moves bytes, since ranks may
 * describe the same data with different datatypes. An empty or unused buffer may have any address, even MPI_IN_PLACE:
 * some MPIs take that, so a rank that forwarded the call would wait there alone.
 * All inline, for each entry point to cut down to its own case. */
#pragma once

#include "parcel.h"
#include "team.h"

typedef struct {
    char *start;
    size_t count;
    size_t *counts; /* in a `v` form; they last until the team's next call */
    size_t *offsets;
} view;

/* Either may be null, and in place they are the same. */
typedef struct {
    parcel *outgoing; /* to pack before each run */
    parcel *incoming; /* to unpack after it */
} luggage;

typedef struct {
    call_kind kind;
    view src;
    view dst;
    tutti_type type;
    tutti_op op;
    int root;
    bool empty;          /* no rank has anything to move or to wait for */
    const char *problem; /* why this rank alone cannot make the call, or null */
    luggage luggage;
} translation;

static inline void luggage_drop(luggage *l)
{
    if (!l->outgoing && !l->incoming)
        return;
    if (l->outgoing != l->incoming)
        parcel_destroy(l->outgoing);
    parcel_destroy(l->incoming);
    *l = (luggage){0};
}

#define SHAPE(KIND, Name, name, shape) [KIND] = (shape),
static const unsigned char shapes[] = {EACH_COLLECTIVE(SHAPE)};

static inline MPI_Count count_at(const call *c, const side *s, int rank)
{
    return c->large ? ((const MPI_Count *)s->counts)[rank] : ((const int *)s->counts)[rank];
}

static inline intptr_t place_at(const call *c, const side *s, int rank)
{
    return c->large ? ((const MPI_Aint *)s->places)[rank] : ((const int *)s->places)[rank];
}

/* MPI_BOTTOM is null, and places may be negative. */
static inline char *shifted(const void *start, intptr_t bytes)
{
    return (char *)((intptr_t)start + bytes);
}

/* Stores each rank's count times `unit`, and their sum. */
static inline bool read_counts(const call *c, const side *s, int size, size_t unit, size_t *counts, size_t *total)
{
    *total = 0;
    for (int rank = 0; s->counts && rank < size; rank++)
        if (count_at(c, s, rank) < 0 || __builtin_mul_overflow(count_at(c, s, rank), unit, &counts[rank]) ||
            __builtin_add_overflow(*total, counts[rank], total))
            return false;
    return s->counts && *total <= PTRDIFF_MAX;
}

static inline parcel *stage(MPI_Datatype type, const type_layout *layout, int piece_count, size_t bytes, view *v,
                            translation *out)
{
    parcel *p = parcel_create(type, layout, piece_count, bytes);
    if (p)
        v->start = p->packed;
    else
        out->problem = "out of memory to pack a datatype";
    *(v == &out->src ? &out->luggage.outgoing : &out->luggage.incoming) = p;
    return p;
}

/* Pairs with gaps are folded into a parcel, from which all but the gaps is copied. */
static inline reason spare_gaps(const call *c, translation *out)
{
    size_t count = out->dst.count;
    type_layout layout = {.extent = (MPI_Count)tutti_type_bytes(out->type)};
    ptrdiff_t bytes;
    if (__builtin_mul_overflow(count, layout.extent, &bytes))
        return BAD_ARGUMENT;
    if (!count || !c->dst.start)
        return HANDLED;
    parcel *p = stage(native.datatype_null, &layout, 1, (size_t)bytes, &out->dst, out);
    if (p)
        p->pieces[0] = (parcel_piece){(char *)c->dst.start, count};
    return HANDLED;
}

static inline reason translate_fold(const call *c, team *t, translation *out)
{
    reason why = type_find_fold(c->src.type, c->all.op, &out->type, &out->op);
    if (why != HANDLED)
        return why;
    bool has_dst = c->kind == REDUCE ? t->rank == out->root : c->kind != EXSCAN || t->rank != 0;
    bool in_place = c->src.start == MPI_IN_PLACE;
    out->dst.start = (char *)c->dst.start;
    out->src.start = (char *)(in_place ? c->dst.start : c->src.start);
    if (c->kind == REDUCE_SCATTER) {
        out->src.counts = t->scratch;
        if (!read_counts(c, &c->src, t->size, 1, out->src.counts, &out->src.count))
            return BAD_ARGUMENT;
    } else {
        if (c->src.count < 0)
            return BAD_ARGUMENT;
        out->src.count = (size_t)c->src.count;
    }
    out->empty = !out->src.count;
    out->dst.count = c->kind == REDUCE_SCATTER ? out->src.counts[t->rank] : out->src.count;
    if ((out->src.start == MPI_IN_PLACE || (in_place && c->kind == REDUCE && !has_dst)) && out->src.count)
        return BAD_ARGUMENT;
    if (has_dst && out->dst.start == MPI_IN_PLACE && out->dst.count)
        return BAD_ARGUMENT;
    bool has_gaps = out->type == TUTTI_I16_LOC || out->type == TUTTI_I64_LOC || out->type == TUTTI_F64_LOC;
    return __builtin_expect(has_gaps, 0) && has_dst ? spare_gaps(c, out) : HANDLED;
}

static inline bool view_even(const side *s, int block_count, view *v, translation *out)
{
    type_layout layout;
    ptrdiff_t bytes;
    v->start = (char *)s->start;
    if (s->count < 0 || !type_describe(s->type, &layout) || __builtin_mul_overflow(s->count, layout.bytes, &v->count) ||
        __builtin_mul_overflow(v->count, block_count, &bytes) || (s->start == MPI_IN_PLACE && bytes))
        return false;
    parcel *p = layout.dense || !bytes ? NULL : stage(s->type, &layout, 1, (size_t)bytes, v, out);
    if (p)
        p->pieces[0] = (parcel_piece){(char *)s->start, (size_t)s->count * (size_t)block_count};
    return true;
}

static inline bool view_uneven(const call *c, const side *s, team *t, view *v, translation *out)
{
    type_layout layout;
    size_t bytes;
    v->counts = t->scratch + (v == &out->src ? 0 : 2 * t->size);
    v->offsets = v->counts + t->size;
    if (!s->places || !type_describe(s->type, &layout) ||
        !read_counts(c, s, t->size, layout.bytes, v->counts, &bytes) || (s->start == MPI_IN_PLACE && bytes))
        return false;
    intptr_t lowest = 0;
    for (int rank = 0; rank < t->size; rank++)
        if (v->counts[rank] && place_at(c, s, rank) < lowest)
            lowest = place_at(c, s, rank);
    v->start = shifted(s->start, lowest * layout.extent);
    parcel *p = layout.dense || !bytes ? NULL : stage(s->type, &layout, t->size, bytes, v, out);
    size_t packed = 0;
    for (int rank = 0; rank < t->size; packed += v->counts[rank++]) {
        intptr_t place = v->counts[rank] ? place_at(c, s, rank) : lowest;
        v->offsets[rank] = p ? packed : (size_t)(place - lowest) * layout.bytes;
        if (p)
            p->pieces[rank] = (parcel_piece){shifted(s->start, place * layout.extent), (size_t)count_at(c, s, rank)};
    }
    v->count = v->counts[t->rank];
    /* Only here does every rank know all counts. */
    out->empty = c->kind == ALLGATHERV && !bytes;
    return true;
}

static inline bool view_side(const call *c, const side *s, team *t, unsigned blocks, view *v, translation *out)
{
    unsigned shape = shapes[c->kind];
    if ((shape & blocks) && (shape & V_FORM))
        return view_uneven(c, s, t, v, out);
    return view_even(s, shape & blocks ? t->size : 1, v, out);
}

static inline view own_block(const view *v, int rank)
{
    size_t offset = v->offsets ? v->offsets[rank] : (size_t)rank * v->count;
    return (view){.start = shifted(v->start, (intptr_t)offset), .count = v->count};
}

static inline reason translate_copy(const call *c, team *t, translation *out)
{
    unsigned shape = shapes[c->kind];
    bool is_root = t->rank == out->root;
    bool has_src = !(shape & FROM_ROOT) || is_root;
    bool has_dst = c->kind == BCAST ? !is_root : !(shape & TO_ROOT) || is_root;
    const side *src = c->kind == BCAST ? &c->dst : &c->src;
    bool in_place = has_src && has_dst && (shape & FROM_ROOT ? c->dst.start : src->start) == MPI_IN_PLACE;
    bool reads_src = has_src && !(in_place && !(shape & FROM_ROOT));
    bool reads_dst = has_dst && !(in_place && (shape & FROM_ROOT));
    if ((reads_src && !view_side(c, src, t, SRC_BLOCKS, &out->src, out)) ||
        (reads_dst && !view_side(c, &c->dst, t, DST_BLOCKS, &out->dst, out)))
        return BAD_ARGUMENT;

    if (!reads_dst) {
        out->dst = in_place ? own_block(&out->src, t->rank) : out->src;
    } else if (in_place) {
        out->src = shape & SRC_BLOCKS ? out->dst : own_block(&out->dst, t->rank);
        out->luggage.outgoing = out->luggage.incoming;
    } else if (!has_src) {
        out->src = out->dst;
    } else if (out->src.count != out->dst.count) {
        /* Without a root every rank of a regular call sees this, and MPI may put up with it. */
        if (!(shape & (FROM_ROOT | TO_ROOT | V_FORM)))
            return BAD_ARGUMENT;
        out->problem = "it sends itself more or fewer bytes than it receives from itself";
    }
    out->empty |= !(shape & V_FORM) && !out->src.count;
    return HANDLED;
}

/* Holds luggage only if it returns HANDLED. */
static inline reason translate(const call *c, team *t, translation *out)
{
    unsigned shape = shapes[c->kind];
    out->kind = c->kind;
    out->src = out->dst = (view){0};
    out->type = TUTTI_U8;
    out->root = shape & (FROM_ROOT | TO_ROOT) ? c->all.root : 0;
    out->empty = false;
    out->problem = NULL;
    out->luggage = (luggage){0};
    if (out->root < 0 || out->root >= t->size)
        return BAD_ARGUMENT;
    if (c->kind == BARRIER)
        return HANDLED;
    reason why = shape & FOLDS ? translate_fold(c, t, out) : translate_copy(c, t, out);
    if (why != HANDLED)
        luggage_drop(&out->luggage);
    return why;
}

/* Makes the call. */
static inline tutti_status translation_issue(const translation *t, tutti_comm *comm, tutti_request *request)
{
    const view *s = &t->src;
    const view *d = &t->dst;
    switch (t->kind) {
    case BCAST:
        return tutti_broadcast(comm, s->start, d->start, s->count, t->type, t->root, request);
    case GATHER:
        return tutti_gather(comm, s->start, d->start, s->count, t->type, t->root, request);
    case GATHERV:
        return tutti_gatherv(comm, s->start, s->count, d->start, d->counts, d->offsets, t->type, t->root, request);
    case SCATTER:
        return tutti_scatter(comm, s->start, d->start, s->count, t->type, t->root, request);
    case SCATTERV:
        return tutti_scatterv(comm, s->start, s->counts, s->offsets, d->start, d->count, t->type, t->root, request);
    case ALLGATHER:
        return tutti_allgather(comm, s->start, d->start, s->count, t->type, request);
    case ALLGATHERV:
        return tutti_allgatherv(comm, s->start, s->count, d->start, d->counts, d->offsets, t->type, request);
    case ALLTOALL:
        return tutti_alltoall(comm, s->start, d->start, s->count, t->type, request);
    case ALLTOALLV:
        return tutti_alltoallv(comm, s->start, s->counts, s->offsets, d->start, d->counts, d->offsets, t->type,
                               request);
    case REDUCE:
        return tutti_reduce(comm, s->start, d->start, s->count, t->type, t->op, t->root, request);
    case ALLREDUCE:
        return tutti_allreduce(comm, s->start, d->start, s->count, t->type, t->op, request);
    case REDUCE_SCATTER:
        return tutti_reduce_scatterv(comm, s->start, d->start, s->counts, t->type, t->op, request);
    case REDUCE_SCATTER_BLOCK:
        return tutti_reduce_scatter(comm, s->start, d->start, s->count, t->type, t->op, request);
    case SCAN:
        return tutti_scan(comm, s->start, d->start, s->count, t->type, t->op, request);
    case EXSCAN:
        return tutti_exscan(comm, s->start, d->start, s->count, t->type, t->op, request);
    default:
        return tutti_barrier(comm, request);
    }
}
