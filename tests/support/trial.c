#include "support/trial.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A rank's values repeat after a prime number of elements, so the serial fold is short and still shows a block that
 * is out of place. */
enum { PERIOD = 251, LARGE_PERIOD = 7, LARGE_BYTES = 64, PHASE_STEP = 38 };

/* The independent streams of a trial's seed. */
enum { STREAM_FORM, STREAM_COUNTS, STREAM_SCALARS, STREAM_LAYOUT, STREAM_VALUES };

/* The blocks of `src` or `dst`, in elements. A side that is one block has it at index 0. */
typedef struct {
    bool used;
    bool packed;
    int blocks;
    size_t *counts;
    size_t *offsets;
    size_t total;
    buffer *buffer;
    size_t start; /* within the buffer, which an in-place call shares with the other side */
} side;

struct part {
    trial t;
    tutti_comm *comm;
    int rank;
    int size;
    size_t period;
    uint64_t fills;
    bool in_place;
    side src;
    side dst;
    buffer buffers[2];
    char *scalars;
};

static uint64_t stream(const trial *t, int which, uint64_t index)
{
    return random_branch(random_branch(t->seed, (uint64_t)which), index);
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* ---- Shapes ---- */

/* Half the trials let ranks work in place: all of them, or some. */
static bool may_be_in_place(const trial *t, int rank)
{
    uint64_t form = stream(t, STREAM_FORM, 0) % 4;
    return form == 0 || (form == 1 && (rank < 0 || stream(t, STREAM_FORM, (uint64_t)rank + 1) % 2));
}

static size_t count_between(const part *p, int from, int to)
{
    const shape *s = &shapes[p->t.kind];
    if (!s->varies)
        return p->t.kind == BARRIER ? 0 : p->t.count;
    int idle = (int)(stream(&p->t, STREAM_COUNTS, 0) % (2 * (uint64_t)p->size));
    if ((s->dst_blocks && from == idle) || (s->src_blocks && to == idle))
        return 0;
    uint64_t sender = s->dst_blocks ? (uint64_t)from + 1 : 0;
    uint64_t receiver = s->src_blocks ? (uint64_t)to + 1 : 0;
    bool symmetric = may_be_in_place(&p->t, -1);
    uint64_t random = stream(&p->t, STREAM_COUNTS,
                             symmetric && sender > receiver ? receiver << 32 | sender : sender << 32 | receiver);
    size_t form = random_below(&random, 8);
    return form == 0 ? 0 : random_below(&random, (form == 1 ? least(p->t.count, 4) : 2 * p->t.count) + 1);
}

/* Unless packed, blocks start at a random rank and have gaps between them. */
static side side_create(const part *p, bool is_src, bool used, uint64_t random)
{
    const shape *s = &shapes[p->t.kind];
    side d = {.used = used, .blocks = (is_src ? s->src_blocks : s->dst_blocks) ? p->size : 1};
    d.packed = !s->varies || p->t.kind == REDUCE_SCATTERV || !(is_src ? s->src_blocks : s->dst_blocks) ||
               random_below(&random, 3) == 0;
    d.counts = zeroed((size_t)d.blocks * sizeof(size_t));
    d.offsets = zeroed((size_t)d.blocks * sizeof(size_t));
    int first = d.packed ? 0 : (int)random_below(&random, (size_t)d.blocks);
    for (int i = 0; used && i < d.blocks; i++) {
        int peer = (first + i) % d.blocks;
        d.counts[peer] = is_src ? count_between(p, p->rank, peer) : count_between(p, peer, p->rank);
        d.offsets[peer] = d.total + (d.packed ? 0 : random_below(&random, 4));
        d.total = d.offsets[peer] + d.counts[peer];
    }
    return d;
}

static buffer buffer_draw(const part *p, const side *d, bool only_read, uint64_t *random)
{
    /* In a quarter of the trials all ranks use the heap, and in another none does. */
    uint64_t form = stream(&p->t, STREAM_FORM, 0) / 4 % 4;
    size_t kinds = only_read ? MEMORY_KINDS : MEMORY_READ_ONLY;
    memory_kind kind = form == 0 ? MEMORY_HEAP : form == 1 ? MEMORY_MALLOC : (memory_kind)random_below(random, kinds);
    size_t skew_bytes = random_below(random, 2) * random_below(random, 64);
    return buffer_create(p->comm, d->total * p->t.algebra.bytes, kind, skew_bytes);
}

static void place_sides(part *p, uint64_t *random)
{
    if (!p->in_place) {
        p->buffers[0] = buffer_draw(p, &p->src, true, random);
        p->buffers[1] = buffer_draw(p, &p->dst, false, random);
        p->src.buffer = &p->buffers[0];
        p->dst.buffer = &p->buffers[1];
        return;
    }
    const shape *s = &shapes[p->t.kind];
    side *whole = s->dst_blocks ? &p->dst : &p->src;
    side *inner = s->dst_blocks ? &p->src : &p->dst;
    p->buffers[0] = buffer_draw(p, whole, false, random);
    p->src.buffer = p->dst.buffer = &p->buffers[0];
    bool at_front = p->t.kind >= FIRST_FOLD && random_below(random, 2);
    if (s->src_blocks != s->dst_blocks && !at_front)
        inner->start = whole->offsets[p->rank];
}

part *part_create(const trial *t, tutti_comm *comm)
{
    part *p = zeroed(sizeof *p);
    *p = (part){.t = *t, .comm = comm, .rank = tutti_rank(comm), .size = tutti_size(comm)};
    p->period = t->algebra.bytes > LARGE_BYTES ? LARGE_PERIOD : PERIOD;
    const shape *s = &shapes[t->kind];
    bool has_src = !s->from_root || p->rank == t->root;
    bool has_dst = s->to_root ? p->rank == t->root : t->kind != EXSCAN || p->rank > 0;
    p->in_place = has_src && has_dst && may_be_in_place(t, p->rank);

    uint64_t random = stream(t, STREAM_LAYOUT, (uint64_t)p->rank);
    uint64_t layout = random_next(&random);
    p->src = side_create(p, true, has_src, layout);
    p->dst = side_create(p, false, has_dst, p->in_place ? layout : random_next(&random));
    place_sides(p, &random);

    p->scalars = zeroed((size_t)p->size * t->algebra.bytes);
    random = stream(t, STREAM_SCALARS, 0);
    for (int rank = 0; t->algebra.op == OP_PREMUL_SUM && rank < p->size; rank++)
        arithmetic_draw(&t->algebra, &random, p->scalars + (size_t)rank * t->algebra.bytes);
    return p;
}

void part_destroy(part *p)
{
    for (int i = 0; i < 2 - p->in_place; i++)
        buffer_destroy(&p->buffers[i]);
    free(p->src.counts);
    free(p->src.offsets);
    free(p->dst.counts);
    free(p->dst.offsets);
    free(p->scalars);
    free(p);
}

/* ---- Values ---- */

/* The first `count` elements, up to a period, of what `from` holds for `to`. */
static void draw_values(const part *p, int from, int to, size_t count, char *out)
{
    size_t phase = shapes[p->t.kind].src_blocks ? (size_t)to * PHASE_STEP : 0;
    uint64_t values = stream(&p->t, STREAM_VALUES, p->fills << 32 | (uint64_t)from);
    for (size_t i = 0; i < least(count, p->period); i++) {
        uint64_t random = random_branch(values, (phase + i) % p->period);
        arithmetic_draw(&p->t.algebra, &random, out + i * p->t.algebra.bytes);
    }
}

static void fold_values(const part *p, size_t count, char *out)
{
    int ranks = p->t.kind == SCAN ? p->rank + 1 : p->t.kind == EXSCAN ? p->rank : p->size;
    size_t bytes = p->t.algebra.bytes;
    size_t stride = least(count, p->period) * bytes;
    char *leaves = zeroed((size_t)ranks * stride);
    for (int from = 0; from < ranks; from++)
        draw_values(p, from, p->rank, count, leaves + (size_t)from * stride);
    for (size_t at = 0; at < stride; at += bytes)
        arithmetic_fold(&p->t.algebra, leaves + at, stride, p->scalars, ranks, out + at);
    free(leaves);
}

static void model_side(const part *p, const side *d)
{
    size_t bytes = p->t.algebra.bytes;
    for (int peer = 0; d->used && peer < d->blocks; peer++) {
        char *block = d->buffer->model + (d->start + d->offsets[peer]) * bytes;
        size_t count = d->counts[peer];
        if (d == &p->src)
            draw_values(p, p->rank, peer, count, block);
        else if (p->t.kind >= FIRST_FOLD)
            fold_values(p, count, block);
        else
            draw_values(p, shapes[p->t.kind].from_root ? p->t.root : peer, p->rank, count, block);
        for (size_t done = p->period; done < count; done *= 2)
            memcpy(block + done * bytes, block, least(done, count - done) * bytes);
    }
}

void part_fill(part *p)
{
    p->fills++;
    for (int i = 0; i < 2 - p->in_place; i++)
        buffer_clear(&p->buffers[i]);
    model_side(p, &p->src);
    for (int i = 0; i < 2 - p->in_place; i++)
        buffer_commit(&p->buffers[i]);
    model_side(p, &p->dst);
}

/* ---- Calls ---- */

static void describe(const part *p)
{
    static const char *const memories[] = {"malloc", "heap", "read-only"};
    const algebra *a = &p->t.algebra;
    doing("%s of %zu x %s (%zu bytes each), %s, root %d of %d, %s%s to %s, trial %#" PRIx64, shapes[p->t.kind].name,
          p->t.count, tutti_type_name(a->type), a->bytes,
          a->op == OP_USER         ? "user's"
          : a->op == OP_PREMUL_SUM ? "premul_sum"
                                   : tutti_op_name(a->op),
          p->t.root, p->size, p->in_place ? "in place, " : "", memories[p->src.buffer->kind],
          memories[p->dst.buffer->kind], p->t.seed);
}

/* What a call ignores, or need not read, is null in half the trials. */
static char *address_of(const part *p, const side *d)
{
    return !d->buffer->bytes && p->t.seed % 2 ? NULL : d->buffer->data + d->start * p->t.algebra.bytes;
}

tutti_status part_call(part *p, tutti_request *request)
{
    describe(p);
    const algebra *math = &p->t.algebra;
    arguments a = {p->t.kind,          address_of(p, &p->src), address_of(p, &p->dst),
                   .type = math->type, .op = math->op,         .root = p->t.root};
    a.count = shapes[a.kind].src_blocks ? p->dst.counts[0] : p->src.counts[0];
    if (!shapes[a.kind].varies)
        a.count = p->t.count;

    size_t arrays[4][p->size];
    const size_t *const sources[] = {p->src.counts, p->src.offsets, p->dst.counts, p->dst.offsets};
    const size_t **const targets[] = {&a.src_counts, &a.src_offsets, &a.dst_counts, &a.dst_offsets};
    for (int i = 0; i < 4; i++) {
        const side *d = i < 2 ? &p->src : &p->dst;
        if (d->used && (i % 2 == 0 || !d->packed))
            *targets[i] = memcpy(arrays[i], sources[i], (size_t)d->blocks * sizeof(size_t));
    }

    if (math->op == OP_USER)
        TRY(tutti_op_create(p->comm, arithmetic_scramble, (void *)math->bytes, math->bytes, &a.op));
    if (math->op == OP_PREMUL_SUM)
        TRY(tutti_op_create_premul_sum(p->comm, p->scalars + (size_t)p->rank * math->bytes, math->type, &a.op));
    tutti_status status = collective_call(p->comm, &a, request);
    if (math->op >= TUTTI_OP_COUNT && status == TUTTI_OK)
        status = tutti_op_destroy(p->comm, a.op);
    explicit_bzero(arrays, sizeof arrays);
    return status;
}

void part_check(const part *p)
{
    describe(p);
    buffer_check(p->dst.buffer, "dst", p->t.kind >= FIRST_FOLD ? &p->t.algebra : NULL);
    if (!p->in_place)
        buffer_check(p->src.buffer, "src", NULL);
}

tutti_status trial_run(const trial *t, tutti_comm *comm)
{
    part *p = part_create(t, comm);
    part_fill(p);
    tutti_status status = part_call(p, NULL);
    if (status == TUTTI_OK)
        part_check(p);
    part_destroy(p);
    return status;
}
