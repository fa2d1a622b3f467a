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

struct role {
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

static size_t count_between(const role *r, int from, int to)
{
    const shape *s = &shapes[r->t.kind];
    if (!s->varies)
        return r->t.kind == BARRIER ? 0 : r->t.count;
    int idle = (int)(stream(&r->t, STREAM_COUNTS, 0) % (2 * (uint64_t)r->size));
    if ((s->dst_blocks && from == idle) || (s->src_blocks && to == idle))
        return 0;
    uint64_t sender = s->dst_blocks ? (uint64_t)from + 1 : 0;
    uint64_t receiver = s->src_blocks ? (uint64_t)to + 1 : 0;
    bool symmetric = may_be_in_place(&r->t, -1);
    uint64_t random = stream(&r->t, STREAM_COUNTS,
                             symmetric && sender > receiver ? receiver << 32 | sender : sender << 32 | receiver);
    size_t form = random_below(&random, 8);
    return form == 0 ? 0 : random_below(&random, (form == 1 ? least(r->t.count, 4) : 2 * r->t.count) + 1);
}

/* Unless packed, blocks start at a random rank and have gaps between them. */
static side side_create(const role *r, bool is_src, bool used, uint64_t random)
{
    const shape *s = &shapes[r->t.kind];
    side d = {.used = used, .blocks = (is_src ? s->src_blocks : s->dst_blocks) ? r->size : 1};
    d.packed = !s->varies || r->t.kind == REDUCE_SCATTERV || !(is_src ? s->src_blocks : s->dst_blocks) ||
               random_below(&random, 3) == 0;
    d.counts = zeroed((size_t)d.blocks * sizeof(size_t));
    d.offsets = zeroed((size_t)d.blocks * sizeof(size_t));
    int first = d.packed ? 0 : (int)random_below(&random, (size_t)d.blocks);
    for (int i = 0; used && i < d.blocks; i++) {
        int peer = (first + i) % d.blocks;
        d.counts[peer] = is_src ? count_between(r, r->rank, peer) : count_between(r, peer, r->rank);
        d.offsets[peer] = d.total + (d.packed ? 0 : random_below(&random, 4));
        d.total = d.offsets[peer] + d.counts[peer];
    }
    return d;
}

static buffer buffer_draw(const role *r, const side *d, bool only_read, uint64_t *random)
{
    /* In a quarter of the trials all ranks use the heap, and in another none does. */
    uint64_t form = stream(&r->t, STREAM_FORM, 0) / 4 % 4;
    size_t kinds = only_read ? MEMORY_KINDS : MEMORY_READ_ONLY;
    memory_kind kind = form == 0 ? MEMORY_HEAP : form == 1 ? MEMORY_MALLOC : (memory_kind)random_below(random, kinds);
    size_t skew_bytes = random_below(random, 2) * random_below(random, 64);
    return buffer_create(r->comm, d->total * r->t.algebra.bytes, kind, skew_bytes);
}

static void place_sides(role *r, uint64_t *random)
{
    if (!r->in_place) {
        r->buffers[0] = buffer_draw(r, &r->src, true, random);
        r->buffers[1] = buffer_draw(r, &r->dst, false, random);
        r->src.buffer = &r->buffers[0];
        r->dst.buffer = &r->buffers[1];
        return;
    }
    const shape *s = &shapes[r->t.kind];
    const side *whole = s->dst_blocks ? &r->dst : &r->src;
    side *inner = s->dst_blocks ? &r->src : &r->dst;
    r->buffers[0] = buffer_draw(r, whole, false, random);
    r->src.buffer = r->dst.buffer = &r->buffers[0];
    bool at_front = r->t.kind >= FIRST_FOLD && random_below(random, 2);
    if (s->src_blocks != s->dst_blocks && !at_front)
        inner->start = whole->offsets[r->rank]; /* NOLINT(clang-analyzer-core.NullDereference) */
}

role *role_create(const trial *t, tutti_comm *comm)
{
    role *r = zeroed(sizeof *r);
    *r = (role){.t = *t, .comm = comm, .rank = tutti_rank(comm), .size = tutti_size(comm)};
    r->period = t->algebra.bytes > LARGE_BYTES ? LARGE_PERIOD : PERIOD;
    const shape *s = &shapes[t->kind];
    bool has_src = !s->from_root || r->rank == t->root;
    bool has_dst = s->to_root ? r->rank == t->root : t->kind != EXSCAN || r->rank > 0;
    r->in_place = has_src && has_dst && may_be_in_place(t, r->rank);

    uint64_t random = stream(t, STREAM_LAYOUT, (uint64_t)r->rank);
    uint64_t layout = random_next(&random);
    r->src = side_create(r, true, has_src, layout);
    r->dst = side_create(r, false, has_dst, r->in_place ? layout : random_next(&random));
    place_sides(r, &random);

    r->scalars = zeroed((size_t)r->size * t->algebra.bytes);
    random = stream(t, STREAM_SCALARS, 0);
    for (int rank = 0; t->algebra.op == OP_PREMUL_SUM && rank < r->size; rank++)
        arithmetic_draw(&t->algebra, &random, r->scalars + (size_t)rank * t->algebra.bytes);
    return r;
}

void role_destroy(role *r)
{
    for (int i = 0; i < 2 - r->in_place; i++)
        buffer_destroy(&r->buffers[i]);
    free(r->src.counts);
    free(r->src.offsets);
    free(r->dst.counts);
    free(r->dst.offsets);
    free(r->scalars);
    free(r);
}

/* ---- Values ---- */

/* The first `count` elements, up to a period, of what `from` holds for `to`. */
static void draw_values(const role *r, int from, int to, size_t count, char *out)
{
    size_t phase = shapes[r->t.kind].src_blocks ? (size_t)to * PHASE_STEP : 0;
    uint64_t values = stream(&r->t, STREAM_VALUES, r->fills << 32 | (uint64_t)from);
    size_t period = r->period;
    for (size_t i = 0; i < count && i < period; i++) {
        uint64_t random = random_branch(values, (phase + i) % period);
        arithmetic_draw(&r->t.algebra, &random, out + i * r->t.algebra.bytes);
    }
}

static void fold_values(const role *r, size_t count, char *out)
{
    int ranks = r->t.kind == SCAN ? r->rank + 1 : r->t.kind == EXSCAN ? r->rank : r->size;
    size_t bytes = r->t.algebra.bytes;
    size_t stride = least(count, r->period) * bytes;
    char *leaves = zeroed((size_t)ranks * stride);
    for (int from = 0; from < ranks; from++)
        draw_values(r, from, r->rank, count, leaves + (size_t)from * stride);
    for (size_t at = 0; at < stride; at += bytes)
        arithmetic_fold(&r->t.algebra, leaves + at, stride, r->scalars, ranks, out + at);
    free(leaves);
}

static void model_side(const role *r, const side *d)
{
    size_t bytes = r->t.algebra.bytes;
    for (int peer = 0; d->used && peer < d->blocks; peer++) {
        char *block = d->buffer->model + (d->start + d->offsets[peer]) * bytes;
        size_t count = d->counts[peer];
        if (d == &r->src)
            draw_values(r, r->rank, peer, count, block);
        else if (r->t.kind >= FIRST_FOLD)
            fold_values(r, count, block);
        else
            draw_values(r, shapes[r->t.kind].from_root ? r->t.root : peer, r->rank, count, block);
        for (size_t done = r->period; done < count; done *= 2)
            memcpy(block + done * bytes, block, least(done, count - done) * bytes);
    }
}

void role_fill(role *r)
{
    r->fills++;
    for (int i = 0; i < 2 - r->in_place; i++)
        buffer_clear(&r->buffers[i]);
    model_side(r, &r->src);
    for (int i = 0; i < 2 - r->in_place; i++)
        buffer_commit(&r->buffers[i]);
    model_side(r, &r->dst);
}

/* ---- Calls ---- */

static void describe(const role *r)
{
    static const char *const memories[] = {"malloc", "heap", "read-only"};
    const algebra *a = &r->t.algebra;
    doing("%s of %zu x %s (%zu bytes each), %s, root %d of %d, %s%s to %s, trial %#" PRIx64, shapes[r->t.kind].name,
          r->t.count, tutti_type_name(a->type), a->bytes,
          a->op == OP_USER         ? "user's"
          : a->op == OP_PREMUL_SUM ? "premul_sum"
                                   : tutti_op_name(a->op),
          r->t.root, r->size, r->in_place ? "in place, " : "", memories[r->src.buffer->kind],
          memories[r->dst.buffer->kind], r->t.seed);
}

/* What a call ignores, or need not read, is null in half the trials. */
static char *address_of(const role *r, const side *d)
{
    return !d->buffer->bytes && r->t.seed % 2 ? NULL : buffer_address(d->buffer) + d->start * r->t.algebra.bytes;
}

tutti_status role_call(role *r, tutti_request *request)
{
    describe(r);
    const algebra *math = &r->t.algebra;
    arguments a = {r->t.kind,          address_of(r, &r->src), address_of(r, &r->dst),
                   .type = math->type, .op = math->op,         .root = r->t.root};
    a.count = shapes[a.kind].src_blocks ? r->dst.counts[0] : r->src.counts[0];
    if (!shapes[a.kind].varies)
        a.count = r->t.count;

    size_t arrays[4][r->size];
    const size_t *const sources[] = {r->src.counts, r->src.offsets, r->dst.counts, r->dst.offsets};
    const size_t **const targets[] = {&a.src_counts, &a.src_offsets, &a.dst_counts, &a.dst_offsets};
    for (int i = 0; i < 4; i++) {
        const side *d = i < 2 ? &r->src : &r->dst;
        if (d->used && (i % 2 == 0 || !d->packed))
            *targets[i] = memcpy(arrays[i], sources[i], (size_t)d->blocks * sizeof(size_t));
    }

    if (math->op == OP_USER)
        TRY(tutti_op_create(r->comm, arithmetic_scramble, (void *)math->bytes, math->bytes, &a.op));
    if (math->op == OP_PREMUL_SUM)
        TRY(tutti_op_create_premul_sum(r->comm, r->scalars + (size_t)r->rank * math->bytes, math->type, &a.op));
    tutti_status status = collective_call(r->comm, &a, request);
    if (math->op >= TUTTI_OP_COUNT && status == TUTTI_OK)
        status = tutti_op_destroy(r->comm, a.op);
    explicit_bzero(arrays, sizeof arrays);
    return status;
}

void role_check(const role *r)
{
    describe(r);
    buffer_check(r->dst.buffer, "dst", r->t.kind >= FIRST_FOLD ? &r->t.algebra : NULL);
    if (!r->in_place)
        buffer_check(r->src.buffer, "src", NULL);
}

tutti_status trial_run(const trial *t, tutti_comm *comm)
{
    role *r = role_create(t, comm);
    role_fill(r);
    tutti_status status = role_call(r, NULL);
    if (status == TUTTI_OK)
        role_check(r);
    role_destroy(r);
    return status;
}
