/* Known values, the tables, and tutti_fold(). */
#include "base/failure.h"
#include "fold/fold.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

/* Each of `values` is a rank's one element. */
static void expect_with(const fold *f, const void *values, int ranks, const void *expected)
{
    const void *sources[256];
    for (int rank = 0; rank < ranks; rank++)
        sources[rank] = (const char *)values + rank * f->element_bytes;
    char result[16];
    assert_int_equal(fold_run(f, &(fold_pass){sources, NULL, ranks, ranks, 1, .dst = result}), TUTTI_OK);
    assert_memory_equal(result, expected, f->element_bytes);
}

#define EXPECT(type, op, c_type, expected, ...)                                                                        \
    expect_with(&fold_builtin[type][op], (c_type[]){__VA_ARGS__}, COUNT_OF(((c_type[]){__VA_ARGS__})),                 \
                &(c_type){expected})

static void assert_refused(tutti_status status, const char *text)
{
    assert_int_equal(status, TUTTI_INVALID_ARGUMENT);
    assert_string_equal(failure_last()->text, text);
}

/* Runs first, while no choice holds yet. */
static void the_first_good_choice_holds(void **state)
{
    (void)state;
    setenv("TUTTI_ISA", "mmx", 1);
    assert_int_equal(tutti_fold(NULL, 0, 0, NULL, 0, 0, 0, TUTTI_F32, TUTTI_SUM), TUTTI_INVALID_ARGUMENT);
    assert_non_null(strstr(failure_last()->text, "TUTTI_ISA"));
    setenv("TUTTI_ISA", "portable", 1);
    assert_int_equal(tutti_fold(NULL, 0, 0, NULL, 0, 0, 0, TUTTI_F32, TUTTI_SUM), TUTTI_OK);
    assert_int_equal(fold_init(ISA_AUTO), TUTTI_OK);
    assert_string_equal(fold_isa_name(), "portable");
    assert_true(fold_init(ISA_NEON) != TUTTI_OK || fold_init(ISA_AVX2) != TUTTI_OK);
    assert_non_null(strstr(failure_last()->text, "this processor lacks it"));
}

static void narrow_floats_round_once(void **state)
{
    (void)state;
    for (int large = 0; large < 9; large++) {
        uint16_t values[9];
        for (int rank = 0; rank < 9; rank++)
            values[rank] = rank == large ? 0x4380 : 0x3f80;                                /* 256 and 1 */
        expect_with(&fold_builtin[TUTTI_BF16][TUTTI_SUM], values, 9, &(uint16_t){0x4384}); /* 264 */
    }
    EXPECT(TUTTI_F16, TUTTI_AVG, uint16_t, 0x7bff, 0x7bff, 0x7bff);
    EXPECT(TUTTI_F16, TUTTI_SUM, uint16_t, 0x7c00, 0x7bff, 0x7bff);
    EXPECT(TUTTI_F8E4M3, TUTTI_SUM, uint8_t, 0xfe, 0xfe, 0xfe);
    EXPECT(TUTTI_F8E5M2, TUTTI_SUM, uint8_t, 0x7b, 0x7c, 0x3c);

    fold f; /* (1 + 2^-7)^2 - (1 + 2^-7) keeps a last bit that a product in bf16 would lose */
    assert_int_equal(fold_make_premul_sum(TUTTI_BF16, &(uint16_t){0x3f81}, &f), TUTTI_OK);
    expect_with(&f, (uint16_t[]){0x3f81, 0xbf80}, 2, &(uint16_t){0x3c01});
    assert_true(f.private);
}

static void floats_follow_the_tree(void **state)
{
    (void)state;
    EXPECT(TUTTI_F32, TUTTI_SUM, float, 1, 1e8F, 1, -1e8F, 1, 1);
    EXPECT(TUTTI_F32, TUTTI_SUM, float, 1, 1e8F, 0, 0, 0, -1e8F, 0, 1e8F, -1e8F, 1);
    EXPECT(TUTTI_F32, TUTTI_MAX, float, -0.0F, -0.0F, 0.0F);
    EXPECT(TUTTI_F64, TUTTI_MIN, double, 0.0, 0.0, -0.0);
    EXPECT(TUTTI_F32, TUTTI_MAX_KEEP, float, 2, 1, NAN, 2);
    EXPECT(TUTTI_F32, TUTTI_MIN, float, NAN, 1, NAN, 0);
    expect_with(&fold_builtin[TUTTI_C64][TUTTI_PROD], (float[]){1, 2, 3, 4}, 2, (float[]){-5, 10});
    expect_with(&fold_builtin[TUTTI_F32_LOC][TUTTI_MINLOC], (tutti_f32_loc[]){{1, 0}, {NAN, 7}, {NAN, 5}}, 3,
                &(tutti_f32_loc){NAN, 5});
}

static void integers_wrap_and_truncate(void **state)
{
    (void)state;
    EXPECT(TUTTI_I32, TUTTI_AVG, int32_t, 1, 1, 2, 2);
    EXPECT(TUTTI_I32, TUTTI_AVG, int32_t, -1, -1, -2, -2);
    EXPECT(TUTTI_I8, TUTTI_AVG, int8_t, -128, -128, -128, -128);
    EXPECT(TUTTI_U32, TUTTI_AVG, uint32_t, UINT32_MAX, UINT32_MAX, UINT32_MAX);
    EXPECT(TUTTI_I16, TUTTI_SUM, int16_t, INT16_MIN, INT16_MAX, 1);
    EXPECT(TUTTI_U64, TUTTI_MAX, uint64_t, UINT64_MAX, 0, UINT64_MAX);
    EXPECT(TUTTI_U8, TUTTI_MIN, uint8_t, 0, UINT8_MAX, 0);
    EXPECT(TUTTI_I64, TUTTI_LOR, int64_t, 1, INT64_MIN);
    EXPECT(TUTTI_BOOL, TUTTI_BAND, uint8_t, 1, 2, 4);
    unsigned char truths[256];
    expect_with(&fold_builtin[TUTTI_BOOL][TUTTI_SUM], memset(truths, 1, sizeof truths), 256, &(bool){true});
}

static void tables_describe_every_pair(void **state)
{
    (void)state;
    assert_string_equal(tutti_type_name(TUTTI_BF16), "bf16");
    assert_string_equal(tutti_op_name(TUTTI_MAX_KEEP), "max_keep");
    assert_null(tutti_type_name(TUTTI_TYPE_COUNT));
    assert_null(tutti_op_name(TUTTI_OP_COUNT));
    assert_null(tutti_op_name(-1));
    assert_int_equal(tutti_type_bytes(TUTTI_I64_LOC), sizeof(tutti_i64_loc));
    assert_int_equal(tutti_type_bytes(TUTTI_OPAQUE) + tutti_type_bytes((tutti_type)-1), 0);
    for (tutti_type type = 0; type < TUTTI_TYPE_COUNT; type++) {
        assert_false(tutti_op_accepts(FOLD_PREMUL_SUM, type));
        bool has_floats = strchr(tutti_type_name(type), 'f') || type == TUTTI_C64 || type == TUTTI_C128;
        for (tutti_op op = 0; op < TUTTI_OP_COUNT; op++) {
            assert_int_equal(tutti_op_accepts(op, type), fold_builtin[type][op].kernels != NULL);
            assert_int_equal(fold_builtin[type][op].exact, !has_floats);
        }
    }
}

static void bad_arguments_are_named(void **state)
{
    (void)state;
    float a[4] = {0};
    assert_refused(tutti_fold(a, 4, 0, a, 4, 0, 1, TUTTI_C64, TUTTI_MAX),
                   "fold: max is not defined on c64, which takes sum, prod, avg");
    assert_refused(tutti_fold(a, 4, 0, a, 4, 0, 1, TUTTI_OPAQUE, TUTTI_SUM),
                   "fold: sum is not defined on opaque, which takes an operator from tutti_op_create()");
    assert_refused(tutti_fold(a, 4, 0, a, 4, 0, 1, (tutti_type)99, TUTTI_SUM), "fold: type 99 is not a tutti_type");
    assert_refused(tutti_fold(a, 4, 0, a, 4, 0, 1, TUTTI_F32, -2), "fold: operator -2 is not a built-in tutti_op");
    assert_refused(tutti_fold(a, 4, 2, a, 4, 0, 3, TUTTI_F32, TUTTI_SUM),
                   "fold: 3 elements at offset 2 do not fit src, which holds 4");
    assert_refused(tutti_fold(a, 4, 0, a, 4, SIZE_MAX, 2, TUTTI_F32, TUTTI_SUM),
                   "fold: 2 elements at offset 18446744073709551615 do not fit dst, which holds 4");
    assert_refused(tutti_fold(a, SIZE_MAX / 4 + 2, 0, a, 4, 0, 1, TUTTI_F32, TUTTI_SUM),
                   "fold: src_count of 4611686018427387905 x f32 is more than memory can hold");
    assert_refused(tutti_fold(a, 4, 0, NULL, 4, 0, 1, TUTTI_F32, TUTTI_SUM), "fold: dst is null, but the count is 1");
    assert_refused(fold_make_premul_sum(TUTTI_I32_LOC, a, &(fold){0}),
                   "premul_sum is not defined on i32_loc, which takes maxloc, minloc");
    assert_false(tutti_op_accepts(TUTTI_AVG, TUTTI_BOOL));
    assert_int_equal(tutti_fold(a, 4, 4, a, 4, 4, 0, TUTTI_F32, TUTTI_SUM), TUTTI_OK);
}

static void dst_is_the_left_operand(void **state)
{
    (void)state;
    float dst[] = {7, 1, NAN, 7};
    assert_int_equal(tutti_fold((float[]){9, 9, NAN, 1}, 4, 2, dst, 4, 1, 2, TUTTI_F32, TUTTI_MAX_KEEP), TUTTI_OK);
    assert_true(dst[0] == 7 && dst[1] == 1 && isnan(dst[2]) && dst[3] == 7);
}

/* Distances in bytes, also parts of an element. */
static void overlap_reads_the_old_source(void **state)
{
    (void)state;
    enum { COUNT = 5003, BYTES = COUNT * 4, ALL = 3 * BYTES };
    static const int distances[] = {0, 1, 4, 60, 8191, 8192, 8196, BYTES - 1, BYTES};
    static unsigned char memory[ALL];
    static unsigned char before[ALL];
    static unsigned char expected[ALL];
    for (size_t i = 0; i < ALL; i++)
        before[i] = i * i >> 3;
    for (size_t d = 0; d < 2 * COUNT_OF(distances); d++) {
        size_t src = BYTES + (d % 2 ? distances[d / 2] : -distances[d / 2]);
        memcpy(memory, before, ALL);
        memcpy(expected, before, ALL);
        for (size_t at = 0; at < BYTES; at += 4) {
            uint32_t operands[2];
            memcpy(&operands[0], before + BYTES + at, 4);
            memcpy(&operands[1], before + src + at, 4);
            memcpy(expected + BYTES + at, &(uint32_t){operands[0] + operands[1]}, 4);
        }
        assert_int_equal(tutti_fold(memory + src, COUNT, 0, memory + BYTES, COUNT, 0, COUNT, TUTTI_U32, TUTTI_SUM),
                         TUTTI_OK);
        assert_memory_equal(memory, expected, ALL);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_good_choice_holds), cmocka_unit_test(narrow_floats_round_once),
        cmocka_unit_test(floats_follow_the_tree),      cmocka_unit_test(integers_wrap_and_truncate),
        cmocka_unit_test(tables_describe_every_pair),  cmocka_unit_test(bad_arguments_are_named),
        cmocka_unit_test(dst_is_the_left_operand),     cmocka_unit_test(overlap_reads_the_old_source),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
