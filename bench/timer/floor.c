/* The floor on one host: f32 collectives through shared memory with nothing checked, built for this very processor.
 *
 * Each pair of ranks has two slots and swaps them every turn, so a rank writes the lines that it last read. What many
 * ranks read goes through rings instead. A slot's turn shares a line with the start of its payload. */
#include "contender.h"

#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>
#ifdef __AVX__
#include <immintrin.h>
#endif

#define INLINE static inline __attribute__((always_inline))

enum {
    RANKS = 64,
    ROUND = 32 * 1024,     /* elements of a block in one round */
    FLAT = 4096,           /* elements that a rank takes in, up to which an allreduce has one step */
    CROWDED_FLAT = 8192,   /* a step then costs a context switch */
    RING = 8,              /* slots for broadcasts */
    RING_ROUND = 8 * 1024, /* short, so that readers start early */
    LANES = 8,
};

typedef float vector __attribute__((vector_size(LANES * sizeof(float)), aligned(sizeof(float))));

typedef struct {
    _Alignas(128) atomic_uint_fast64_t turn;
    float data[ROUND + 1024];
} slot;

typedef struct {
    slot ring[RING];
    slot acks[RANKS];
    slot notices[RANKS][2];
    slot pairs[RANKS * (RANKS - 1) / 2][2];
} memory;

const bool contender_computes = true;
static world here;
static memory *shared;
static size_t cached_count; /* a larger output is written past the caches */
static slot *outs[RANKS];
static slot *ins[RANKS];
static uint64_t pair_turn;

void contender_open(const world *w)
{
    here = *w;
    require(w->size <= RANKS, "too many ranks for the floor");
    shared = (memory *)w->shared;
    long cache_bytes = sysconf(_SC_LEVEL3_CACHE_SIZE);
    cached_count = (cache_bytes > 0 && cache_bytes < 32L << 20 ? (size_t)cache_bytes : 32UL << 20) / sizeof(float) / 4;
    for (int peer = 0; peer < w->size; peer++) {
        int high = peer > w->rank ? peer : w->rank;
        slot *pair = shared->pairs[high * (high - 1) / 2 + peer + w->rank - high];
        outs[peer] = &pair[peer > w->rank];
        ins[peer] = &pair[peer < w->rank];
    }
}

/* ---- The kernel: dst and every copy = the sum of the sources ---- */

typedef struct {
    const float *const *sources;
    int source_count;
    float *const *copies;
    int copy_count;
} ends;

INLINE void sum_elements(ends e, float *dst, size_t from, size_t to)
{
    for (size_t i = from; i < to; i++) {
        float sum = e.sources[0][i];
        for (int s = 1; s < e.source_count; s++)
            sum += e.sources[s][i];
        for (int c = 0; c < e.copy_count; c++)
            e.copies[c][i] = sum;
        dst[i] = sum;
    }
}

INLINE void sum_vector(ends e, float *dst, size_t i, bool stream)
{
    vector sum = *(const vector *)(e.sources[0] + i);
    for (int s = 1; s < e.source_count; s++)
        sum += *(const vector *)(e.sources[s] + i);
    for (int c = 0; c < e.copy_count; c++)
        *(vector *)(e.copies[c] + i) = sum;
#ifdef __AVX__
    if (stream) {
        _mm256_stream_ps(dst + i, sum);
        return;
    }
#endif
    (void)stream;
    *(vector *)(dst + i) = sum;
}

INLINE void sum(ends e, float *dst, size_t count, bool stream)
{
    size_t i = count < 64 * LANES ? 0 : -(uintptr_t)dst % 64 / sizeof(float);
    sum_elements(e, dst, 0, i);
    if (stream && count >= 64 * LANES) {
        for (; i + LANES <= count; i += LANES)
            sum_vector(e, dst, i, true);
        atomic_thread_fence(memory_order_seq_cst); /* drains the streaming stores */
    }
    for (; i + LANES <= count; i += LANES)
        sum_vector(e, dst, i, false);
    sum_elements(e, dst, i, count);
}

INLINE void copy(const float *src, float *dst, float *also, size_t count, bool stream)
{
    if (!also && !stream && count >= 1024)
        memcpy(dst, src, count * sizeof *src);
    else
        sum((ends){&src, 1, &also, also != NULL}, dst, count, stream);
}

/* ---- Slots ---- */

INLINE size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Longer payloads start on a line of their own, so that polling does not disturb their writer. */
INLINE float *payload(slot *s, size_t count)
{
    return count <= 14 ? s->data : s->data + 30;
}

INLINE void post(slot *s, uint64_t turn)
{
    /* Publishes the payload; pairs with the acquire in await(). */
    atomic_store_explicit(&s->turn, turn, memory_order_release);
}

INLINE uint64_t await(slot *s, uint64_t turn)
{
    uint64_t seen;
    while ((seen = atomic_load_explicit(&s->turn, memory_order_acquire)) < turn)
        relax(&here);
    return seen;
}

#define EACH_PEER(peer)                                                                                                \
    for (int(peer) = 0; (peer) < size; (peer)++)                                                                       \
        if ((peer) != here.rank)

/* Gives each peer `count` elements, from `stride` apart. */
INLINE void give(int size, const float *src, size_t stride, size_t count)
{
    pair_turn++;
    EACH_PEER (peer) {
        copy(src + peer * stride, payload(outs[peer], count), NULL, count, false);
        post(outs[peer], pair_turn);
    }
}

INLINE float *take(int peer, size_t count)
{
    slot *in = ins[peer];
    await(in, pair_turn);
    ins[peer] = outs[peer];
    outs[peer] = in;
    return payload(in, count);
}

/* Sums what the peers gave and `own` into `dst` and, if `answer`, also over what they gave. */
INLINE void fold(int size, const float *own, float *dst, size_t count, bool answer, bool stream)
{
    float *sources[RANKS];
    sources[0] = (float *)own;
    for (int step = 1; step < size; step++)
        sources[step] = take(here.rank + step - (here.rank + step < size ? 0 : size), count);
    sum((ends){(const float *const *)sources, size, sources + 1, answer ? size - 1 : 0}, dst, count, stream);
}

/* ---- Collectives ---- */

INLINE void allreduce(int size, const float *src, float *dst, size_t count)
{
    bool stream = count > cached_count;
    size_t at = 0;
    while ((count - at) * (size - 1) > (here.crowded ? CROWDED_FLAT : FLAT) && count - at >= (size_t)size) {
        size_t slice = least(ROUND, (count - at) / size);
        give(size, src + at, slice, slice);
        fold(size, src + at + here.rank * slice, dst + at + here.rank * slice, slice, true, stream);
        give(size, src, 0, 0);
        EACH_PEER (peer)
            copy(take(peer, slice), dst + at + peer * slice, NULL, slice, stream);
        at += slice * size;
    }
    if (at < count) {
        give(size, src + at, 0, count - at);
        fold(size, src + at, dst + at, count - at, false, false);
    }
}

INLINE void reduce_scatter(int size, const float *src, float *dst, size_t count)
{
    for (size_t at = 0; at < count; at += ROUND) {
        size_t part = least(ROUND, count - at);
        give(size, src + at, count, part);
        fold(size, src + here.rank * count + at, dst + at, part, false, count * size > cached_count);
    }
}

INLINE void alltoall(int size, const float *src, float *dst, size_t count)
{
    bool stream = count * size > cached_count;
    for (size_t at = 0; at < count; at += ROUND) {
        size_t part = least(ROUND, count - at);
        give(size, src + at, count, part);
        copy(src + here.rank * count + at, dst + here.rank * count + at, NULL, part, stream);
        EACH_PEER (peer)
            copy(take(peer, part), dst + peer * count + at, NULL, part, stream);
    }
}

INLINE void allgather(int size, const float *src, float *dst, size_t count)
{
    static uint64_t notice_turn;
    bool stream = count * size > cached_count;
    for (size_t at = 0; at < count; at += ROUND) {
        size_t part = least(ROUND, count - at);
        uint64_t turn = size == 2 ? ++pair_turn : ++notice_turn;
        slot *out = size == 2 ? outs[!here.rank] : &shared->notices[here.rank][turn % 2];
        copy(src + at, dst + here.rank * count + at, payload(out, part), part, stream);
        post(out, turn);
        EACH_PEER (peer) {
            slot *in = size == 2 ? ins[peer] : &shared->notices[peer][turn % 2];
            await(in, turn);
            copy(size == 2 ? take(peer, part) : payload(in, part), dst + peer * count + at, NULL, part, stream);
        }
    }
}

INLINE void broadcast(int size, float *buffer, size_t count, int root)
{
    static uint64_t turn;
    static uint64_t acked[RANKS];
    for (size_t at = 0; at < count; at += RING_ROUND) {
        size_t part = least(RING_ROUND, count - at);
        slot *s = &shared->ring[++turn % RING];
        if (here.rank == root) {
            EACH_PEER (peer)
                if (acked[peer] + RING < turn)
                    acked[peer] = await(&shared->acks[peer], turn - RING);
            copy(buffer + at, payload(s, part), NULL, part, false);
            post(s, turn);
        } else {
            await(s, turn);
            copy(payload(s, part), buffer + at, NULL, part, count > cached_count);
        }
        post(&shared->acks[here.rank], turn);
    }
}

INLINE void run(int size, const call *c)
{
    switch (c->kind) {
    case ALLREDUCE:
        allreduce(size, c->src, c->dst, c->count);
        break;
    case REDUCE_SCATTER:
        reduce_scatter(size, c->src, c->dst, c->count);
        break;
    case ALLGATHER:
        allgather(size, c->src, c->dst, c->count);
        break;
    case ALLTOALL:
        alltoall(size, c->src, c->dst, c->count);
        break;
    case BROADCAST:
        broadcast(size, c->dst, c->count, c->root);
        break;
    default:
        give(size, c->src, 0, 0);
        EACH_PEER (peer)
            take(peer, 0);
        break;
    }
}

/* The grid's two sizes get loops of their own, unrolled. */
void contender_call(const call *c)
{
    if (here.size == 2)
        run(2, c);
    else if (here.size == 4)
        run(4, c);
    else
        run(here.size, c);
}

void contender_progress(void)
{
}

void contender_close(void)
{
}
