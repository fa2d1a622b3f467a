/* One rank of one contender's job. It sleeps until the driver orders a cell, times that cell, and sleeps again.
 *
 * A sample rewrites the inputs, meets the other ranks, makes its calls, and meets them again. It lasts from the first
 * rank's start to the last rank's end, which compare because all ranks run under one kernel. The meetings are the
 * timer's own, so they cost every contender the same. */
#include "contender.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum {
    SINGLE_CALL_BYTES = 16 * 1024, /* from here up a sample is one call; below, a batch of them */
    BATCH_NS = 200 * 1000,
    MOST_SAMPLES = 4096,
    LONG_WAIT_NS = 1000 * 1000,
    SKEW_NS = 3 * 1000 * 1000,
    BOARD_BYTES = 1 << 20,
    SHARED_BYTES = 1 << 30,
    STRETCH = 1024, /* elements that are checked at a time */
};

/* As job.py packs them. */
typedef struct {
    int64_t kind, bf16, count, budget_ns, mode, uneven;
} order;

typedef struct {
    double call_ns;
    int64_t calls, wrong;
} reply;

typedef struct {
    _Alignas(128) atomic_uint_fast64_t meetings;
    _Alignas(128) int64_t start_ns;
    int64_t end_ns;
    int64_t wrong;
} seat;

static const struct {
    bool folds, src_blocks, dst_blocks, to_root, from_root;
} shapes[SPLIT + 1] = {
    [ALLREDUCE] = {.folds = true},
    [REDUCE_SCATTER] = {.folds = true, .src_blocks = true},
    [ALLGATHER] = {.dst_blocks = true},
    [ALLTOALL] = {.src_blocks = true, .dst_blocks = true},
    [BROADCAST] = {.from_root = true},
    [REDUCE] = {.folds = true, .to_root = true},
    [GATHER] = {.dst_blocks = true, .to_root = true},
    [SCATTER] = {.src_blocks = true, .from_root = true},
    [SCAN] = {.folds = true},
    [EXSCAN] = {.folds = true},
};

static world here;
static seat *board;

void require(bool ok, const char *what)
{
    if (!ok) {
        fprintf(stderr, "rank %d: %s (%m)\n", here.rank, what);
        exit(EXIT_FAILURE);
    }
}

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static void meet(void)
{
    static uint64_t meetings;
    int64_t since_ns = now_ns();
    /* Publishes this rank's seat; pairs with the acquire below. */
    atomic_store_explicit(&board[here.rank].meetings, ++meetings, memory_order_release);
    for (int peer = 0; peer < here.size; peer++)
        for (int turn = 1; atomic_load_explicit(&board[peer].meetings, memory_order_acquire) < meetings; turn++) {
            relax(&here);
            if (turn % 1024 == 0 && now_ns() - since_ns > LONG_WAIT_NS)
                contender_progress();
        }
}

/* ---- Values: whole numbers below 32, so that sums are exact in any order, and new with every `salt` ---- */

static float value(uint32_t index, int rank, uint32_t salt)
{
    return (float)(int)((index * 2654435761U + (salt * MOST_RANKS + (uint32_t)rank) * 2246822519U) >> 27);
}

static void store(void *buffer, bool bf16, size_t index, float number)
{
    uint32_t bits;
    memcpy(&bits, &number, sizeof bits);
    if (bf16)
        ((uint16_t *)buffer)[index] = (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
    else
        ((float *)buffer)[index] = number;
}

static size_t element_bytes(const call *c)
{
    return c->bf16 ? sizeof(uint16_t) : sizeof(float);
}

static size_t src_blocks(const call *c)
{
    return shapes[c->kind].src_blocks ? (size_t)here.size : 1;
}

static size_t dst_blocks(const call *c)
{
    return shapes[c->kind].dst_blocks ? (size_t)here.size : 1;
}

static void rewrite(void *buffer, bool bf16, size_t count, uint32_t salt)
{
    for (uint32_t i = 0, end = (uint32_t)count; i < end; i++)
        store(buffer, bf16, i, value(i, here.rank, salt));
}

/* Whether `count` elements of a block of `dst`, from element `at`, are right. */
static bool is_right(const call *c, int block, size_t at, size_t count, uint32_t salt)
{
    int last = (here.rank + here.size - 1) % here.size;
    int first = shapes[c->kind].from_root ? c->root : c->kind == SENDRECV ? last : block;
    int folded = c->kind == SCAN ? here.rank + 1 : c->kind == EXSCAN ? here.rank : here.size;
    int end = shapes[c->kind].folds ? folded : first + 1;
    uint32_t from = (uint32_t)(at + (src_blocks(c) > 1 ? (size_t)here.rank * c->count : 0));
    float sums[STRETCH] = {0};
    for (int rank = first; rank < end; rank++)
        for (uint32_t i = 0; i < STRETCH; i++)
            sums[i] += value(from + i, rank, salt);
    _Alignas(float) char expected[sizeof sums];
    for (size_t i = 0; i < STRETCH; i++)
        store(expected, c->bf16, i, sums[i]);
    const char *got = (const char *)c->dst + ((size_t)block * c->count + at) * element_bytes(c);
    return memcmp(got, expected, count * element_bytes(c)) == 0;
}

static int64_t count_wrong(const call *c, uint32_t salt)
{
    int64_t wrong = 0;
    if ((shapes[c->kind].to_root && here.rank != c->root) || (c->kind == EXSCAN && here.rank == 0))
        return 0;
    for (size_t block = 0; block < dst_blocks(c); block++)
        for (size_t at = 0; at < c->count; at += STRETCH)
            wrong += !is_right(c, (int)block, at, c->count - at < STRETCH ? c->count - at : STRETCH, salt);
    return wrong;
}

/* ---- Timing ---- */

/* Gives every rank the same first start and last end. The root rotates, so that a batch of broadcasts is a chain of
 * deliveries, and ends where it began. */
static void sample(call *c, int64_t calls, uint32_t salt, int64_t *start_ns, int64_t *end_ns)
{
    int first_root = (int)(salt % (uint32_t)here.size);
    if (!shapes[c->kind].from_root || here.rank == first_root)
        rewrite(c->kind == BROADCAST ? c->dst : (void *)c->src, c->bf16, c->count * src_blocks(c), salt);
    c->root = first_root;
    meet();
    if (c->mode == SKEWED && here.rank == first_root)
        nanosleep(&(struct timespec){.tv_nsec = SKEW_NS}, NULL);
    int64_t began_ns = now_ns();
    for (int64_t i = 0; i < calls; i++) {
        contender_call(c);
        c->root = c->root + 1 == here.size ? 0 : c->root + 1;
    }
    board[here.rank].end_ns = now_ns();
    board[here.rank].start_ns = began_ns;
    c->root = first_root;
    meet();
    *start_ns = INT64_MAX;
    *end_ns = 0;
    for (const seat *s = board; s < board + here.size; s++) {
        *start_ns = s->start_ns < *start_ns ? s->start_ns : *start_ns;
        *end_ns = s->end_ns > *end_ns ? s->end_ns : *end_ns;
    }
    if (c->mode == SKEWED)
        *start_ns = board[first_root].start_ns;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static call call_of(const order *o, char *src, char *dst)
{
    call c = {(collective)o->kind, o->bf16, (size_t)o->count, 0, src, dst, (call_mode)o->mode, o->uneven};
    char *own_block = dst + (size_t)here.rank * c.count * element_bytes(&c);
    if (c.mode == IN_PLACE) {
        c.src = src_blocks(&c) < dst_blocks(&c) ? own_block : dst;
        c.dst = c.kind == SCATTER ? own_block : dst;
    }
    return c;
}

/* Persistent calls last for all of a cell's rounds. */
static void keep_recorded(const order *o, call c)
{
    static order last;
    if (memcmp(o, &last, sizeof last) == 0)
        return;
    for (c.root = 0; c.root < here.size; c.root++) {
        if (last.mode == PERSISTENT)
            contender_drop(c.root);
        if (o->mode == PERSISTENT)
            contender_record(&c);
    }
    last = *o;
}

/* Takes samples until the budget is spent, checks a last one, and gives the median. */
static reply time_cell(const order *o, void *src, void *dst)
{
    static uint32_t salt;
    static double samples[MOST_SAMPLES];
    call c = call_of(o, src, dst);
    keep_recorded(o, c);
    size_t blocks = src_blocks(&c) > 1 ? src_blocks(&c) : dst_blocks(&c);
    bool batched = c.count * blocks * element_bytes(&c) < SINGLE_CALL_BYTES && c.mode != SKEWED;
    int64_t batch = batched ? here.size : 1;
    int64_t first_ns = 0;
    int64_t start_ns = 0;
    int64_t end_ns = 0;
    size_t taken = 0;
    reply r = {0};
    while (!taken || (end_ns - first_ns < o->budget_ns && taken < MOST_SAMPLES)) {
        sample(&c, batch, ++salt, &start_ns, &end_ns);
        first_ns = first_ns ? first_ns : start_ns;
        r.calls += batch;
        if (batched && end_ns - start_ns < BATCH_NS)
            batch *= 2;
        else
            samples[taken++] = (double)(end_ns - start_ns) / (double)batch;
    }
    /* In a batch these calls overwrite their inputs, or one another's results. */
    if (batched && (c.mode == IN_PLACE || c.kind == SCATTER))
        sample(&c, 1, ++salt, &start_ns, &end_ns);
    board[here.rank].wrong = contender_computes ? count_wrong(&c, salt) : 0;
    meet();
    for (int rank = 0; rank < here.size; rank++)
        r.wrong += board[rank].wrong;
    qsort(samples, taken, sizeof *samples, compare);
    r.call_ns = samples[taken / 2];
    return r;
}

/* ---- Start-up ---- */

static int launcher_rank(void)
{
    static const char *const names[] = {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "TUTTI_RANK"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *text = getenv(names[i]);
        if (text)
            return (int)strtol(text, NULL, 10);
    }
    return -1;
}

/* Each rank's place is "HOST:CPU". Binds before the library starts, so that the library sees the binding. */
static void take_place(int size, char **places)
{
    here.rank = launcher_rank();
    here.size = size;
    require(here.rank >= 0 && here.rank < size && size <= MOST_RANKS, "no rank from the launcher");
    cpu_set_t all;
    cpu_set_t mine;
    CPU_ZERO(&all);
    CPU_ZERO(&mine);
    for (int rank = 0; rank < size; rank++) {
        char *colon;
        here.hosts[rank] = (int)strtol(places[rank], &colon, 10);
        size_t cpu = strtoul(colon + 1, NULL, 10);
        CPU_SET(cpu, &all);
        if (rank == here.rank)
            CPU_SET(cpu, &mine);
    }
    char name[64] = "";
    bool placed =
        gethostname(name, sizeof name - 1) == 0 && strtol(name + strlen("host"), NULL, 10) == here.hosts[here.rank];
    require(placed || !getenv("HOSTS"), "the launcher put this rank on another host");
    here.crowded = CPU_COUNT(&all) < size;
    require(sched_setaffinity(0, sizeof mine, &mine) == 0, "cannot bind");
}

int main(int argc, char **argv)
{
    require(argc > 5, "usage: timer ORDERS REPLIES MEMORY BUFFER_BYTES HOST:CPU...");
    take_place(argc - 5, argv + 5);
    int orders = open(argv[1], O_RDONLY);
    int replies = open(argv[2], O_WRONLY);
    int memory = open(argv[3], O_RDWR);
    require(orders >= 0 && replies >= 0 && memory >= 0, "cannot reach the driver");
    require(ftruncate(memory, BOARD_BYTES + SHARED_BYTES) == 0, "cannot size the shared memory");
    board = mmap(NULL, BOARD_BYTES + SHARED_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
    require(board != MAP_FAILED, "cannot map the shared memory");
    here.shared = (char *)board + BOARD_BYTES;
    int64_t pid = getpid();
    require(write(replies, &pid, sizeof pid) == sizeof pid, "cannot greet the driver");

    contender_open(&here);
    size_t buffer_bytes = strtoul(argv[4], NULL, 10);
    void *src = malloc(buffer_bytes);
    void *dst = malloc(buffer_bytes);
    require(src && dst, "no memory for the buffers");
    char *heap = NULL;
    order o;
    while (read(orders, &o, sizeof o) == sizeof o) {
        if (o.mode == HEAP && !heap)
            heap = contender_allocate(2 * buffer_bytes);
        reply r = o.mode == HEAP ? time_cell(&o, heap, heap + buffer_bytes) : time_cell(&o, src, dst);
        if (here.rank == 0)
            require(write(replies, &r, sizeof r) == sizeof r, "cannot reply");
    }
    keep_recorded(&(order){0}, (call){0});
    contender_close();
    free(src);
    free(dst);
    return EXIT_SUCCESS;
}
