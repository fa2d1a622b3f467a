/* Cuts a pass into pieces that the kernels take: few sources, whole steps, and aligned streaming stores. */
#include "base/compiler.h"
#include "fold/kernels.h"
#include "fold/processor.h"

#include <stdatomic.h>
#include <string.h>

enum {
    TILE_BYTES = 2048, /* an intermediate result that stays in the first-level cache */
    /* Below these, aligning to cache lines costs more than it gains. */
    LEAST_STREAMED_BYTES = 512,
    LEAST_ALIGNED_BYTES = 2048,
};

static bool is_long(size_t bytes, bool stream)
{
    return bytes >= (stream ? LEAST_STREAMED_BYTES : LEAST_ALIGNED_BYTES);
}

static const kernel_set *chosen_set(void)
{
    return atomic_load_explicit(&fold_chosen_set, memory_order_relaxed);
}

static size_t bytes_to_line(const void *address)
{
    return -(uintptr_t)address % LINE_BYTES;
}

static void *skip(void *optional, size_t bytes)
{
    return optional ? (char *)optional + bytes : NULL;
}

static ALWAYS_INLINE void run_range(const fold *f, const fold_pass *pass, size_t first, size_t end, bool stream)
{
    const fold_kernels *kernels = f->kernels;
    size_t from = first * f->element_bytes;
    size_t to = end * f->element_bytes;
    size_t rest = (to - from) & (kernels->vector.step_bytes - 1);
    if (to - rest > from)
        kernels->vector.run(f, pass, from, to - rest, stream);
    if (rest == 0)
        return;
    if (rest <= kernels->scalar.most_bytes && is_plain_pair(pass))
        kernels->scalar.run(f, pass, to - rest, to);
    else
        chosen_set()->run_padded(f, pass, to - rest, to);
}

/* Elements `first`..`first + count` of any number of sources, into a tile. Subtrees whose size is a power of two are
 * leaves of the one tree in their turn. */
static void run_tile(const fold *f, const fold_pass *pass, size_t first, size_t count, void *tile)
{
    _Alignas(LINE_BYTES) char subtrees[KERNEL_MAX_SOURCES][TILE_BYTES];
    const void *sources[KERNEL_MAX_SOURCES];
    bool is_partial[KERNEL_MAX_SOURCES];
    size_t span = 1;
    while (span * KERNEL_MAX_SOURCES < (size_t)pass->source_count)
        span *= KERNEL_MAX_SOURCES;

    fold_pass top = {sources, is_partial, .ranks = pass->ranks, .dst = tile};
    for (size_t leaf = 0; leaf < (size_t)pass->source_count; leaf += span) {
        int i = top.source_count++;
        fold_pass subtree = {pass->sources + leaf, pass->is_partial ? pass->is_partial + leaf : NULL,
                             .source_count = (int)size_min(span, pass->source_count - leaf)};
        if (subtree.source_count == 1) {
            sources[i] = (const char *)subtree.sources[0] + first * source_bytes(f, &subtree, 0);
            is_partial[i] = subtree.is_partial && subtree.is_partial[0];
        } else {
            run_tile(f, &subtree, first, count, subtrees[i]);
            sources[i] = subtrees[i];
            is_partial[i] = true;
        }
    }
    run_range(f, &top, 0, count, false);
}

static void copy_unfenced(const char *src, size_t bytes, bool stream, char *dst, const char *next)
{
    size_t head = size_min(bytes_to_line(dst), bytes);
    size_t end = bytes - (bytes - head) % LINE_BYTES;
    memmove(dst, src, head);
    chosen_set()->copy_lines(src + head, end - head, stream, dst + head, next);
    memmove(dst + end, src + end, bytes - end);
}

static void run_tiled(const fold *f, const fold_pass *pass)
{
    _Alignas(LINE_BYTES) char tile[TILE_BYTES];
    size_t tile_count = count_in(TILE_BYTES, f->partial_bytes);
    size_t bytes = result_bytes(f, pass);
    for (size_t first = 0; first < pass->count; first += tile_count) {
        size_t count = size_min(tile_count, pass->count - first);
        run_tile(f, pass, first, count, tile);
        copy_unfenced(tile, count * bytes, pass->stream, skip(pass->dst, first * bytes), NULL);
        if (pass->copy)
            memcpy(skip(pass->copy, first * bytes), tile, count * bytes);
    }
}

/* Peels elements off the front until `dst` is on a cache line, if whole elements can do that. */
static __attribute__((noinline)) void run_long(const fold *f, const fold_pass *pass)
{
    size_t bytes = result_bytes(f, pass);
    size_t head = bytes_to_line(pass->dst);
    if (pass->source_count > KERNEL_MAX_SOURCES || (pass->stream && (head & (bytes - 1)))) {
        run_tiled(f, pass);
    } else {
        run_range(f, pass, 0, count_in(head, bytes), false);
        run_range(f, pass, count_in(head, bytes), pass->count, pass->stream);
    }
    if (pass->stream)
        stream_fence();
}

/* Where a partial is an element by another name, saying so leads to the kernels' quickest loops. */
static fold_pass without_partials(const fold *f, const fold_pass *pass)
{
    fold_pass plain = *pass;
    if (!f->private)
        plain.is_partial = NULL;
    if (f->op != TUTTI_AVG)
        plain.ranks = 1;
    return plain;
}

/* One source alone, as at the start of a scan. The later operators, bool and the widened types would still tidy it. */
static bool only_copies(const fold *f, const fold_pass *pass)
{
    return pass->source_count == 1 && pass->ranks <= 1 && !pass->copy && f->op <= TUTTI_BXOR && f->type != TUTTI_BOOL &&
           f->partial_bytes == f->element_bytes && !f->private;
}

static __attribute__((noinline)) tutti_status run_any(const fold *f, const fold_pass *pass)
{
    if (unlikely(only_copies(f, pass))) {
        if (pass->dst != pass->sources[0])
            fold_copy(pass->sources[0], pass->count * f->element_bytes, pass->stream, pass->dst, NULL);
        return TUTTI_OK;
    }
    fold_pass plain;
    if (unlikely(pass->is_partial || !pass->ranks) && f->partial_bytes == f->element_bytes) {
        plain = without_partials(f, pass);
        pass = &plain;
    }
    if (!is_long(pass->count * f->element_bytes, pass->stream) && pass->source_count <= KERNEL_MAX_SOURCES)
        run_range(f, pass, 0, pass->count, false);
    else
        run_long(f, pass);
    return TUTTI_OK;
}

static COLD tutti_status run_in_standard_mode(const fold *f, const fold_pass *pass)
{
    float_mode callers = float_mode_get();
    float_mode_set(FLOAT_MODE_STANDARD);
    run_any(f, pass);
    float_mode_set(callers);
    return TUTTI_OK;
}

tutti_status fold_run(const fold *f, const fold_pass *pass)
{
    if (unlikely(f->op == FOLD_USER))
        return fold_run_user(f, pass);
    const fold_kernels *kernels = f->kernels;
    if (kernels->floating && unlikely(!float_mode_is_standard(float_mode_get())))
        return run_in_standard_mode(f, pass);
    size_t bytes = pass->count * f->element_bytes;
    if (likely(bytes && bytes <= kernels->scalar.most_bytes && is_plain_pair(pass)))
        return kernels->scalar.run(f, pass, 0, bytes);
    return run_any(f, pass);
}

/* The C library copies long ranges with `rep movsb`. On some processors that is twenty times slower when `dst` lies 1
 * to 31 bytes further into its page than `src`, as a buffer from malloc() does beside a slot. */
static bool trails_closely(const void *src, const void *dst)
{
    return ((uintptr_t)dst - (uintptr_t)src - 1) % 4096 < 31;
}

void fold_copy(const void *src, size_t bytes, bool stream, void *dst, const void *next)
{
    if (unlikely(is_long(bytes, stream) && (stream || trails_closely(src, dst)))) {
        copy_unfenced(src, bytes, stream, dst, next);
        if (stream)
            stream_fence();
    } else if (likely(bytes)) {
        memmove(dst, src, bytes);
    }
}
