/* Every collective in every form, in place and not, with dense and other datatypes. The right answer comes from the
 * MPI underneath, through PMPI_*. With -DLARGE the calls are the large-count ones. Prints how many calls it made. */
#include "check.h"

#ifdef LARGE
typedef MPI_Count count_type;
typedef MPI_Aint place_type;
#define NAMED(name) name##_c
#else
typedef int count_type;
typedef int place_type;
#define NAMED(name) name
#endif

enum { MOST_RANKS = 8, INTS_PER_UNIT = 6, ROOM = 2 /* for the gaps of a datatype */ };
typedef enum { REFERENCE, BLOCKING, NONBLOCKING, PERSISTENT } form;

/* A datatype, and how many of it hold a unit. */
typedef struct {
    MPI_Datatype type;
    int per_unit;
} shape;

typedef struct {
    int *src;
    int *dst;
    int units;
    shape sent;
    shape received;
    bool in_place;
    int root;
} trial;

static int calls;
static MPI_Request request;

#if HAS_PERSISTENT
#define RECORD(Name, ...) NAMED(MPI_##Name##_init)(__VA_ARGS__, MPI_COMM_WORLD, MPI_INFO_NULL, &request)
#else
#define RECORD(Name, ...) MPI_ERR_OTHER
#endif
#define CALL(Name, name, ...)                                                                                          \
    (snprintf(doing, sizeof doing, #Name " in form %d, %d units, in place %d", how, t->units, t->in_place),            \
     how == REFERENCE     ? NAMED(PMPI_##Name)(__VA_ARGS__, MPI_COMM_WORLD)                                            \
     : how == BLOCKING    ? NAMED(MPI_##Name)(__VA_ARGS__, MPI_COMM_WORLD)                                             \
     : how == NONBLOCKING ? NAMED(MPI_I##name)(__VA_ARGS__, MPI_COMM_WORLD, &request)                                  \
                          : RECORD(Name, __VA_ARGS__))

/* Blocks in descending order with gaps, from before the buffer's start. Some are empty. */
typedef struct {
    count_type counts[MOST_RANKS];
    place_type places[MOST_RANKS];
} blocks;

static void lay_out(const trial *t, shape s, int shift, blocks *b)
{
    for (int i = 0; i < size; i++) {
        b->counts[i] = (i + shift) % 3 * t->units * s.per_unit;
        b->places[i] = (size - 2 - i) * (2 * t->units + 1) * s.per_unit;
    }
}

enum { BCAST, GATHER, GATHERV, SCATTER, SCATTERV, ALLGATHER, ALLGATHERV, ALLTOALL, ALLTOALLV, COPY_COUNT };
enum { REDUCE = COPY_COUNT, ALLREDUCE, REDUCE_SCATTER, REDUCE_SCATTER_BLOCK, SCAN, EXSCAN, KIND_COUNT };

static int copy(int kind, form how, const trial *t)
{
    static blocks s;
    static blocks r;
    lay_out(t, t->sent, kind == ALLTOALLV ? rank : 0, &s);
    lay_out(t, t->received, kind == ALLTOALLV ? rank : 0, &r);
    MPI_Datatype st = t->sent.type;
    MPI_Datatype rt = t->received.type;
    count_type sn = t->units * t->sent.per_unit;
    count_type rn = t->units * t->received.per_unit;
    void *src = t->in_place ? MPI_IN_PLACE : t->src;
    void *gathered = rank == t->root ? src : t->src;
    void *scattered = rank == t->root && t->in_place ? MPI_IN_PLACE : t->dst;
    switch (kind) {
    case BCAST:
        return CALL(Bcast, bcast, t->dst, rn, rt, t->root);
    case GATHER:
        return CALL(Gather, gather, gathered, sn, st, t->dst, rn, rt, t->root);
    case GATHERV:
        return CALL(Gatherv, gatherv, gathered, s.counts[rank], st, t->dst, r.counts, r.places, rt, t->root);
    case SCATTER:
        return CALL(Scatter, scatter, t->src, sn, st, scattered, rn, rt, t->root);
    case SCATTERV:
        return CALL(Scatterv, scatterv, t->src, s.counts, s.places, st, scattered, r.counts[rank], rt, t->root);
    case ALLGATHER:
        return CALL(Allgather, allgather, src, sn, st, t->dst, rn, rt);
    case ALLGATHERV:
        return CALL(Allgatherv, allgatherv, src, s.counts[rank], st, t->dst, r.counts, r.places, rt);
    case ALLTOALL:
        return CALL(Alltoall, alltoall, src, sn, st, t->dst, rn, rt);
    default:
        return CALL(Alltoallv, alltoallv, src, s.counts, s.places, st, t->dst, r.counts, r.places, rt);
    }
}

/* Stores how many ints of `dst` MPI defines, if that is not all. */
static int fold(int kind, form how, const trial *t, size_t *defined)
{
    static blocks b;
    lay_out(t, t->sent, 1, &b);
    count_type n = t->units * INTS_PER_UNIT;
    void *src = t->in_place ? MPI_IN_PLACE : t->src;
    switch (kind) {
    case REDUCE:
        return CALL(Reduce, reduce, rank == t->root ? src : t->src, t->dst, n, MPI_INT, MPI_SUM, t->root);
    case ALLREDUCE:
        return CALL(Allreduce, allreduce, src, t->dst, n, MPI_INT, MPI_SUM);
    case REDUCE_SCATTER:
        *defined = (size_t)b.counts[rank];
        return CALL(Reduce_scatter, reduce_scatter, src, t->dst, b.counts, MPI_INT, MPI_SUM);
    case REDUCE_SCATTER_BLOCK:
        *defined = (size_t)n;
        return CALL(Reduce_scatter_block, reduce_scatter_block, src, t->dst, n, MPI_INT, MPI_SUM);
    case SCAN:
        return CALL(Scan, scan, src, t->dst, n, MPI_INT, MPI_SUM);
    default:
        *defined = rank ? *defined : 0;
        return CALL(Exscan, exscan, src, t->dst, n, MPI_INT, MPI_SUM);
    }
}

static void fill(int *ints, size_t count, int salt)
{
    for (size_t i = 0; i < count; i++)
        ints[i] = (int)(i * 31 + (size_t)rank * 1000003 + (size_t)salt * 77);
}

static void compare_forms(int kind, trial t)
{
    size_t margin = (size_t)(2 * t.units + 1) * INTS_PER_UNIT * ROOM;
    size_t count = margin * (size_t)(size + 1);
    int *src = (int *)calloc(3 * count, sizeof *src);
    int *dst = src + count;
    int *right = dst + count;
    for (int how = REFERENCE; how <= NONBLOCKING + HAS_PERSISTENT; how++) {
        size_t defined = count;
        t.src = src + margin;
        t.dst = (how == REFERENCE ? right : dst) + margin;
        /* A persistent call must read its buffers when it starts, and not before. */
        fill(src, count, how == PERSISTENT ? 2 : 0);
        fill(t.dst - margin, count, how == PERSISTENT ? 3 : 1);
        CHECK((kind < COPY_COUNT ? copy(kind, (form)how, &t) : fold(kind, (form)how, &t, &defined)) == MPI_SUCCESS);
        for (int run = 0; how == PERSISTENT && run < 2; run++) {
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            fill(src, count, run ? 0 : 4);
            fill(dst, count, run ? 1 : 5);
            MPI_Start(&request);
        }
        if (how == REFERENCE)
            continue;
        calls++;
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        if (how == PERSISTENT)
            MPI_Request_free(&request);
        CHECK(request == MPI_REQUEST_NULL);
        size_t first = defined == count ? 0 : margin;
        CHECK(memcmp(dst + first, right + first, defined * sizeof *dst) == 0);
    }
    free(src);
}

static void compare_collectives(void)
{
    shape shapes[4] = {{MPI_INT, INTS_PER_UNIT}, {MPI_INT, 2}, {MPI_INT, 2}, {MPI_INT, 3}};
    int reversed[] = {1, 0};
    NAMED(MPI_Type_contiguous)(3, MPI_INT, &shapes[1].type);
    MPI_Type_vector(3, 1, 2, MPI_INT, &shapes[2].type);
    MPI_Type_create_indexed_block(2, 1, reversed, MPI_INT, &shapes[3].type);
    for (int i = 1; i < COUNT_OF(shapes); i++)
        MPI_Type_commit(&shapes[i].type);
    const int units[] = {0, 1, 2000};
    for (int kind = 0; kind < KIND_COUNT; kind++)
        for (int mix = 0; mix < (kind < COPY_COUNT ? 4 : 1); mix++)
            for (int i = 0; i < 2 * COUNT_OF(units); i++) {
                /* MPICH 5.0 and Open MPI 4.1 themselves fail an allgatherv whose ranks differ in their types. */
                int own = kind == ALLGATHERV ? 0 : rank;
                shape sent = shapes[mix * (own + 1) % 4];
                shape received = shapes[mix ? (mix + own) % 4 : 0];
                trial t = {NULL, NULL, units[i / 2], sent, received, i % 2 == 1, (kind + mix + i / 2) % size};
                compare_forms(kind, t);
            }
    for (int i = 1; i < COUNT_OF(shapes); i++)
        MPI_Type_free(&shapes[i].type);
}

/* Small whole numbers, so that no order of folding shows. */
#define COMPARE_OPS(element, type, first, last)                                                                        \
    for (int op = first; op <= (last); op++, calls++) {                                                                \
        element given[9], got[9], right[9];                                                                            \
        for (int i = 0; i < COUNT_OF(given); i++)                                                                      \
            given[i] = (element)((i + rank * i / 2) % 3 - (op != PRODUCT));                                            \
        snprintf(doing, sizeof doing, "operator %d on " #type, op);                                                    \
        MPI_Allreduce(given, got, COUNT_OF(given), type, ops[op], MPI_COMM_WORLD);                                     \
        PMPI_Allreduce(given, right, COUNT_OF(given), type, ops[op], MPI_COMM_WORLD);                                  \
        for (int i = 0; i < COUNT_OF(given); i++)                                                                      \
            CHECK(got[i] == right[i]);                                                                                 \
    }

#define COMPARE_PAIRS(element, type)                                                                                   \
    for (int least = 0; least < 2; least++, calls++) {                                                                 \
        struct {                                                                                                       \
            element value;                                                                                             \
            int index;                                                                                                 \
        } pairs[2] = {{(element)(rank % 2), size - rank}, {(element)(-rank), rank}};                                   \
        MPI_Allreduce(MPI_IN_PLACE, pairs, 2, type, least ? MPI_MINLOC : MPI_MAXLOC, MPI_COMM_WORLD);                  \
        CHECK(pairs[0].value == !least && pairs[0].index == 1 + (size % 2 != least));                                  \
        CHECK(pairs[1].value == -least * (size - 1) && pairs[1].index == least * (size - 1));                          \
    }

static void compare_operators(void)
{
    enum { SUM, PRODUCT, MAX, MIN, BAND, BXOR = BAND + 2, LAND, LXOR = LAND + 2 };
    const MPI_Op ops[] = {MPI_SUM, MPI_PROD, MPI_MAX,  MPI_MIN, MPI_BAND,
                          MPI_BOR, MPI_BXOR, MPI_LAND, MPI_LOR, MPI_LXOR};
    COMPARE_OPS(signed char, MPI_SIGNED_CHAR, SUM, LXOR)
    COMPARE_OPS(short, MPI_SHORT, SUM, LXOR)
    COMPARE_OPS(int, MPI_INT, SUM, LXOR)
    COMPARE_OPS(long long, MPI_LONG_LONG, SUM, LXOR)
    COMPARE_OPS(unsigned, MPI_UNSIGNED, BAND, LXOR)
    COMPARE_OPS(MPI_Aint, MPI_AINT, SUM, BXOR)
    COMPARE_OPS(float, MPI_FLOAT, SUM, MIN)
    COMPARE_OPS(double, MPI_DOUBLE, SUM, MIN)
    COMPARE_OPS(unsigned char, MPI_BYTE, BAND, BXOR)
    COMPARE_OPS(bool, MPI_C_BOOL, LAND, LXOR)
    COMPARE_PAIRS(short, MPI_SHORT_INT)
    COMPARE_PAIRS(int, MPI_2INT)
    COMPARE_PAIRS(long, MPI_LONG_INT)
    COMPARE_PAIRS(float, MPI_FLOAT_INT)
    COMPARE_PAIRS(double, MPI_DOUBLE_INT)

    /* Some MPIs compare these as signed. */
    unsigned long extreme = rank ? 0 : ~0UL;
    MPI_Allreduce(MPI_IN_PLACE, &extreme, 1, MPI_UNSIGNED_LONG, MPI_MAX, MPI_COMM_WORLD);
    calls++;
    CHECK(extreme == ~0UL);
}

int main(void)
{
    begin(MPI_THREAD_SINGLE);
    CHECK(size >= 2 && size <= MOST_RANKS);
    request = MPI_REQUEST_NULL;
    compare_collectives();
    compare_operators();
    if (rank == 0)
        printf("made %d calls\n", calls);
    return MPI_Finalize();
}
