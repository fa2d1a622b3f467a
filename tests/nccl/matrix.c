#include "matrix.h"

#include "support/collective.h"
#include "support/oracle.h"

#include <stdlib.h>
#include <string.h>

/* NCCL's names, each beside what the oracle calls it. */
static const struct {
    ncclDataType_t nccl;
    tutti_type oracle;
} types[] = {{ncclInt8, TUTTI_I8},       {ncclUint8, TUTTI_U8},          {ncclInt32, TUTTI_I32},
             {ncclUint32, TUTTI_U32},    {ncclInt64, TUTTI_I64},         {ncclUint64, TUTTI_U64},
             {ncclFloat16, TUTTI_F16},   {ncclFloat32, TUTTI_F32},       {ncclFloat64, TUTTI_F64},
             {ncclBfloat16, TUTTI_BF16}, {ncclFloat8e4m3, TUTTI_F8E4M3}, {ncclFloat8e5m2, TUTTI_F8E5M2}};
static const struct {
    ncclRedOp_t nccl;
    int oracle;
} ops[] = {{ncclSum, TUTTI_SUM}, {ncclProd, TUTTI_PROD}, {ncclMax, TUTTI_MAX},
           {ncclMin, TUTTI_MIN}, {ncclAvg, TUTTI_AVG},   {ncclNumOps, OP_PREMUL_SUM}};

typedef struct {
    member *me;
    ncclComm_t comm;
    cudaStream_t stream;
    uint64_t random; /* alike on all ranks */
    collective kind;
    algebra algebra;
    ncclDataType_t type;
    ncclRedOp_t op;
    size_t count;
    int root;
    size_t src_bytes;
    char *inputs; /* of all ranks */
    char *scalars;
} bout;

static ncclResult_t call(const bout *r, const void *src, void *dst, const ncclCollConfig_t *config)
{
#define EITHER(name, ...)                                                                                              \
    (config ? name##Config(src, dst, r->count, __VA_ARGS__, r->comm, r->stream, config)                                \
            : name(src, dst, r->count, __VA_ARGS__, r->comm, r->stream))
    switch (r->kind) {
    case ALLREDUCE:
        return EITHER(ncclAllReduce, r->type, r->op);
    case REDUCE:
        return EITHER(ncclReduce, r->type, r->op, r->root);
    case REDUCE_SCATTER:
        return EITHER(ncclReduceScatter, r->type, r->op);
    case BROADCAST:
        if (src == dst && !config)
            return ncclBcast(dst, r->count, r->type, r->root, r->comm, r->stream);
        return EITHER(ncclBroadcast, r->type, r->root);
    case ALLGATHER:
        return EITHER(ncclAllGather, r->type);
    case ALLTOALL:
        return EITHER(ncclAlltoAll, r->type);
    case GATHER:
        return EITHER(ncclGather, r->type, r->root);
    default:
        return EITHER(ncclScatter, r->type, r->root);
    }
}

/* Each rank chooses for itself between plain, configured and grouped calls. */
static void call_somehow(bout *r, const void *src, void *dst, uint64_t choice)
{
    ncclCollConfig_t config = NCCL_COLLCONFIG_INITIALIZER;
    config.maxCTAs = 4;
    bool scales = r->algebra.op == OP_PREMUL_SUM;
    bool grouped = choice % 3 == 0;
    if (scales)
        MUST(ncclRedOpCreatePreMulSum(&r->op, r->scalars + (size_t)r->me->rank * r->algebra.bytes, r->type,
                                      ncclScalarHostImmediate, r->comm));
    if (grouped)
        MUST(ncclGroupStart());
    ncclResult_t result = call(r, src, dst, choice / 3 % 3 ? NULL : &config);
    if (scales)
        MUST(ncclRedOpDestroy(r->op, r->comm));
    if (grouped) {
        MUST(result);
        result = ncclGroupEnd();
    }
    MUST(polled(r->comm, result));
}

static void check_output(const bout *r, const char *got, size_t dst_bytes)
{
    const shape *s = &shapes[r->kind];
    size_t bytes = r->algebra.bytes;
    size_t block_bytes = r->count * bytes;
    const char *mine = r->inputs + (s->src_blocks ? (size_t)r->me->rank * block_bytes : 0);
    for (size_t at = 0; at < dst_bytes; at += bytes) {
        char folded[sizeof(double)];
        size_t from = s->from_root ? (size_t)r->root : at / block_bytes;
        if (r->kind >= FIRST_FOLD)
            arithmetic_fold(&r->algebra, mine + at, r->src_bytes, r->scalars, r->me->size, folded);
        if (r->kind >= FIRST_FOLD ? !arithmetic_same(&r->algebra, got + at, folded)
                                  : memcmp(got + at, mine + from * r->src_bytes + at % block_bytes, bytes) != 0)
            FAIL("element %zu is wrong", at / bytes);
    }
}

static char *draw(bout *r, size_t bytes)
{
    char *values = zeroed(bytes);
    for (size_t at = 0; at < bytes; at += r->algebra.bytes)
        arithmetic_draw(&r->algebra, &r->random, values + at);
    return values;
}

static void play(bout *r)
{
    const shape *s = &shapes[r->kind];
    size_t size = (size_t)r->me->size;
    r->count = 1 + random_below(&r->random, (size_t)1 << random_below(&r->random, 11));
    r->root = (int)random_below(&r->random, size);
    size_t block_bytes = r->count * r->algebra.bytes;
    size_t dst_bytes = block_bytes * (s->dst_blocks ? size : 1);
    r->src_bytes = block_bytes * (s->src_blocks ? size : 1);
    r->inputs = draw(r, size * r->src_bytes);
    r->scalars = draw(r, size * r->algebra.bytes);
    uint64_t choice = random_branch(random_next(&r->random), (uint64_t)r->me->rank);
    bool in_place = choice % 2;
    doing("%s of %zu x %s, operator %d, root %d, %s", s->name, r->count, tutti_type_name(r->algebra.type),
          r->algebra.op, r->root, in_place ? "in place" : "apart");

    char *memory;
    MUST(ncclMemAlloc((void **)&memory, r->src_bytes + dst_bytes));
    size_t own_block = (size_t)r->me->rank * block_bytes;
    char *src = memory + (in_place && dst_bytes > r->src_bytes ? own_block : 0);
    char *dst = memory + (!in_place ? r->src_bytes : r->src_bytes > dst_bytes ? own_block : 0);
    bool is_root = r->me->rank == r->root;
    CHECK_OK(tutti_memory_copy(r->inputs + (size_t)r->me->rank * r->src_bytes, src, r->src_bytes, r->stream));
    call_somehow(r, s->from_root && !is_root && !in_place ? NULL : src, s->to_root && !is_root ? NULL : dst,
                 choice / 2);
    char *got = zeroed(dst_bytes);
    CHECK_OK(tutti_memory_copy(dst, got, dst_bytes, r->stream));
    check_output(r, got, s->to_root && !is_root ? 0 : dst_bytes);
    MUST(ncclMemFree(memory));
    free(got);
    free(r->inputs);
    free(r->scalars);
}

void matrix_run(member *me, ncclComm_t comm, cudaStream_t stream)
{
    static const collective kinds[] = {ALLREDUCE, REDUCE,   REDUCE_SCATTER, BROADCAST,
                                       ALLGATHER, ALLTOALL, GATHER,         SCATTER};
    bout r = {.me = me, .comm = comm, .stream = stream, .random = random_seed()};
    for (size_t k = 0; k < COUNT_OF(kinds); k++)
        for (size_t t = 0; t < COUNT_OF(types); t++)
            for (size_t o = 0; o < (kinds[k] >= FIRST_FOLD ? COUNT_OF(ops) : 1); o++) {
                r.kind = kinds[k];
                r.algebra = algebra_of(types[t].oracle, ops[o].oracle);
                r.type = types[t].nccl;
                r.op = ops[o].nccl;
                play(&r);
            }
}
