#include "call.h"

#include "operator.h"

typedef struct {
    const collective *kind;
    PyObject *values[PARAMETER_COUNT];
    hold h;
    const buffer *src; /* null where this rank has none */
    const buffer *dst;
    size_t *sizes; /* the memory of the `v` forms' four arrays */
    call c;
} preparation;

/* ---- Buffers ---- */

/* Where source and result have one size, a single array serves as both. */
static void fill_in_place(preparation *p, bool has_src)
{
    PyObject **values = p->values;
    if (p->kind->src == p->kind->dst && !is_given(values[DST]))
        values[DST] = values[SRC];
    if (!has_src)
        values[SRC] = NULL;
}

static bool open_buffers(preparation *p)
{
    int flags = p->kind->flags;
    int rank = p->h.comm->rank;
    bool has_src = !(flags & FROM_ROOT) || rank == p->c.root;
    bool has_dst = (!(flags & TO_ROOT) || rank == p->c.root) && (!(flags & SKIPS_FIRST) || rank != 0);
    const char *dst_name = is_given(p->values[DST]) || p->kind->src != p->kind->dst ? "dst" : "src";
    fill_in_place(p, has_src);
    PyObject *src = p->values[SRC];
    PyObject *dst = p->values[DST] = has_dst ? p->values[DST] : NULL;
    if (has_src && src != dst) {
        p->src = &p->h.src;
        if (!buffer_open(src, "src", ACCESS_READ, &p->h.order, &p->h.src))
            return false;
    }
    if (!dst)
        return true;
    p->dst = &p->h.dst;
    if (src != dst)
        return buffer_open(dst, dst_name, ACCESS_WRITE, &p->h.order, &p->h.dst) &&
               (!has_src || buffer_check_alike(p->src, p->dst));
    p->src = p->dst;
    return buffer_open(dst, "src", flags & FROM_ROOT ? ACCESS_REWRITE : ACCESS_WRITE, &p->h.order, &p->h.dst);
}

/* ---- Counts ---- */

static bool count_even(const preparation *p, const buffer *b, extent e, const char *name, size_t *count)
{
    size_t size = (size_t)p->h.comm->size;
    *count = e == ONE_BLOCK ? b->count : b->count / size;
    return e == ONE_BLOCK || *count * size == b->count ||
           refuse("`%s` has %zu elements, which do not make equal blocks for %zu ranks", name, b->count, size);
}

/* A reduce-scatter in place leaves its block at the start. */
static bool is_scattered_in_place(const preparation *p)
{
    return p->src == p->dst && p->kind->flags & FOLDS && p->kind->src != ONE_BLOCK;
}

static bool measure_even(preparation *p, size_t units)
{
    size_t given = 0;
    size_t taken = 0;
    if ((p->src && !count_even(p, p->src, p->kind->src, "src", &given)) ||
        (p->dst && !count_even(p, p->dst, p->kind->dst, "dst", &taken)))
        return false;
    if (p->src && p->dst && given != taken && !is_scattered_in_place(p))
        return refuse("`src` has %zu elements, so `dst` needs %zu, but it has %zu", p->src->count,
                      p->kind->dst == ONE_BLOCK ? given : given * (size_t)p->h.comm->size, p->dst->count);
    p->c.src.count = p->c.dst.count = (p->src ? given : taken) * units;
    return true;
}

static bool read_blocks(const preparation *p, const buffer *b, parameter counts, parameter offsets, size_t units,
                        side *s)
{
    int size = p->h.comm->size;
    PyObject *const *values = p->values;
    bool packed = !is_given(values[offsets]);
    if (!read_sizes(values[counts] ? values[counts] : Py_None, parameter_names[counts], size, b->count, s->counts) ||
        (!packed && !read_sizes(values[offsets], parameter_names[offsets], size, b->count, s->offsets)))
        return false;
    size_t end = 0;
    for (int rank = 0; rank < size; rank++) {
        size_t start = packed ? end : s->offsets[rank];
        end = start + s->counts[rank];
        if (end > b->count)
            return refuse("by `%s`, the block for rank %d ends at %zu, but its array has %zu elements",
                          parameter_names[counts], rank, end, b->count);
        s->offsets[rank] = start * units;
        s->counts[rank] *= units;
    }
    return true;
}

static bool measure_uneven(preparation *p, size_t units)
{
    size_t size = (size_t)p->h.comm->size;
    p->sizes = PyMem_Malloc(4 * size * sizeof *p->sizes);
    if (!p->sizes)
        return PyErr_NoMemory();
    side *src = &p->c.src;
    side *dst = &p->c.dst;
    *src = (side){src->data, p->src ? p->src->count * units : 0, p->sizes, p->sizes + size};
    *dst = (side){dst->data, p->dst ? p->dst->count * units : 0, p->sizes + 2 * size, p->sizes + 3 * size};
    if (p->src && p->dst && p->kind->src == p->kind->dst)
        return read_blocks(p, p->src, SRC_COUNTS, SRC_OFFSETS, units, src) &&
               read_blocks(p, p->dst, DST_COUNTS, DST_OFFSETS, units, dst);
    if (p->kind->dst == UNEVEN_BLOCKS)
        return !p->dst || read_blocks(p, p->dst, COUNTS, OFFSETS, units, dst);
    if (p->src && !read_blocks(p, p->src, COUNTS, OFFSETS, units, src))
        return false;
    int rank = p->h.comm->rank;
    return !(p->kind->flags & FOLDS) || dst->count == src->counts[rank] || is_scattered_in_place(p) ||
           refuse("`counts[%d]` is %zu, but `dst` has %zu elements", rank, src->counts[rank], dst->count);
}

/* What lies between the blocks of `dst` is not the call's, and another call may be writing there. */
static bool spare_gaps(const preparation *p, size_t units)
{
    if (p->kind->dst != UNEVEN_BLOCKS || !p->dst || !p->dst->stand_in)
        return true;
    const side *s = &p->c.dst;
    size_t unit_bytes = p->dst->element_bytes / units;
    return strided_confine(p->dst->stand_in, (size_t)p->h.comm->size, s->offsets, s->counts, unit_bytes) ||
           PyErr_NoMemory();
}

/* ---- The call ---- */

static bool prepare(preparation *p)
{
    const collective *kind = p->kind;
    long long root = 0;
    if (!read_integer(p->values[ROOT], "root", 0, p->h.comm->size - 1, &root) ||
        !read_stream(p->values[STREAM], &p->h.order))
        return false;
    p->c.root = (int)root;
    if (!p->values[SRC]) /* a barrier */
        return true;
    if (!open_buffers(p))
        return false;
    const buffer *any = p->src ? p->src : p->dst;
    bool folds = kind->flags & FOLDS;
    if (folds && !read_op(p->values[OP], any, &p->h, &p->c.op))
        return false;
    p->c.type = folds ? any->type : buffer_moved_type(any);
    p->c.src.data = p->src ? p->src->data : NULL;
    p->c.dst.data = p->dst ? p->dst->data : NULL;
    size_t units = folds ? 1 : buffer_moved_units(any);
    if (kind->src != UNEVEN_BLOCKS && kind->dst != UNEVEN_BLOCKS)
        return measure_even(p, units);
    return measure_uneven(p, units) && spare_gaps(p, units);
}

/* A collective that is turned away here must still take its number in the library, or its peers would meet this rank's
 * next call in its place. */
static void count_refusal(const collective *kind, comm_object *comm)
{
    if (!comm->handle || turn_is_taken(comm) || this_thread.folding)
        return;
    PyObject *exception = exception_take();
    PyObject *words = PyObject_Str(exception);
    const char *reason = words ? PyUnicode_AsUTF8AndSize(words, NULL) : NULL;
    PyErr_Clear();
    tutti_comm *handle = comm->handle;
    comm->callers++;
    WITHOUT_GIL(tutti_refuse(handle, kind->parameters.name, reason ? reason : "it has no words"));
    comm->callers--;
    Py_XDECREF(words);
    exception_restore(exception);
}

PyObject *call_collective(const collective *kind, comm_object *comm, PyObject *const *given, Py_ssize_t given_count,
                          PyObject *keywords)
{
    preparation p;
    p.kind = kind;
    memset(p.values, 0, sizeof p.values);
    hold_init(&p.h, comm);
    p.src = p.dst = NULL;
    p.sizes = NULL;
    PyObject **request = &p.values[REQUEST];
    bool ok = comm_check(comm) && arguments_parse(&kind->parameters, given, given_count, keywords, p.values) &&
              prepare(&p) && (!is_given(*request) || request_check_idle(*request)) && turn_check(comm, ONE_THREAD);
    p.c.comm = comm->handle;
    if (ok)
        ok = launch(&p.h, is_given(*request) ? *request : NULL, (deed){kind->function, &p.c});
    else
        count_refusal(kind, comm);
    if (p.sizes)
        PyMem_Free(p.sizes);
    hold_close(&p.h);
    return ok ? Py_NewRef(p.dst ? p.values[DST] : Py_None) : NULL;
}
