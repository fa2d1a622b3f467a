/* A slow, plain statement of the arithmetic, one element at a time. It shares no code with the kernels. */
#pragma once

#include "fold/fold.h"

#include <math.h>
#include <string.h>

typedef enum { UNSIGNED, SIGNED, BOOLEAN, REAL, COMPLEX } number_kind;

typedef struct {
    number_kind kind;
    int bytes;         /* of the value, or of each part of a complex one */
    int mantissa_bits; /* of a narrow float */
    double largest;    /* of a narrow float */
    int index_offset;  /* of a pair's index */
} layout;

static const layout layouts[TUTTI_OPAQUE] = {
    [TUTTI_I8] = {SIGNED, .bytes = 1},
    [TUTTI_I16] = {SIGNED, .bytes = 2},
    [TUTTI_I32] = {SIGNED, .bytes = 4},
    [TUTTI_I64] = {SIGNED, .bytes = 8},
    [TUTTI_U8] = {UNSIGNED, .bytes = 1},
    [TUTTI_U16] = {UNSIGNED, .bytes = 2},
    [TUTTI_U32] = {UNSIGNED, .bytes = 4},
    [TUTTI_U64] = {UNSIGNED, .bytes = 8},
    [TUTTI_BOOL] = {BOOLEAN, .bytes = 1},
    [TUTTI_F8E4M3] = {REAL, 1, 3, .largest = 448},
    [TUTTI_F8E5M2] = {REAL, 1, 2, .largest = 57344},
    [TUTTI_F16] = {REAL, 2, 10, .largest = 65504},
    [TUTTI_BF16] = {REAL, 2, 7, .largest = 0x1.fep127},
    [TUTTI_F32] = {REAL, .bytes = 4},
    [TUTTI_F64] = {REAL, .bytes = 8},
    [TUTTI_C64] = {COMPLEX, .bytes = 4},
    [TUTTI_C128] = {COMPLEX, .bytes = 8},
    [TUTTI_I16_LOC] = {SIGNED, 2, .index_offset = 4},
    [TUTTI_I32_LOC] = {SIGNED, 4, .index_offset = 4},
    [TUTTI_I64_LOC] = {SIGNED, 8, .index_offset = 8},
    [TUTTI_F32_LOC] = {REAL, 4, .index_offset = 4},
    [TUTTI_F64_LOC] = {REAL, 8, .index_offset = 8},
};

typedef struct {
    uint64_t whole; /* extended to 64 bits */
    double real;
    double imaginary;
    int32_t index;
} number;

static layout partial_layout(layout l, int op)
{
    if (l.mantissa_bits)
        return layouts[TUTTI_F32];
    if (op == TUTTI_AVG && l.kind < REAL)
        l.bytes = 8;
    return l;
}

static int exponent_bias(layout l)
{
    return ((l.bytes == 1 ? 0x40 : 0x4000) >> l.mantissa_bits) - 1;
}

static double decode_narrow(layout l, unsigned code)
{
    unsigned sign = l.bytes == 1 ? 0x80 : 0x8000;
    unsigned one = 1U << l.mantissa_bits;
    int exponent = (int)(code % sign / one);
    unsigned mantissa = code % one;
    double value = ldexp(exponent ? one + mantissa : 2 * mantissa, exponent - exponent_bias(l) - l.mantissa_bits);
    if (value > l.largest)
        value = mantissa ? NAN : INFINITY;
    return code & sign ? -value : value;
}

static unsigned encode_narrow(layout l, double value)
{
    unsigned sign = l.bytes == 1 ? 0x80 : 0x8000;
    if (isnan(value))
        return sign - 1;
    /* fp8 saturates. For the others, the power of two after the largest value has the code of infinity. */
    double magnitude = fmin(fabs(value), l.bytes == 1 ? l.largest : ldexp(1, exponent_bias(l) + 1));
    int least = 1 - exponent_bias(l);
    int exponent = magnitude < ldexp(1, least) ? least : ilogb(magnitude);
    unsigned units = (unsigned)rint(ldexp(magnitude, l.mantissa_bits - exponent));
    return (signbit(value) ? sign : 0) + ((unsigned)(exponent - least) << l.mantissa_bits) + units;
}

static double read_real(layout l, const unsigned char *at)
{
    union {
        unsigned narrow;
        float f32;
        double f64;
    } as = {0};
    memcpy(&as, at, l.bytes);
    return l.mantissa_bits ? decode_narrow(l, as.narrow) : l.bytes == 4 ? as.f32 : as.f64;
}

static void write_real(layout l, double value, unsigned char *at)
{
    unsigned narrow = l.mantissa_bits ? encode_narrow(l, value) : 0;
    float f32 = (float)value;
    memcpy(at, l.mantissa_bits ? (void *)&narrow : l.bytes == 4 ? (void *)&f32 : (void *)&value, l.bytes);
}

static number read_number(layout l, const unsigned char *at)
{
    number n = {0};
    if (l.kind >= REAL) {
        n.real = read_real(l, at);
    } else {
        n.whole = l.kind == SIGNED && at[l.bytes - 1] >= 128 ? UINT64_MAX : 0;
        memcpy(&n.whole, at, l.bytes);
    }
    if (l.kind == COMPLEX)
        n.imaginary = read_real(l, at + l.bytes);
    if (l.index_offset)
        memcpy(&n.index, at + l.index_offset, sizeof n.index);
    return n;
}

/* Leaves a pair's padding as it is. */
static void write_number(layout l, number n, unsigned char *at)
{
    if (l.kind >= REAL)
        write_real(l, n.real, at);
    else
        memcpy(at, &n.whole, l.bytes);
    if (l.kind == COMPLEX)
        write_real(l, n.imaginary, at + l.bytes);
    if (l.index_offset)
        memcpy(at + l.index_offset, &n.index, sizeof n.index);
}

/* One operation in f64 and then a rounding to f32 gives what the operation gives in f32. */
static double rounded(layout l, double value)
{
    volatile float f32 = (float)value; /* GCC 12 drops the rounding when it vectorises two of them */
    return l.bytes == 8 ? value : f32;
}

static number product(layout l, number a, number b)
{
    return (number){
        .whole = a.whole * b.whole,
        .real = rounded(l, rounded(l, a.real * b.real) - rounded(l, a.imaginary * b.imaginary)),
        .imaginary =
            l.kind == COMPLEX ? rounded(l, rounded(l, a.real * b.imaginary) + rounded(l, a.imaginary * b.real)) : 0,
    };
}

static bool is_less(layout l, number a, number b)
{
    if (l.kind == REAL)
        return a.real < b.real;
    return l.kind == SIGNED ? (int64_t)a.whole < (int64_t)b.whole : a.whole < b.whole;
}

static number best_pair(layout l, bool greatest, number a, number b)
{
    if (!isnan(a.real) != !isnan(b.real))
        return isnan(a.real) ? a : b;
    if (is_less(l, a, b) || is_less(l, b, a))
        return is_less(l, a, b) == greatest ? b : a;
    return b.index < a.index ? b : a;
}

static number combine(layout l, int op, number a, number b)
{
    switch (op) {
    case TUTTI_PROD:
        return product(l, a, b);
    case TUTTI_MAX:
    case TUTTI_MAX_KEEP:
        return is_less(l, a, b) || (op == TUTTI_MAX && isnan(b.real)) ? b : a;
    case TUTTI_MIN:
    case TUTTI_MIN_KEEP:
        return is_less(l, b, a) || (op == TUTTI_MIN && isnan(b.real)) ? b : a;
    case TUTTI_BAND:
    case TUTTI_LAND:
        return (number){.whole = a.whole & b.whole};
    case TUTTI_BOR:
    case TUTTI_LOR:
        return (number){.whole = a.whole | b.whole};
    case TUTTI_BXOR:
    case TUTTI_LXOR:
        return (number){.whole = a.whole ^ b.whole};
    case TUTTI_MAXLOC:
    case TUTTI_MINLOC:
        return best_pair(l, op == TUTTI_MAXLOC, a, b);
    default:
        if (l.kind == BOOLEAN)
            return (number){.whole = a.whole || b.whole};
        return (number){a.whole + b.whole, rounded(l, a.real + b.real), rounded(l, a.imaginary + b.imaginary), 0};
    }
}

/* What a pass is asked to compute. */
typedef struct {
    tutti_type type;
    int op;
    number scalar;
    fold_pass pass;
} problem;

static number read_leaf(const problem *p, const fold *f, int source, size_t index)
{
    layout l = layouts[p->type];
    const unsigned char *values = p->pass.sources[source];
    bool is_partial = p->pass.is_partial && p->pass.is_partial[source];
    number n = is_partial ? read_number(partial_layout(l, p->op), values + index * f->partial_bytes)
                          : read_number(l, values + index * f->element_bytes);
    if (l.kind == BOOLEAN || p->op == TUTTI_LAND || p->op == TUTTI_LOR || p->op == TUTTI_LXOR)
        n.whole = n.whole != 0;
    return p->op == FOLD_PREMUL_SUM && !is_partial ? product(l, n, p->scalar) : n;
}

static number fold_tree(const problem *p, const fold *f, int lo, int hi, size_t index)
{
    if (hi - lo == 1)
        return read_leaf(p, f, lo, index);
    int left = 1;
    while (2 * left < hi - lo)
        left *= 2;
    return combine(layouts[p->type], p->op, fold_tree(p, f, lo, lo + left, index),
                   fold_tree(p, f, lo + left, hi, index));
}

static layout result_layout(const problem *p)
{
    return p->pass.ranks ? layouts[p->type] : partial_layout(layouts[p->type], p->op);
}

/* Writes element `index` of the result over zeros. */
static void reference_fold(const problem *p, const fold *f, size_t index, unsigned char *zeros)
{
    layout l = layouts[p->type];
    number n = fold_tree(p, f, 0, p->pass.source_count, index);
    int ranks = p->pass.ranks;
    if (p->op == TUTTI_AVG && ranks) {
        n.whole = l.kind == SIGNED ? (uint64_t)((int64_t)n.whole / ranks) : n.whole / (uint64_t)ranks;
        n.real = rounded(l, n.real / ranks);
        n.imaginary = rounded(l, n.imaginary / ranks);
    }
    write_number(result_layout(p), n, zeros);
}

/* The same bytes, but for the payloads of NaNs. */
static bool same_value(layout l, const unsigned char *a, const unsigned char *b, size_t bytes)
{
    size_t at = 0;
    for (int part = 0; part < (l.kind == COMPLEX ? 2 : l.kind == REAL); part++, at += l.bytes)
        if (memcmp(a + at, b + at, l.bytes) != 0 && !(isnan(read_real(l, a + at)) && isnan(read_real(l, b + at))))
            return false;
    return memcmp(a + at, b + at, bytes - at) == 0;
}
