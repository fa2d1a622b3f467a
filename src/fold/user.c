/* The one tree with a user's function, which overwrites its right operand. So the rightmost leaf of each subtree is
 * copied to a tile, and the subtrees on its left are folded into it. Cost: a tile per level of the tree. */
#include "base/failure.h"
#include "fold/kernels.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

enum { STACK_BYTES = 16384 };

/* The part of a pass that fits a tile. */
typedef struct {
    const fold *f;
    size_t offset;
    size_t count;
    size_t tile_bytes;
} slice;

void fold_make_user(tutti_op_function *function, void *context, size_t element_bytes, fold *out)
{
    static const fold_kernels none;
    *out = (fold){
        .kernels = &none,
        .element_bytes = element_bytes,
        .partial_bytes = element_bytes,
        .type = TUTTI_OPAQUE,
        .op = FOLD_USER,
        .user = {.function = function, .context = context},
    };
}

/* A type's alignment divides its size, and malloc() gives no more than that of max_align_t. */
static bool is_aligned(const void *address, size_t element_bytes)
{
    size_t alignment = size_min(element_bytes & -element_bytes, alignof(max_align_t));
    return ((uintptr_t)address & (alignment - 1)) == 0;
}

static int levels_over(int leaves)
{
    return leaves == 1 ? 0 : 32 - __builtin_clz(leaves - 1);
}

/* Leaves the result in `tile`, and uses the tiles after it. */
static void fold_subtree(const slice *s, const void *const *sources, int leaves, char *tile)
{
    const void *left = (const char *)sources[0] + s->offset;
    if (leaves == 1) {
        memcpy(tile, left, s->count * s->f->element_bytes);
        return;
    }
    int split = 1 << (levels_over(leaves) - 1);
    fold_subtree(s, sources + split, leaves - split, tile);
    if (split > 1 || !is_aligned(left, s->f->element_bytes)) {
        fold_subtree(s, sources, split, tile + s->tile_bytes);
        left = tile + s->tile_bytes;
    }
    s->f->user.function(left, tile, s->count, s->f->user.context);
}

/* What an aborting function left in the tile must reach no rank. */
static tutti_status fold_slices(const fold *f, const fold_pass *pass, size_t tile_bytes, char *tiles)
{
    size_t tile_count = tile_bytes / f->element_bytes;
    for (size_t first = 0; first < pass->count; first += tile_count) {
        slice s = {f, first * f->element_bytes, size_min(tile_count, pass->count - first), tile_bytes};
        fold_subtree(&s, pass->sources, pass->source_count, tiles);
        if (f->user.aborted && *f->user.aborted)
            return fail(TUTTI_ABORTED, "the communicator was aborted during a fold");
        fold_copy(tiles, s.count * f->element_bytes, pass->stream, (char *)pass->dst + s.offset, NULL);
        if (pass->copy)
            fold_copy(tiles, s.count * f->element_bytes, false, (char *)pass->copy + s.offset, NULL);
    }
    return TUTTI_OK;
}

tutti_status fold_run_user(const fold *f, const fold_pass *pass)
{
    if (pass->count == 0)
        return TUTTI_OK;
    size_t tiles = levels_over(pass->source_count) + 1;
    size_t tile_bytes = STACK_BYTES / tiles / LINE_BYTES * LINE_BYTES;
    if (f->element_bytes <= tile_bytes) {
        alignas(LINE_BYTES) char stack[STACK_BYTES];
        return fold_slices(f, pass, tile_bytes, stack);
    }
    char *heap = reallocarray(NULL, tiles, f->element_bytes);
    if (!heap)
        return fail_memory();
    tutti_status status = fold_slices(f, pass, f->element_bytes, heap);
    free(heap);
    return status;
}
