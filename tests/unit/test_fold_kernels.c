/* Every kernel of every instruction set that runs here, against the reference. */
#include "base/failure.h"
#include "fold/processor.h"
#include "fold_reference.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

enum { GUARD_BYTES = 64, GUARD = 0xa5, MOST_SOURCES = 80 };

/* Each rounding direction, flush-to-zero, and traps or other formats. */
#ifdef __x86_64__
static const float_mode modes[] = {0x1f80, 0x3f80, 0x5f80, 0x7f80, 0x9fc0, 0};
#else
static const float_mode modes[] = {0, 1 << 22, 2 << 22, 3 << 22, 1 << 24, 1 << 26};
#endif

static uint64_t random_bits(void)
{
    static uint64_t state;
    uint64_t bits = state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93;
    return bits ^ bits >> 32;
}

static size_t below(size_t limit)
{
    return random_bits() % limit;
}

/* Mostly values of like size, whose sums round; some that tie, and some at the edges. */
static double random_real(layout l)
{
    static const double edges[] = {0.0, -0.0, 1, -1, INFINITY, -INFINITY, NAN, 0x1p-149, 0x1p-1074, 0x1p-130};
    double usual = ldexp((double)(int64_t)random_bits(), (int)below(6) - 66);
    return below(12) == 0 ? edges[below(COUNT_OF(edges))] : l.index_offset && below(2) ? rint(usual) : usual;
}

static void random_element(layout l, size_t bytes, unsigned char *at)
{
    uint64_t noise[] = {random_bits(), random_bits()};
    memcpy(at, noise, bytes);
    if (below(l.kind < REAL ? 2 : 16) == 0)
        return;
    uint64_t edge = below(2) ? 0 : UINT64_C(1) << below(8 * (size_t)l.bytes);
    write_number(l, (number){edge + below(3) - 1, random_real(l), random_real(l), (int32_t)below(4) - 1}, at);
}

/* A partial sum of narrow integers is no larger than the most ranks can make it. */
static void random_partial(layout l, const fold *f, unsigned char *at)
{
    if (l.kind >= REAL || f->partial_bytes == f->element_bytes) {
        random_element(partial_layout(l, f->op), f->partial_bytes, at);
        return;
    }
    random_element(l, f->element_bytes, at);
    uint64_t sum = read_number(l, at).whole * below(TUTTI_MAX_RANKS / MOST_SOURCES);
    memcpy(at, &sum, sizeof sum);
}

/* Starts `offset` bytes after a cache line, between guards. */
typedef struct {
    unsigned char *block;
    unsigned char *data;
    size_t bytes;
} buffer;

static buffer buffer_make(size_t bytes, size_t offset)
{
    size_t all = round_up(offset + bytes + 2 * GUARD_BYTES, LINE_BYTES);
    unsigned char *block = memset(aligned_alloc(LINE_BYTES, all), GUARD, all);
    return (buffer){block, block + GUARD_BYTES + offset, bytes};
}

static void buffer_check_and_free(buffer b)
{
    int changed = 0;
    for (int i = 0; i < GUARD_BYTES; i++)
        changed += (b.data[-1 - i] != GUARD) + (b.data[b.bytes + i] != GUARD);
    assert_int_equal(changed, 0);
    free(b.block);
}

static size_t random_offset(size_t value_bytes)
{
    return below(3) ? below(LINE_BYTES / value_bytes) * value_bytes : below(LINE_BYTES);
}

static size_t result_bytes(const problem *p, const fold *f)
{
    return p->pass.ranks ? f->element_bytes : f->partial_bytes;
}

static void run_in_any_mode(const fold *f, const fold_pass *pass)
{
    float_mode before = float_mode_get();
    float_mode mode = modes[below(COUNT_OF(modes))];
    float_mode_set(mode);
    tutti_status status = fold_run(f, pass);
    float_mode after = float_mode_get();
    float_mode_set(before);
    assert_int_equal(status, TUTTI_OK);
    assert_int_equal(after & ~(float_mode)FLOAT_MODE_FLAGS, mode);
}

static void check_pass(const problem *p, const fold *f)
{
    const fold_pass *pass = &p->pass;
    size_t bytes = result_bytes(p, f);
    unsigned char *expected = calloc(pass->count + 1, bytes);
    for (size_t i = 0; i < pass->count; i++)
        reference_fold(p, f, i, expected + i * bytes);
    run_in_any_mode(f, pass);
    for (size_t i = 0; i < pass->count; i++)
        if (!same_value(result_layout(p), expected + i * bytes, (unsigned char *)pass->dst + i * bytes, bytes))
            fail_msg("%s %s of %d sources for %d ranks: element %zu of %zu is wrong", fold_types[p->type].name,
                     fold_op_names[p->op], pass->source_count, pass->ranks, i, pass->count);
    if (pass->copy)
        assert_memory_equal(pass->copy, pass->dst, pass->count * bytes);
    free(expected);
}

static bool make_fold(problem *p, fold *f)
{
    if (p->op < TUTTI_OP_COUNT) {
        *f = fold_builtin[p->type][p->op];
        return f->kernels != NULL;
    }
    unsigned char scalar[16];
    random_element(layouts[p->type], fold_types[p->type].bytes, scalar);
    p->scalar = read_number(layouts[p->type], scalar);
    return fold_make_premul_sum(p->type, scalar, f) == TUTTI_OK;
}

static buffer random_source(const problem *p, const fold *f, bool is_partial)
{
    size_t bytes = is_partial ? f->partial_bytes : f->element_bytes;
    buffer b = buffer_make(p->pass.count * bytes, random_offset(bytes));
    for (size_t at = 0; at < b.bytes; at += bytes)
        if (is_partial)
            random_partial(layouts[p->type], f, b.data + at);
        else
            random_element(layouts[p->type], bytes, b.data + at);
    return b;
}

/* Draws everything else: alignments, aliases, outputs, and unless `plain` the formats and the divisor. */
static void check_drawn(problem p, int source_count, size_t count, bool plain)
{
    fold f;
    assert_true(make_fold(&p, &f));
    buffer buffers[MOST_SOURCES + 2];
    const void *sources[MOST_SOURCES];
    bool is_partial[MOST_SOURCES];
    bool mixed = !plain && below(4);
    int ranks[] = {source_count, 0, 1 + (int)below(TUTTI_MAX_RANKS)};
    p.pass = (fold_pass){sources, mixed ? is_partial : NULL, source_count, ranks[plain ? 0 : below(3)],
                         count,   .stream = below(2)};
    for (int i = 0; i < source_count; i++) {
        is_partial[i] = mixed && below(2);
        buffers[i] = random_source(&p, &f, is_partial[i]);
        sources[i] = buffers[i].data;
    }
    size_t bytes = result_bytes(&p, &f);
    for (int i = source_count; i < source_count + 2; i++)
        buffers[i] = buffer_make(count * bytes, random_offset(bytes));
    p.pass.dst = buffers[source_count].data;
    p.pass.copy = below(2) ? buffers[source_count + 1].data : NULL;
    buffer alias = buffers[below(source_count)];
    if (alias.bytes == count * bytes && below(2))
        *(below(2) ? &p.pass.dst : &p.pass.copy) = alias.data;

    check_pass(&p, &f);
    for (int i = 0; i < source_count + 2; i++)
        buffer_check_and_free(buffers[i]);
}

/* Finishing elements alone has loops of its own. */
static void check_shape(problem p, int source_count, size_t count)
{
    check_drawn(p, source_count, count, true);
    check_drawn(p, source_count, count, false);
}

static void check_shapes(problem p)
{
    static const int many[] = {9, 12, 16, 17, 33, 65, MOST_SOURCES};
    size_t bytes = fold_types[p.type].bytes;
    for (size_t count = 0; count <= LINE_BYTES / bytes + 2; count++)
        check_shape(p, count % 2 ? 2 : 1 + (int)below(9), count);
    for (int sources = 1; sources <= 8; sources++) {
        check_shape(p, sources, 1 + below(3));
        check_shape(p, sources, (512 + below(256)) / bytes);
    }
    for (size_t i = 0; i < COUNT_OF(many); i++)
        check_shape(p, many[i], 1 + below(24));
    check_shape(p, 10, 2100 / bytes);
    check_shape(p, 2, 4200 / bytes);
}

static void every_type_and_operator(void **state)
{
    (void)state;
    int pairs = 0;
    for (problem p = {0}; p.type < TUTTI_OPAQUE; p.type++)
        for (p.op = 0; p.op < FOLD_USER; p.op++)
            if (make_fold(&p, &(fold){0})) {
                check_shapes(p);
                pairs++;
            }
    assert_int_equal(pairs, 8 * 14 + 6 * 8 + 12 + 2 * 4 + 5 * 2); /* integers, floats, bool, complex, pairs */
}

/* All at once for the vector kernel, and each `stride`-th value alone for the scalar one. */
static void check_values(tutti_type type, tutti_op op, fold_pass pass, size_t stride)
{
    const fold *f = &fold_builtin[type][op];
    problem p = {type, op, .pass = pass};
    p.pass.dst = calloc(pass.count + 1, f->partial_bytes);
    check_pass(&p, f);

    const void *sources[2];
    p.pass.sources = sources;
    p.pass.count = 1;
    for (size_t i = 0; i < pass.count; i += stride) {
        for (int s = 0; s < pass.source_count; s++)
            sources[s] = (const char *)pass.sources[s] + i * (pass.is_partial ? f->partial_bytes : f->element_bytes);
        check_pass(&p, f);
    }
    free(p.pass.dst);
}

static const tutti_type narrow_floats[] = {TUTTI_F8E4M3, TUTTI_F8E5M2, TUTTI_F16, TUTTI_BF16};

static void every_code_widens(void **state)
{
    (void)state;
    static unsigned char codes[2 << 16];
    for (size_t t = 0; t < COUNT_OF(narrow_floats); t++) {
        size_t bytes = fold_types[narrow_floats[t]].bytes;
        size_t count = (size_t)1 << 8 * bytes;
        for (size_t code = 0; code < count; code++)
            memcpy(codes + code * bytes, &code, bytes);
        check_values(narrow_floats[t], TUTTI_SUM, (fold_pass){(const void *[]){codes}, NULL, 1, .count = count}, 1);
    }
}

/* Each value, the midpoint after it, and the f32 on either side of that midpoint. */
static void every_boundary_rounds(void **state)
{
    (void)state;
    static float values[4 << 16];
    for (size_t t = 0; t < COUNT_OF(narrow_floats); t++) {
        layout l = layouts[narrow_floats[t]];
        size_t count = 0;
        for (unsigned code = 0; code < 1U << 8 * l.bytes; code++) {
            double value = decode_narrow(l, code);
            double gap =
                fabs(value) == l.largest ? value - decode_narrow(l, code - 1) : decode_narrow(l, code + 1) - value;
            float midpoint = (float)(value + gap / 2);
            values[count++] = (float)value;
            values[count++] = midpoint;
            values[count++] = nextafterf(midpoint, INFINITY);
            values[count++] = nextafterf(midpoint, -INFINITY);
        }
        fold_pass pass = {(const void *[]){values}, (bool[]){true}, 1, 1, .count = count};
        check_values(narrow_floats[t], TUTTI_SUM, pass, l.bytes == 1 ? 1 : 7);
    }
}

static void every_pair_of_fp8(void **state)
{
    (void)state;
    static unsigned char left[1 << 16];
    static unsigned char right[1 << 16];
    for (size_t i = 0; i < sizeof left; i++) {
        left[i] = i >> 8;
        right[i] = i;
    }
    fold_pass pass = {(const void *[]){left, right}, NULL, 2, 2, .count = sizeof left};
    for (tutti_op op = TUTTI_SUM; op <= TUTTI_MIN_KEEP; op++) {
        check_values(TUTTI_F8E4M3, op, pass, 31);
        check_values(TUTTI_F8E5M2, op, pass, 31);
    }
}

static void the_most_ranks(void **state)
{
    (void)state;
    enum { COUNT = 9 };
    static const void *sources[TUTTI_MAX_RANKS];
    static float values[TUTTI_MAX_RANKS + COUNT];
    for (size_t i = 0; i < COUNT_OF(values); i++)
        values[i] = (float)(int32_t)random_bits();
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        sources[i] = &values[i];
    static const int source_counts[] = {513, 4099, TUTTI_MAX_RANKS - 1, TUTTI_MAX_RANKS};
    static const tutti_type types[] = {TUTTI_F32, TUTTI_I32, TUTTI_U32};
    for (size_t i = 0; i < COUNT_OF(source_counts); i++)
        for (size_t t = 0; t < COUNT_OF(types); t++) {
            int ranks = source_counts[i];
            problem p = {types[t], TUTTI_AVG, .pass = {sources, NULL, ranks, ranks, COUNT, .dst = (float[COUNT]){0}}};
            check_pass(&p, &fold_builtin[p.type][p.op]);
        }
}

static void copies(void **state)
{
    (void)state;
    fold_copy(NULL, 0, true, NULL, NULL);
    for (size_t bytes = 1; bytes < 300000; bytes += 1 + bytes / 700 * bytes / 3) {
        buffer src = buffer_make(bytes, below(LINE_BYTES));
        for (size_t i = 0; i < bytes; i++)
            src.data[i] = random_bits();
        for (int way = 0; way < 4; way++) {
            /* In half of the copies, `dst` lies just further into its page than `src`. */
            buffer dst = buffer_make(bytes + 4096, 0);
            size_t shift = below(2) ? below(4096) : ((uintptr_t)src.data + below(32) - (uintptr_t)dst.data) % 4096;
            dst = (buffer){dst.block, dst.data + shift, bytes};
            fold_copy(src.data, bytes, way % 2, dst.data, way / 2 ? src.data : NULL);
            assert_memory_equal(dst.data, src.data, bytes);
            buffer_check_and_free(dst);
        }
        buffer_check_and_free(src);
    }
}

static int test_instruction_set(isa_choice isa, const char *only)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_and_operator), cmocka_unit_test(every_code_widens),
        cmocka_unit_test(every_boundary_rounds),   cmocka_unit_test(every_pair_of_fp8),
        cmocka_unit_test(the_most_ranks),          cmocka_unit_test(copies),
    };
    if (fold_init(isa) != TUTTI_OK) {
        printf("skipped: %s\n", failure_last()->text);
        return isa == ISA_PORTABLE;
    }
    if (only && strcmp(only, fold_isa_name()) != 0)
        return 0;
    printf("instruction set: %s\n", fold_isa_name());
    return cmocka_run_group_tests_name(fold_isa_name(), tests, NULL, NULL);
}

/* A process chooses its kernels once, so each set gets its own. An argument names the one set to test. */
int main(int argc, char **argv)
{
    int failures = 0;
    for (isa_choice isa = ISA_PORTABLE; isa <= ISA_NEON; isa++) {
        pid_t child = fork();
        if (child == 0)
            return test_instruction_set(isa, argc > 1 ? argv[1] : NULL);
        int status = 1;
        waitpid(child, &status, 0);
        failures += status != 0;
    }
    return failures;
}
