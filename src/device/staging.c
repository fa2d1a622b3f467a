#include "device/staging.h"

#include "plan/stages.h"

#include <stdlib.h>

/* Of each block. Shorter copies fall well below the link's rate. */
#define PIECE_BYTES MIB

/* `src` or `dst`. In the mirror its blocks are packed. */
typedef struct {
    int block_count; /* 0 unless it is on the device */
    block (*block_of)(const call *c, int peer);
    int spared; /* a block that need not be copied, or -1 */
    size_t longest;
    size_t bytes;
} side;

struct staging {
    queue queue;
    mirror *mirror;
    call given;
    call *staged;
    side src;
    side dst;
    size_t piece; /* in columns */
    size_t piece_count;
    size_t fetched_count;
    size_t delivered;
    block packed[];
};

static int src_block_count(const call *c, int size)
{
    return !c->src ? 0 : call_shapes[c->sig.kind].src_blocks ? size : 1;
}

static int dst_block_count(const call *c, int size)
{
    return !c->dst ? 0 : call_shapes[c->sig.kind].dst_blocks ? size : 1;
}

static extent extent_of(const call *c, const char *start, int block_count, block (*find)(const call *, int))
{
    size_t first = SIZE_MAX;
    size_t end = 0;
    for (int peer = 0; peer < block_count; peer++) {
        block b = find(c, peer);
        first = b.count ? size_min(first, b.offset) : first;
        end = b.count ? size_max(end, b.offset + b.count) : end;
    }
    return end ? (extent){start + first * c->sig.element_bytes, (end - first) * c->sig.element_bytes} : (extent){0};
}

extent call_src_extent(const call *c, int size)
{
    return extent_of(c, c->src, src_block_count(c, size), call_src_block);
}

extent call_dst_extent(const call *c, int size)
{
    return extent_of(c, c->dst, dst_block_count(c, size), call_dst_block);
}

static side pack(const call *c, int block_count, block (*find)(const call *, int), block *packed)
{
    side d = {.block_count = block_count, .block_of = find, .spared = -1};
    size_t total = 0;
    for (int peer = 0; peer < block_count; peer++) {
        packed[peer] = (block){total, find(c, peer).count};
        total += packed[peer].count;
        d.longest = size_max(d.longest, packed[peer].count);
    }
    d.bytes = total * c->sig.element_bytes;
    return d;
}

/* Copies columns `first` to `end` of a side, from one call's buffer to the other's, in as few copies as can be. */
static tutti_status copy_columns(queue q, const side *d, size_t first, size_t end, const call *from, const char *src,
                                 const call *to, char *dst)
{
    size_t element_bytes = from->sig.element_bytes;
    const char *run_src = NULL;
    char *run_dst = NULL;
    size_t run_bytes = 0;
    for (int peer = 0; peer < d->block_count; peer++) {
        block b = d->block_of(from, peer);
        if (peer == d->spared || first >= size_min(b.count, end))
            continue;
        const char *next_src = src + (b.offset + first) * element_bytes;
        char *next_dst = dst + (d->block_of(to, peer).offset + first) * element_bytes;
        if (!run_bytes || next_src != run_src + run_bytes || next_dst != run_dst + run_bytes) {
            if (run_bytes)
                TRY(driver_of(q)->copy(q, run_src, run_bytes, run_dst));
            run_src = next_src;
            run_dst = next_dst;
            run_bytes = 0;
        }
        run_bytes += (size_min(b.count, end) - first) * element_bytes;
    }
    return run_bytes ? driver_of(q)->copy(q, run_src, run_bytes, run_dst) : TUTTI_OK;
}

static tutti_status download(staging *s)
{
    for (size_t i = 0; i < s->piece_count; i++) {
        TRY(copy_columns(s->queue, &s->src, i * s->piece, (i + 1) * s->piece, &s->given, s->given.src, s->staged,
                         (char *)s->staged->src));
        TRY(mirror_mark(s->mirror, s->queue, i));
    }
    return TUTTI_OK;
}

static tutti_status redirect(staging *s, int size)
{
    call *c = s->staged;
    const call_shape *shape = &call_shapes[c->sig.kind];
    bool in_place = s->src.block_count && s->dst.block_count && !shape->src_blocks && !shape->dst_blocks;
    size_t dst_offset = in_place ? 0 : round_up(s->src.bytes, LINE_BYTES);
    TRY(mirror_take(s->queue.device, dst_offset + s->dst.bytes, &s->mirror));
    if (s->src.block_count) {
        c->src = mirror_memory(s->mirror);
        c->src_blocks = c->src_blocks ? s->packed : NULL;
    }
    if (s->dst.block_count) {
        c->dst = mirror_memory(s->mirror) + dst_offset;
        c->dst_blocks = c->dst_blocks ? s->packed + size : NULL;
    }
    if (s->src.block_count || s->dst.block_count)
        c->in_place = in_place;
    return TUTTI_OK;
}

tutti_status staging_start(const site *where, int rank, int size, call *c, staging **out)
{
    staging *s = malloc(sizeof *s + 2 * (size_t)size * sizeof(block));
    if (!s)
        return fail_memory();
    *s = (staging){.queue = where->queue, .given = *c, .staged = c};
    s->src = pack(c, where->src.device ? src_block_count(c, size) : 0, call_src_block, s->packed);
    s->dst = pack(c, where->dst.device ? dst_block_count(c, size) : 0, call_dst_block, s->packed + size);
    if (c->in_place && !c->fold)
        s->dst.spared = call_shapes[c->sig.kind].dst_blocks ? rank : 0;
    size_t longest = size_max(s->src.longest, s->dst.longest);
    s->piece = size_max(PIECE_BYTES / c->sig.element_bytes, longest / MIRROR_MARKS + 1);
    s->piece_count = size_max((s->src.longest + s->piece - 1) / s->piece, 1);
    tutti_status status = redirect(s, size);
    if (status != TUTTI_OK) {
        free(s);
        return status;
    }
    *out = s;
    return download(s);
}

static bool has_fetched_all(const staging *s)
{
    return s->fetched_count == s->piece_count;
}

tutti_status staging_fetch(staging *s, size_t *columns)
{
    tutti_status status = TUTTI_OK;
    while (!has_fetched_all(s) && (status = mirror_poll(s->mirror, s->fetched_count)) == TUTTI_OK)
        s->fetched_count++;
    *columns = has_fetched_all(s) ? ALL_COLUMNS : s->fetched_count * s->piece;
    return status == TUTTI_PENDING ? TUTTI_OK : status;
}

tutti_status staging_deliver(staging *s, size_t columns, bool last)
{
    if (!s->dst.block_count || (!last && columns - s->delivered < s->piece))
        return TUTTI_OK;
    queue q = s->queue;
    if (!has_fetched_all(s)) {
        if (results_shift(&s->given))
            return TUTTI_OK;
        TRY(mirror_side_queue(s->mirror, &q));
    }
    size_t first = s->delivered;
    s->delivered = columns;
    return copy_columns(q, &s->dst, first, columns, s->staged, s->staged->dst, &s->given, s->given.dst);
}

tutti_status staging_end(staging *s)
{
    call *c = s->staged;
    c->src = s->given.src;
    c->dst = s->given.dst;
    c->src_blocks = s->given.src_blocks;
    c->dst_blocks = s->given.dst_blocks;
    c->in_place = s->given.in_place;
    c->is_arriving = false;
    tutti_status status = mirror_return(s->mirror, s->queue);
    free(s);
    return status;
}
