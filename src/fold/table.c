/* The types and operators, and which kernel serves each pair. */
#include "base/failure.h"
#include "fold/kernels.h"

#include <stdio.h>
#include <string.h>

const fold_type_info fold_types[TUTTI_TYPE_COUNT] = {
    [TUTTI_I8] = {"i8", 1},
    [TUTTI_U8] = {"u8", 1},
    [TUTTI_I16] = {"i16", 2},
    [TUTTI_U16] = {"u16", 2},
    [TUTTI_I32] = {"i32", 4},
    [TUTTI_U32] = {"u32", 4},
    [TUTTI_I64] = {"i64", 8},
    [TUTTI_U64] = {"u64", 8},
    [TUTTI_F8E4M3] = {"f8e4m3", 1},
    [TUTTI_F8E5M2] = {"f8e5m2", 1},
    [TUTTI_F16] = {"f16", 2},
    [TUTTI_BF16] = {"bf16", 2},
    [TUTTI_F32] = {"f32", 4},
    [TUTTI_F64] = {"f64", 8},
    [TUTTI_BOOL] = {"bool", 1},
    [TUTTI_C64] = {"c64", 8},
    [TUTTI_C128] = {"c128", 16},
    [TUTTI_I16_LOC] = {"i16_loc", sizeof(tutti_i16_loc)},
    [TUTTI_I32_LOC] = {"i32_loc", sizeof(tutti_i32_loc)},
    [TUTTI_I64_LOC] = {"i64_loc", sizeof(tutti_i64_loc)},
    [TUTTI_F32_LOC] = {"f32_loc", sizeof(tutti_f32_loc)},
    [TUTTI_F64_LOC] = {"f64_loc", sizeof(tutti_f64_loc)},
    [TUTTI_OPAQUE] = {"opaque", 0},
};

const char *const fold_op_names[FOLD_OP_COUNT] = {
    [TUTTI_SUM] = "sum",           [TUTTI_PROD] = "prod",
    [TUTTI_MAX] = "max",           [TUTTI_MIN] = "min",
    [TUTTI_AVG] = "avg",           [TUTTI_MAX_KEEP] = "max_keep",
    [TUTTI_MIN_KEEP] = "min_keep", [TUTTI_BAND] = "band",
    [TUTTI_BOR] = "bor",           [TUTTI_BXOR] = "bxor",
    [TUTTI_LAND] = "land",         [TUTTI_LOR] = "lor",
    [TUTTI_LXOR] = "lxor",         [TUTTI_MAXLOC] = "maxloc",
    [TUTTI_MINLOC] = "minloc",     [FOLD_PREMUL_SUM] = "premul_sum",
    [FOLD_USER] = "user",
};

typedef struct {
    bool floating;
    uint8_t kernels[FOLD_USER]; /* a kernel_id per operator */
} type_row;

/* clang-format off */
#define INTEGER_ROW(format, bits) {false, {                                                                            \
    [TUTTI_SUM] = KERNEL_u##bits##_sum, [TUTTI_PROD] = KERNEL_u##bits##_prod,                                          \
    [TUTTI_AVG] = KERNEL_wide_##format##_avg, [FOLD_PREMUL_SUM] = KERNEL_u##bits##_premul,                             \
    [TUTTI_MAX] = KERNEL_##format##_max_keep, [TUTTI_MAX_KEEP] = KERNEL_##format##_max_keep,                           \
    [TUTTI_MIN] = KERNEL_##format##_min_keep, [TUTTI_MIN_KEEP] = KERNEL_##format##_min_keep,                           \
    [TUTTI_BAND] = KERNEL_u8_band, [TUTTI_BOR] = KERNEL_u8_bor, [TUTTI_BXOR] = KERNEL_u8_bxor,                         \
    [TUTTI_LAND] = KERNEL_u##bits##_land, [TUTTI_LOR] = KERNEL_u##bits##_lor, [TUTTI_LXOR] = KERNEL_u##bits##_lxor}}

#define BOOL_ROW {false, {                                                                                             \
    [TUTTI_SUM] = KERNEL_u8_lor, [TUTTI_MAX] = KERNEL_u8_lor, [TUTTI_MAX_KEEP] = KERNEL_u8_lor,                        \
    [TUTTI_PROD] = KERNEL_u8_land, [TUTTI_MIN] = KERNEL_u8_land, [TUTTI_MIN_KEEP] = KERNEL_u8_land,                    \
    [TUTTI_BAND] = KERNEL_u8_land, [TUTTI_BOR] = KERNEL_u8_lor, [TUTTI_BXOR] = KERNEL_u8_lxor,                         \
    [TUTTI_LAND] = KERNEL_u8_land, [TUTTI_LOR] = KERNEL_u8_lor, [TUTTI_LXOR] = KERNEL_u8_lxor}}

#define FLOAT_ROW(format) {true, {                                                                                     \
    [TUTTI_SUM] = KERNEL_##format##_sum, [TUTTI_PROD] = KERNEL_##format##_prod,                                        \
    [TUTTI_AVG] = KERNEL_##format##_avg, [FOLD_PREMUL_SUM] = KERNEL_##format##_premul,                                 \
    [TUTTI_MAX] = KERNEL_##format##_max, [TUTTI_MAX_KEEP] = KERNEL_##format##_max_keep,                                \
    [TUTTI_MIN] = KERNEL_##format##_min, [TUTTI_MIN_KEEP] = KERNEL_##format##_min_keep}}

#define COMPLEX_ROW(format, part) {true, {                                                                             \
    [TUTTI_SUM] = KERNEL_##part##_sum, [TUTTI_PROD] = KERNEL_##format##_prod,                                          \
    [TUTTI_AVG] = KERNEL_##part##_avg, [FOLD_PREMUL_SUM] = KERNEL_##format##_premul}}

#define LOC_ROW(format, floating) {floating, {                                                                         \
    [TUTTI_MAXLOC] = KERNEL_##format##_maxloc, [TUTTI_MINLOC] = KERNEL_##format##_minloc}}
/* clang-format on */

static const type_row type_rows[TUTTI_TYPE_COUNT] = {
    [TUTTI_I8] = INTEGER_ROW(i8, 8),
    [TUTTI_U8] = INTEGER_ROW(u8, 8),
    [TUTTI_I16] = INTEGER_ROW(i16, 16),
    [TUTTI_U16] = INTEGER_ROW(u16, 16),
    [TUTTI_I32] = INTEGER_ROW(i32, 32),
    [TUTTI_U32] = INTEGER_ROW(u32, 32),
    [TUTTI_I64] = INTEGER_ROW(i64, 64),
    [TUTTI_U64] = INTEGER_ROW(u64, 64),
    [TUTTI_F8E4M3] = FLOAT_ROW(e4m3),
    [TUTTI_F8E5M2] = FLOAT_ROW(e5m2),
    [TUTTI_F16] = FLOAT_ROW(f16),
    [TUTTI_BF16] = FLOAT_ROW(bf16),
    [TUTTI_F32] = FLOAT_ROW(f32),
    [TUTTI_F64] = FLOAT_ROW(f64),
    [TUTTI_BOOL] = BOOL_ROW,
    [TUTTI_C64] = COMPLEX_ROW(c64, f32),
    [TUTTI_C128] = COMPLEX_ROW(c128, f64),
    [TUTTI_I16_LOC] = LOC_ROW(i16_loc, false),
    [TUTTI_I32_LOC] = LOC_ROW(i32_loc, false),
    [TUTTI_I64_LOC] = LOC_ROW(i64_loc, false),
    [TUTTI_F32_LOC] = LOC_ROW(f32_loc, true),
    [TUTTI_F64_LOC] = LOC_ROW(f64_loc, true),
};

fold fold_builtin[TUTTI_TYPE_COUNT][TUTTI_OP_COUNT];
static fold_kernels chosen_kernels[TUTTI_TYPE_COUNT][FOLD_USER];

static bool is_type(tutti_type type)
{
    return (unsigned)type < TUTTI_TYPE_COUNT;
}

bool fold_accepts(tutti_type type, tutti_op op)
{
    return is_type(type) && op >= 0 && op < TUTTI_OP_COUNT && type_rows[type].kernels[op] != KERNEL_NONE;
}

int fold_kernel_id(const fold *f)
{
    return type_rows[f->type].kernels[f->op];
}

static size_t partial_bytes_of(tutti_type type, tutti_op op)
{
    if (type_rows[type].floating)
        return size_max(fold_types[type].bytes, sizeof(float));
    return op == TUTTI_AVG ? sizeof(uint64_t) : fold_types[type].bytes;
}

static fold describe(tutti_type type, tutti_op op)
{
    return (fold){
        .kernels = type_rows[type].kernels[op] != KERNEL_NONE ? &chosen_kernels[type][op] : NULL,
        .element_bytes = fold_types[type].bytes,
        .partial_bytes = partial_bytes_of(type, op),
        .type = type,
        .op = op,
        .exact = !type_rows[type].floating,
        .private = op == FOLD_PREMUL_SUM,
    };
}

static fold_kernels kernels_of(tutti_type type, tutti_op op)
{
    kernel_id id = type_rows[type].kernels[op];
    return (fold_kernels){
        .vector = fold_chosen_set->kernels[id],
        .scalar = fold_scalar_kernels[id],
        .floating = type_rows[type].floating || op == TUTTI_AVG,
    };
}

void fold_fill_tables(void)
{
    for (tutti_type type = 0; type < TUTTI_TYPE_COUNT; type++) {
        for (tutti_op op = 0; op < FOLD_USER; op++)
            chosen_kernels[type][op] = kernels_of(type, op);
        for (tutti_op op = 0; op < TUTTI_OP_COUNT; op++)
            fold_builtin[type][op] = describe(type, op);
    }
}

static tutti_status refuse_pair(tutti_type type, tutti_op op)
{
    if (!is_type(type))
        return fail(TUTTI_INVALID_ARGUMENT, "type %d is not a tutti_type", (int)type);
    if (type == TUTTI_OPAQUE)
        return fail(TUTTI_INVALID_ARGUMENT,
                    "%s is not defined on opaque, which takes an operator from tutti_op_create()", fold_op_names[op]);
    char accepted[160] = "";
    size_t length = 0;
    for (tutti_op other = 0; other < TUTTI_OP_COUNT; other++)
        if (fold_accepts(type, other))
            length +=
                snprintf(accepted + length, sizeof accepted - length, "%s%s", length ? ", " : "", fold_op_names[other]);
    return fail(TUTTI_INVALID_ARGUMENT, "%s is not defined on %s, which takes %s", fold_op_names[op],
                fold_types[type].name, accepted);
}

tutti_status fold_refuse(tutti_type type, tutti_op op)
{
    if (op < 0 || op >= TUTTI_OP_COUNT)
        return fail(TUTTI_INVALID_ARGUMENT, "operator %d is not a built-in tutti_op", op);
    return refuse_pair(type, op);
}

tutti_status fold_make_premul_sum(tutti_type type, const void *scalar, fold *out)
{
    if (!is_type(type) || type_rows[type].kernels[FOLD_PREMUL_SUM] == KERNEL_NONE)
        return refuse_pair(type, FOLD_PREMUL_SUM);
    *out = describe(type, FOLD_PREMUL_SUM);
    fold_pass lift = {.sources = &scalar, .source_count = 1, .count = 1, .dst = out->scalar};
    TRY(fold_run(&fold_builtin[type][TUTTI_SUM], &lift));
    for (size_t at = out->partial_bytes; at < sizeof out->scalar; at += out->partial_bytes)
        memcpy(out->scalar + at, out->scalar, out->partial_bytes);
    return TUTTI_OK;
}
