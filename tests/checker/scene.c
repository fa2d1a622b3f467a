#include "scene.h"

#include <stdlib.h>

uint64_t scramble(uint64_t x)
{
    x = (x + 1) * 0x9e3779b97f4a7c15;
    x = (x ^ x >> 31) * 0xd6e8feb86659fd93;
    return x ^ x >> 32;
}

static const call_shape *shape_of(const scene *s)
{
    return &call_shapes[s->options.kind];
}

/* How much `from` has for `to`. A third of the counts of a `v` form are 0. */
static size_t pair_count(const scene *s, int from, int to)
{
    if (!s->options.v_form)
        return s->options.count;
    uint64_t a = shape_of(s)->dst_blocks ? (uint64_t)from + 1 : 0;
    uint64_t b = shape_of(s)->src_blocks ? (uint64_t)to + 1 : 0;
    uint64_t random = scramble(s->options.seed + (s->options.in_place ? a * b : a << 20 | b));
    return random % 3 ? (random >> 8) % (s->options.count + 1) : 0;
}

/* Returns the side's length. Where a `v` form has offsets, its blocks lie in reverse order, with gaps. */
static size_t lay_out_blocks(const scene *s, int rank, bool is_src, block *blocks)
{
    bool loose = s->options.v_form && !shape_of(s)->folds;
    size_t length = 0;
    for (int i = 0; i < s->size; i++) {
        int peer = loose ? s->size - 1 - i : i;
        blocks[peer] = (block){length, is_src ? pair_count(s, rank, peer) : pair_count(s, peer, rank)};
        length += blocks[peer].count + (loose && peer % 2);
    }
    return length;
}

static void cast_actor(scene *s, int rank, actor *a)
{
    const scene_options *o = &s->options;
    const call_shape *shape = shape_of(s);
    bool has_src = !shape->from_root || rank == o->root;
    bool has_dst = (!shape->to_root || rank == o->root) && !(o->kind == CALL_EXSCAN && rank == 0);
    size_t count = pair_count(s, rank, rank);
    size_t src_count = has_src ? count : 0;
    size_t dst_count = has_dst ? count : 0;
    a->call = (call){.count = count, .fold = shape->folds ? &s->fold : NULL};
    a->call.sig = (signature){.count = o->v_form ? 0 : count,
                              .element_bytes = (uint32_t)o->element_bytes,
                              .root = (uint16_t)(shape->from_root || shape->to_root ? o->root : 0),
                              .kind = (uint8_t)o->kind,
                              .form = o->v_form ? FORM_V : FORM_REGULAR};
    a->blocks = shape->src_blocks || shape->dst_blocks ? calloc(2 * (size_t)s->size, sizeof *a->blocks) : NULL;
    if (has_src && shape->src_blocks) {
        src_count = lay_out_blocks(s, rank, true, a->blocks);
        a->call.src_blocks = o->v_form ? a->blocks : NULL;
    }
    if (has_dst && shape->dst_blocks) {
        dst_count = lay_out_blocks(s, rank, false, a->blocks + s->size);
        a->call.dst_blocks = o->v_form ? a->blocks + s->size : NULL;
    }

    uint64_t random = scramble(o->seed ^ (uint64_t)rank << 32);
    a->call.in_place = o->in_place && has_src && has_dst && random % 4;
    size_t src_start = 0;
    size_t dst_start = a->call.in_place ? 0 : src_count;
    if (a->call.in_place && shape->dst_blocks && !shape->src_blocks)
        src_start = call_dst_block(&a->call, rank).offset;
    if (a->call.in_place && shape->src_blocks && !shape->dst_blocks && (!shape->folds || random >> 8 & 1))
        dst_start = call_src_block(&a->call, rank).offset;
    a->memory.count = size_max(src_start + src_count, dst_start + dst_count);
    a->memory.cells = calloc(a->memory.count + 1, sizeof(cell));
    a->buffers[BUFFER_SRC] = (cells){a->memory.cells + src_start, src_count};
    a->buffers[BUFFER_DST] = (cells){a->memory.cells + dst_start, dst_count};
    a->call.src = has_src ? (char *)a->buffers[BUFFER_SRC].cells : NULL;
    a->call.dst = has_dst ? (char *)a->buffers[BUFFER_DST].cells : NULL;
}

void scene_create(const placement *p, const scene_options *options, scene *out)
{
    *out = (scene){.options = *options, .placement = p, .size = p->size};
    if (options->kind == CALL_BARRIER)
        out->options.count = 0;
    out->options.v_form &= shape_of(out)->src_blocks || shape_of(out)->dst_blocks;
    out->fold = (fold){.element_bytes = options->element_bytes,
                       .partial_bytes = options->element_bytes * (options->op >= OPERATOR_NARROW ? 2 : 1),
                       .op = TUTTI_SUM,
                       .exact = options->op == OPERATOR_EXACT,
                       .private = options->op == OPERATOR_PRIVATE};
    out->actors = calloc((size_t)p->size, sizeof *out->actors);
    for (int rank = 0; rank < p->size; rank++)
        cast_actor(out, rank, &out->actors[rank]);
}

void scene_destroy(scene *s)
{
    for (actor *a = s->actors; a < s->actors + s->size; a++) {
        free(a->blocks);
        free(a->memory.cells);
        free(a->buffers[BUFFER_SCRATCH].cells);
    }
    free(s->actors);
}

static cell input(int rank, size_t index)
{
    return (cell){.ranks_sum = scramble((uint64_t)rank),
                  .shape = (uint32_t)rank,
                  .index = (uint32_t)index,
                  .ranks = {rank, 1},
                  .form = CELL_ELEMENT};
}

static void write_inputs(const actor *a, int rank, cell *memory)
{
    memset(memory, 0, a->memory.count * sizeof *memory);
    for (size_t i = 0; i < a->buffers[BUFFER_SRC].count; i++)
        memory[a->buffers[BUFFER_SRC].cells - a->memory.cells + i] = input(rank, i);
}

void scene_reset(scene *s)
{
    for (int rank = 0; rank < s->size; rank++)
        write_inputs(&s->actors[rank], rank, s->actors[rank].memory.cells);
}

/* The serial oracle. `sums[r]` is the sum of the numbers of ranks 0..r-1. */
static void write_results(const scene *s, int rank, const uint64_t *sums, cell *dst)
{
    const call *c = &s->actors[rank].call;
    const call_shape *shape = shape_of(s);
    call_kind kind = s->options.kind;
    int folded = kind == CALL_SCAN || kind == CALL_EXSCAN ? rank + (kind == CALL_SCAN) : s->size;
    for (int i = 0; c->dst && i < (shape->dst_blocks ? s->size : 1); i++) {
        int from = shape->from_root ? s->options.root : i;
        block to = call_dst_block(c, from);
        size_t first = call_src_block(&s->actors[from].call, rank).offset;
        for (size_t k = 0; k < to.count; k++)
            dst[to.offset + k] =
                shape->folds ? (cell){.ranks_sum = sums[folded], .index = (uint32_t)(first + k), .form = CELL_RESULT}
                             : input(from, first + k);
    }
}

static const char *judge_rank(const scene *s, int rank, const uint64_t *sums, bool any_order)
{
    const actor *a = &s->actors[rank];
    cell *expected = calloc(a->memory.count + 1, sizeof *expected);
    write_inputs(a, rank, expected);
    write_results(s, rank, sums, expected + (a->buffers[BUFFER_DST].cells - a->memory.cells));
    const char *fault = NULL;
    for (size_t i = 0; i < a->memory.count && !fault; i++) {
        const cell *got = &a->memory.cells[i];
        if (got->form != expected[i].form || got->index != expected[i].index || got->ranks_sum != expected[i].ranks_sum)
            fault = "a wrong value";
        else if (got->off_tree && !any_order)
            fault = "not the one tree";
    }
    free(expected);
    for (size_t i = 0; s->options.kind == CALL_ALLREDUCE && !s->fold.exact && i < s->options.count && !fault; i++)
        if (a->buffers[BUFFER_DST].cells[i].shape != s->actors[0].buffers[BUFFER_DST].cells[i].shape)
            fault = "ranks differ in their bits";
    return fault;
}

const char *scene_judge(const scene *s, bool any_order)
{
    uint64_t *sums = calloc((size_t)s->size + 1, sizeof *sums);
    for (int rank = 0; rank < s->size; rank++)
        sums[rank + 1] = sums[rank] + scramble((uint64_t)rank);
    const char *fault = NULL;
    for (int rank = 0; rank < s->size && !fault; rank++)
        fault = judge_rank(s, rank, sums, any_order);
    free(sums);
    return fault;
}
