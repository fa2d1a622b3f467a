#include "collectives.h"

#include "call.h"

/* Defines the method NAME_method(), which calls tutti_NAME(comm, ARGUMENTS, request) with the fields of a call `c`. */
#define COLLECTIVE(name, arguments, src_extent, dst_extent, flags, required, positional, ...)                          \
    static tutti_status name##_deed(const void *described, tutti_request *request)                                     \
    {                                                                                                                  \
        const call *c = described;                                                                                     \
        return tutti_##name(c->comm, SPREAD arguments, request);                                                       \
    }                                                                                                                  \
    static PyObject *name##_method(comm_object *comm, PyObject *const *given, Py_ssize_t count, PyObject *keywords)    \
    {                                                                                                                  \
        static const collective kind = {{#name, required, positional, {__VA_ARGS__, REQUEST, STREAM}},                 \
                                        src_extent,                                                                    \
                                        dst_extent,                                                                    \
                                        flags,                                                                         \
                                        name##_deed};                                                                  \
        return call_collective(&kind, comm, given, count, keywords);                                                   \
    }
#define SPREAD(...) __VA_ARGS__

#define EVEN c->src.data, c->dst.data, c->src.count, c->type
#define SRC_BLOCK c->src.data, c->src.count
#define DST_BLOCK c->dst.data, c->dst.count
#define SRC_BLOCKS c->src.data, c->src.counts, c->src.offsets
#define DST_BLOCKS c->dst.data, c->dst.counts, c->dst.offsets

COLLECTIVE(broadcast, (EVEN, c->root), ONE_BLOCK, ONE_BLOCK, FROM_ROOT, 1, 2, SRC, DST, ROOT)
COLLECTIVE(reduce, (EVEN, c->op, c->root), ONE_BLOCK, ONE_BLOCK, FOLDS | TO_ROOT, 1, 2, SRC, DST, OP, ROOT)
COLLECTIVE(allreduce, (EVEN, c->op), ONE_BLOCK, ONE_BLOCK, FOLDS, 1, 2, SRC, DST, OP)
COLLECTIVE(scan, (EVEN, c->op), ONE_BLOCK, ONE_BLOCK, FOLDS, 1, 2, SRC, DST, OP)
COLLECTIVE(exscan, (EVEN, c->op), ONE_BLOCK, ONE_BLOCK, FOLDS | SKIPS_FIRST, 1, 2, SRC, DST, OP)
COLLECTIVE(reduce_scatter, (EVEN, c->op), EVEN_BLOCKS, ONE_BLOCK, FOLDS, 2, 2, SRC, DST, OP)
COLLECTIVE(allgather, (EVEN), ONE_BLOCK, EVEN_BLOCKS, 0, 2, 2, SRC, DST)
COLLECTIVE(gather, (EVEN, c->root), ONE_BLOCK, EVEN_BLOCKS, TO_ROOT, 2, 2, SRC, DST, ROOT)
COLLECTIVE(scatter, (EVEN, c->root), EVEN_BLOCKS, ONE_BLOCK, FROM_ROOT, 2, 2, SRC, DST, ROOT)
COLLECTIVE(alltoall, (EVEN), EVEN_BLOCKS, EVEN_BLOCKS, 0, 1, 2, SRC, DST)
COLLECTIVE(reduce_scatterv, (c->src.data, c->dst.data, c->src.counts, c->type, c->op), UNEVEN_BLOCKS, ONE_BLOCK, FOLDS,
           3, 3, SRC, DST, COUNTS, OP)
COLLECTIVE(allgatherv, (SRC_BLOCK, DST_BLOCKS, c->type), ONE_BLOCK, UNEVEN_BLOCKS, 0, 3, 4, SRC, DST, COUNTS, OFFSETS)
COLLECTIVE(gatherv, (SRC_BLOCK, DST_BLOCKS, c->type, c->root), ONE_BLOCK, UNEVEN_BLOCKS, TO_ROOT, 2, 4, SRC, DST,
           COUNTS, OFFSETS, ROOT)
COLLECTIVE(scatterv, (SRC_BLOCKS, DST_BLOCK, c->type, c->root), UNEVEN_BLOCKS, ONE_BLOCK, FROM_ROOT, 2, 4, SRC, DST,
           COUNTS, OFFSETS, ROOT)
COLLECTIVE(alltoallv, (SRC_BLOCKS, DST_BLOCKS, c->type), UNEVEN_BLOCKS, UNEVEN_BLOCKS, 0, 4, 6, SRC, DST, SRC_COUNTS,
           DST_COUNTS, SRC_OFFSETS, DST_OFFSETS)

static tutti_status barrier_deed(const void *described, tutti_request *request)
{
    return tutti_barrier(((const call *)described)->comm, request);
}

static PyObject *barrier_method(comm_object *comm, PyObject *const *given, Py_ssize_t count, PyObject *keywords)
{
    static const collective kind = {.parameters = {"barrier", 0, 0, {REQUEST}}, .function = barrier_deed};
    return call_collective(&kind, comm, given, count, keywords);
}

#define ENTRY(name, parameters, text)                                                                                  \
    {                                                                                                                  \
#name, METHOD(name##_method), METH_FASTCALL | METH_KEYWORDS,                                                   \
            #name "($self, /, " parameters " request=None, stream=None)\n--\n\n" text                                  \
    }

PyMethodDef collective_methods[] = {
    {"barrier", METHOD(barrier_method), METH_FASTCALL | METH_KEYWORDS,
     "barrier($self, /, *, request=None)\n--\n\nFinishes once every rank has called it."},
    ENTRY(broadcast, "src, dst=None, *, root=0,", "Copies the root's `src` to every `dst`, or to every `src`."),
    ENTRY(reduce, "src, dst=None, *, op='sum', root=0,", "Folds every `src` into the root's `dst`, or in place."),
    ENTRY(allreduce, "src, dst=None, *, op='sum',", "Folds every `src` into every `dst`, or in place."),
    ENTRY(scan, "src, dst=None, *, op='sum',", "Rank r gets the fold of ranks 0 to r, in `dst` or in place."),
    ENTRY(exscan, "src, dst=None, *, op='sum',", "Rank r gets the fold of ranks 0 to r - 1, in `dst` or in place."),
    ENTRY(reduce_scatter, "src, dst, *, op='sum',", "Rank r gets the fold of everyone's block r of `src`."),
    ENTRY(allgather, "src, dst, *,", "Rank r's `src` becomes block r of every `dst`."),
    ENTRY(gather, "src, dst, *, root=0,", "Rank r's `src` becomes block r of the root's `dst`. Others may pass None."),
    ENTRY(scatter, "src, dst, *, root=0,", "Block r of the root's `src` becomes rank r's `dst`. Others may pass None."),
    ENTRY(alltoall, "src, dst=None, *,", "Block j of rank i's `src` becomes block i of rank j's `dst`, or `src`."),
    ENTRY(reduce_scatterv, "src, dst, counts, *, op='sum',", "reduce_scatter() with `counts[r]` elements in block r."),
    ENTRY(allgatherv, "src, dst, counts, offsets=None, *,",
          "allgather() with block r at `offsets[r]` of `dst`, or packed, and of `counts[r]` elements."),
    ENTRY(gatherv, "src, dst, counts=None, offsets=None, *, root=0,",
          "gather() with blocks as in allgatherv(), which only the root describes."),
    ENTRY(scatterv, "src, dst, counts=None, offsets=None, *, root=0,",
          "scatter() with block r at `offsets[r]` of the root's `src`, or packed, and of `counts[r]` elements."),
    ENTRY(alltoallv, "src, dst, src_counts, dst_counts, src_offsets=None, dst_offsets=None, *,",
          "alltoall() with a count for each block, and blocks at their offsets or packed."),
    {0},
};
