#include "pattern.h"

#include "command.h"

#include "fold/fold.h"

#include <sodium.h>
#include <string.h>

/* How random bytes become an element. The top two bytes of each float keep it between 0.5 and 2 in size. */
typedef struct {
    size_t float_bytes;
    size_t float_count;
    uint16_t keep, set;
    size_t padding_from, padding_to;
} recipe;

#define F32_TOP 0x80ff, 0x3f00
#define F64_TOP 0x801f, 0x3fe0

static const recipe recipes[TUTTI_TYPE_COUNT] = {
    [TUTTI_BOOL] = {1, 1, 0x0100, 0, 0, 0},        [TUTTI_F8E4M3] = {1, 1, 0x8f00, 0x3000, 0, 0},
    [TUTTI_F8E5M2] = {1, 1, 0x8700, 0x3800, 0, 0}, [TUTTI_F16] = {2, 1, 0x87ff, 0x3800, 0, 0},
    [TUTTI_BF16] = {2, 1, F32_TOP, 0, 0},          [TUTTI_F32] = {4, 1, F32_TOP, 0, 0},
    [TUTTI_F64] = {8, 1, F64_TOP, 0, 0},           [TUTTI_C64] = {4, 2, F32_TOP, 0, 0},
    [TUTTI_C128] = {8, 2, F64_TOP, 0, 0},          [TUTTI_I16_LOC] = {0, 0, 0, 0, 2, 4},
    [TUTTI_I64_LOC] = {0, 0, 0, 0, 12, 16},        [TUTTI_F32_LOC] = {4, 1, F32_TOP, 0, 0},
    [TUTTI_F64_LOC] = {8, 1, F64_TOP, 12, 16},
};

void pattern_of_rank(tutti_type type, int rank, pattern *out)
{
    const recipe *r = &recipes[type];
    size_t each = tutti_type_bytes(type);
    unsigned char seed[randombytes_SEEDBYTES] = {0};
    memcpy(seed, &rank, sizeof rank);
    randombytes_buf_deterministic(out->bytes, PATTERN_COUNT * each, seed);
    out->type = type;
    for (size_t i = 0; i < PATTERN_COUNT; i++)
        for (size_t part = 1; part <= r->float_count; part++) {
            unsigned char *top = out->bytes + i * each + part * r->float_bytes - 1;
            top[0] = (top[0] & r->keep >> 8) | r->set >> 8;
            if (r->float_bytes > 1)
                top[-1] = (top[-1] & r->keep) | r->set;
        }
}

void pattern_of_fold(tutti_type type, tutti_op op, int ranks, pattern *out)
{
    pattern *inputs = must_allocate((size_t)ranks, sizeof *inputs);
    const void **sources = must_allocate((size_t)ranks, sizeof *sources);
    for (int rank = 0; rank < ranks; rank++) {
        pattern_of_rank(type, rank, &inputs[rank]);
        sources[rank] = inputs[rank].bytes;
    }
    out->type = type;
    fold_pass pass = {
        .sources = sources, .source_count = ranks, .ranks = ranks, .count = PATTERN_COUNT, .dst = out->bytes};
    must(fold_run(&fold_builtin[type][op], &pass));
    free(sources);
    free(inputs);
}

void pattern_fill(const pattern *p, size_t first, size_t count, char *buffer)
{
    size_t each = tutti_type_bytes(p->type);
    for (size_t done = 0, run; done < count; done += run) {
        size_t at = (first + done) % PATTERN_COUNT;
        run = size_min(count - done, PATTERN_COUNT - at);
        memcpy(buffer + done * each, p->bytes + at * each, run * each);
    }
}

size_t pattern_count_wrong(const pattern *p, size_t first, size_t count, const char *buffer)
{
    const recipe *r = &recipes[p->type];
    size_t each = tutti_type_bytes(p->type);
    size_t wrong = 0;
    for (size_t done = 0, run; done < count; done += run) {
        size_t at = (first + done) % PATTERN_COUNT;
        run = size_min(count - done, PATTERN_COUNT - at);
        const char *got = buffer + done * each;
        const unsigned char *right = p->bytes + at * each;
        if (memcmp(got, right, run * each) == 0)
            continue;
        for (size_t i = 0; i < run; i++, got += each, right += each)
            wrong += memcmp(got, right, r->padding_from) != 0 ||
                     memcmp(got + r->padding_to, right + r->padding_to, each - r->padding_to) != 0;
    }
    return wrong;
}
