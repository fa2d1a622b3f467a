#include "support/arithmetic.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef enum { SIGNED, UNSIGNED, TRUTH, REAL } family;

typedef struct {
    family family;
    int bytes;     /* of a part */
    int parts;     /* 2 for complex */
    int fraction;  /* the stored bits of a float's significand */
    int index_at;  /* the offset of a pair's index */
    double finite; /* the value at which an fp8 saturates */
} format;

static const format formats[TUTTI_TYPE_COUNT] = {
    [TUTTI_I8] = {SIGNED, 1, .parts = 1},
    [TUTTI_I16] = {SIGNED, 2, .parts = 1},
    [TUTTI_I32] = {SIGNED, 4, .parts = 1},
    [TUTTI_I64] = {SIGNED, 8, .parts = 1},
    [TUTTI_U8] = {UNSIGNED, 1, .parts = 1},
    [TUTTI_U16] = {UNSIGNED, 2, .parts = 1},
    [TUTTI_U32] = {UNSIGNED, 4, .parts = 1},
    [TUTTI_U64] = {UNSIGNED, 8, .parts = 1},
    [TUTTI_BOOL] = {TRUTH, 1, .parts = 1},
    [TUTTI_F8E4M3] = {REAL, 1, 1, .fraction = 3, .finite = 448},
    [TUTTI_F8E5M2] = {REAL, 1, 1, .fraction = 2, .finite = 57344},
    [TUTTI_F16] = {REAL, 2, 1, .fraction = 10},
    [TUTTI_BF16] = {REAL, 2, 1, .fraction = 7},
    [TUTTI_F32] = {REAL, 4, 1, .fraction = 23},
    [TUTTI_F64] = {REAL, 8, 1, .fraction = 52},
    [TUTTI_C64] = {REAL, 4, 2, .fraction = 23},
    [TUTTI_C128] = {REAL, 8, 2, .fraction = 52},
    [TUTTI_I16_LOC] = {SIGNED, 2, 1, .index_at = 4},
    [TUTTI_I32_LOC] = {SIGNED, 4, 1, .index_at = 4},
    [TUTTI_I64_LOC] = {SIGNED, 8, 1, .index_at = 8},
    [TUTTI_F32_LOC] = {REAL, 4, 1, .fraction = 23, .index_at = 4},
    [TUTTI_F64_LOC] = {REAL, 8, 1, .fraction = 52, .index_at = 8},
};

/* An element, widened. Only the fields of its family mean anything. */
typedef struct {
    double part[2];
    uint64_t whole;
    int32_t index;
} number;

size_t arithmetic_type_bytes(tutti_type type)
{
    const format *f = &formats[type];
    return (size_t)(f->index_at ? 2 * f->index_at : f->bytes * f->parts);
}

bool arithmetic_defines(tutti_op op, tutti_type type)
{
    const format *f = &formats[type];
    if (type == TUTTI_OPAQUE)
        return false;
    if (f->index_at || op == TUTTI_MAXLOC || op == TUTTI_MINLOC)
        return f->index_at && (op == TUTTI_MAXLOC || op == TUTTI_MINLOC);
    if (f->parts == 2)
        return op == TUTTI_SUM || op == TUTTI_PROD || op == TUTTI_AVG;
    return f->family == REAL ? op <= TUTTI_MIN_KEEP : f->family != TRUTH || op != TUTTI_AVG;
}

/* ---- Floats of any width, from their definition ---- */

static int exponent_bias(const format *f)
{
    return (1 << (8 * f->bytes - 2 - f->fraction)) - 1;
}

static double decode(const format *f, uint64_t bits)
{
    uint64_t sign = UINT64_C(1) << (8 * f->bytes - 1);
    uint64_t one = UINT64_C(1) << f->fraction;
    uint64_t fraction = bits % one;
    int exponent = (int)(bits % sign / one);
    int bias = exponent_bias(f);
    double size = exponent ? ldexp((double)(one + fraction), exponent - bias - f->fraction)
                           : ldexp((double)fraction, 1 - bias - f->fraction);
    if (f == &formats[TUTTI_F8E4M3])
        size = size > f->finite ? NAN : size;
    else if (exponent == 2 * bias + 1)
        size = fraction ? NAN : INFINITY;
    return bits & sign ? -size : size;
}

static uint64_t encode(const format *f, double value)
{
    uint64_t sign = UINT64_C(1) << (8 * f->bytes - 1);
    if (isnan(value))
        return sign - 1;
    int bias = exponent_bias(f);
    double size = f->finite ? fmin(fabs(value), f->finite) : fabs(value);
    int exponent = size == 0 || ilogb(size) < 1 - bias ? 1 - bias : ilogb(size);
    uint64_t bits = (uint64_t)(2 * bias + 1) << f->fraction;
    /* A significand that rounds up to 2 carries into the exponent, as far as infinity. */
    if (f->finite || exponent <= bias)
        bits = ((uint64_t)(exponent + bias - 1) << f->fraction) + (uint64_t)rint(ldexp(size, f->fraction - exponent));
    return signbit(value) ? bits | sign : bits;
}

/* One operation on f32 values, done in f64 and rounded again, gives f32's own result. */
static double rounded(const format *f, double value)
{
    /* Volatile, because gcc 12 drops the round trip when it vectorises this. */
    volatile float single = (float)value;
    return f->bytes == 8 ? value : single;
}

/* ---- Elements ---- */

static number load(const format *f, const char *element)
{
    number n = {0};
    for (int i = 0; i < f->parts; i++) {
        memcpy(&n.whole, element + (ptrdiff_t)i * f->bytes, (size_t)f->bytes);
        n.part[i] = f->family == REAL ? decode(f, n.whole) : 0;
    }
    if (f->family == SIGNED && f->bytes < 8 && n.whole >> (8 * f->bytes - 1))
        n.whole -= UINT64_C(1) << 8 * f->bytes;
    if (f->family == TRUTH)
        n.whole = n.whole != 0;
    if (f->index_at)
        memcpy(&n.index, element + f->index_at, sizeof n.index);
    return n;
}

static void store(const format *f, number n, char *element)
{
    for (int i = 0; i < f->parts; i++) {
        uint64_t bits = f->family == REAL ? encode(f, n.part[i]) : n.whole;
        memcpy(element + (ptrdiff_t)i * f->bytes, &bits, (size_t)f->bytes);
    }
    if (f->index_at)
        memcpy(element + f->index_at, &n.index, sizeof n.index);
}

static bool less(const format *f, number x, number y)
{
    if (f->family == REAL)
        return x.part[0] < y.part[0];
    return f->family == SIGNED ? (int64_t)x.whole < (int64_t)y.whole : x.whole < y.whole;
}

static number add(const format *f, number x, number y)
{
    return (number){.part = {rounded(f, x.part[0] + y.part[0]), rounded(f, x.part[1] + y.part[1])},
                    .whole = f->family == TRUTH ? x.whole | y.whole : x.whole + y.whole};
}

static number multiply(const format *f, number x, number y)
{
    number n = {.part = {rounded(f, x.part[0] * y.part[0])}, .whole = x.whole * y.whole};
    if (f->parts == 2) {
        n.part[0] = rounded(f, n.part[0] - rounded(f, x.part[1] * y.part[1]));
        n.part[1] = rounded(f, rounded(f, x.part[0] * y.part[1]) + rounded(f, x.part[1] * y.part[0]));
    }
    return n;
}

/* NaN beats any number. On a tie the lower index wins. */
static number locate(number x, number y, bool x_wins, bool y_wins)
{
    if (!isnan(x.part[0]) != !isnan(y.part[0]))
        return isnan(x.part[0]) ? x : y;
    return y_wins || (!x_wins && y.index < x.index) ? y : x;
}

static number combine(const format *f, int op, number x, number y)
{
    switch (op) {
    case TUTTI_PROD:
        return multiply(f, x, y);
    case TUTTI_MAX:
        return less(f, x, y) || isnan(y.part[0]) ? y : x;
    case TUTTI_MIN:
        return less(f, y, x) || isnan(y.part[0]) ? y : x;
    case TUTTI_MAX_KEEP:
        return less(f, x, y) ? y : x;
    case TUTTI_MIN_KEEP:
        return less(f, y, x) ? y : x;
    case TUTTI_MAXLOC:
        return locate(x, y, less(f, y, x), less(f, x, y));
    case TUTTI_MINLOC:
        return locate(x, y, less(f, x, y), less(f, y, x));
    case TUTTI_BAND:
    case TUTTI_LAND:
        return (number){.whole = x.whole & y.whole};
    case TUTTI_BOR:
    case TUTTI_LOR:
        return (number){.whole = x.whole | y.whole};
    case TUTTI_BXOR:
    case TUTTI_LXOR:
        return (number){.whole = x.whole ^ y.whole};
    default:
        return add(f, x, y);
    }
}

/* ---- The one tree ---- */

static int left_ranks(int ranks)
{
    int left = 1;
    while (2 * left < ranks)
        left *= 2;
    return left;
}

static number fold_numbers(const format *f, int op, const number *leaves, int ranks)
{
    if (ranks == 1)
        return leaves[0];
    int left = left_ranks(ranks);
    return combine(f, op, fold_numbers(f, op, leaves, left), fold_numbers(f, op, leaves + left, ranks - left));
}

static void fold_bytes(size_t bytes, const char *elements, size_t stride, int ranks, char *out)
{
    if (ranks == 1) {
        memcpy(out, elements, bytes);
        return;
    }
    int left = left_ranks(ranks);
    char *lower = zeroed(bytes);
    fold_bytes(bytes, elements, stride, left, lower);
    fold_bytes(bytes, elements + (size_t)left * stride, stride, ranks - left, out);
    arithmetic_scramble(lower, out, 1, (void *)bytes);
    free(lower);
}

void arithmetic_scramble(const void *left, void *right, size_t count, void *context)
{
    size_t bytes = (size_t)context;
    const unsigned char *x = left;
    unsigned char *y = right;
    for (size_t i = 0; i < count; i++, x += bytes, y += bytes)
        for (size_t k = 0; k < bytes; k++)
            y[k] = (unsigned char)(3 * x[bytes - 1 - k] + 5 * y[k] + (x[k] >> 3) + k);
}

void arithmetic_fold(const algebra *a, const void *elements, size_t stride, const void *scalars, int ranks, void *out)
{
    if (a->op == OP_USER) {
        fold_bytes(a->bytes, elements, stride, ranks, out);
        return;
    }
    const format *f = &formats[a->type];
    number leaves[ranks];
    for (int rank = 0; rank < ranks; rank++) {
        leaves[rank] = load(f, (const char *)elements + (size_t)rank * stride);
        if (a->op >= TUTTI_LAND && a->op <= TUTTI_LXOR)
            leaves[rank].whole = leaves[rank].whole != 0;
        if (a->op == OP_PREMUL_SUM)
            leaves[rank] = multiply(f, leaves[rank], load(f, (const char *)scalars + (size_t)rank * a->bytes));
    }
    number n = fold_numbers(f, a->op, leaves, ranks);
    if (a->op == TUTTI_AVG) {
        n.whole = f->family == SIGNED ? (uint64_t)((int64_t)n.whole / ranks) : n.whole / (uint64_t)ranks;
        for (int i = 0; i < f->parts; i++)
            n.part[i] = rounded(f, n.part[i] / ranks);
    }
    store(f, n, out);
}

bool arithmetic_same(const algebra *a, const void *x, const void *y)
{
    const format *f = &formats[a->type];
    if (memcmp(x, y, a->bytes) == 0)
        return true;
    if (a->op == OP_USER || (f->family != REAL && !f->index_at))
        return false;
    number m = load(f, x);
    number n = load(f, y);
    bool same = m.index == n.index && (f->family == REAL || m.whole == n.whole);
    for (int i = 0; i < f->parts; i++)
        if (!isnan(m.part[i]) || !isnan(n.part[i]))
            same &= m.part[i] == n.part[i] && (a->tame || !signbit(m.part[i]) == !signbit(n.part[i]));
    return same;
}

/* ---- Values to try ---- */

static double draw_real(const algebra *a, const format *f, uint64_t *random)
{
    static const double rare[] = {0.0, -0.0, INFINITY, -INFINITY, NAN};
    uint64_t bits = random_next(random);
    double sign = bits & 1 ? -1 : 1;
    if (a->tame && a->op == TUTTI_PROD)
        return sign;
    if (a->tame || (f->index_at && bits % 6))
        return sign * (double)(1 + random_below(random, 4));
    size_t choice = random_below(random, 256);
    if (choice < COUNT_OF(rare))
        return rare[choice];
    if (choice < 12)
        return decode(f, bits >> (64 - 8 * f->bytes));
    if (choice < 16)
        return decode(f, bits % 8);
    if (choice < 48)
        return sign * (double)(choice % 2);
    int reach = a->op == TUTTI_PROD ? 1 : f->bytes == 1 ? 6 : 13;
    return sign * ldexp((double)(bits >> 11), (int)random_below(random, 2 * (size_t)reach) - reach - 52);
}

static uint64_t draw_whole(const algebra *a, const format *f, uint64_t *random)
{
    uint64_t top = UINT64_C(1) << (8 * f->bytes - 1);
    const uint64_t edges[] = {0, 0, 1, UINT64_MAX, top, top - 1};
    size_t choice = random_below(random, f->index_at || f->family == TRUTH ? COUNT_OF(edges) : 4 * COUNT_OF(edges));
    return choice < COUNT_OF(edges) ? edges[choice] : random_next(random) | (a->op == TUTTI_PROD);
}

void arithmetic_draw(const algebra *a, uint64_t *random, void *element)
{
    const format *f = &formats[a->type];
    for (size_t at = 0; at < a->bytes; at += 8) {
        uint64_t bits = random_next(random);
        memcpy((char *)element + at, &bits, a->bytes - at < 8 ? a->bytes - at : 8);
    }
    if (a->op == OP_USER)
        return;
    number n = {.whole = draw_whole(a, f, random), .index = (int32_t)random_below(random, 200) - 100};
    for (int i = 0; f->family == REAL && i < f->parts; i++)
        n.part[i] = draw_real(a, f, random);
    store(f, n, element);
}
