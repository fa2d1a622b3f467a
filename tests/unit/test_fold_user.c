/* Users' operators: the order of the tree, and the buffers that their function gets. */
#include "base/compiler.h"
#include "fold/fold.h"

#include <fenv.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { MOST_SOURCES = 33 };

/* Neither commutes nor associates. */
static unsigned char mix(unsigned char left, unsigned char right)
{
    return left * 5 + right * 3 + (left >> 3);
}

typedef struct {
    size_t element_bytes;
    size_t alignment;
} element;

static void mix_all(const void *left, void *right, size_t count, void *context)
{
    const element *e = context;
    assert_int_equal(((uintptr_t)left | (uintptr_t)right) % e->alignment, 0);
    assert_int_equal(fegetround(), FE_UPWARD);
    for (size_t i = 0; i < count * e->element_bytes; i++)
        ((unsigned char *)right)[i] = mix(((const unsigned char *)left)[i], ((unsigned char *)right)[i]);
}

static unsigned char byte_of(int source, size_t at)
{
    return ((at * 31 + source + 1) * 0x9e3779b1) >> 13;
}

/* Folds neighbours, level by level, which builds the same tree from its leaves. */
static unsigned char expected_byte(int sources, size_t at)
{
    unsigned char level[MOST_SOURCES] = {0};
    for (int i = 0; i < sources; i++)
        level[i] = byte_of(i, at);
    for (int gap = 1; gap < sources; gap *= 2)
        for (int i = 0; i + gap < sources; i += 2 * gap)
            level[i] = mix(level[i], level[i + gap]);
    return level[0];
}

/* Buffer `dst` is one of the sources, or the one after them. */
static void check(element e, size_t count, int source_count, size_t misalignment, int dst)
{
    size_t bytes = count * e.element_bytes;
    size_t pitch = round_up(bytes + 1, 16) + misalignment;
    unsigned char *memory = malloc(pitch * (source_count + 2));
    const void *sources[MOST_SOURCES + 2];
    for (int i = 0; i < source_count + 2; i++) {
        sources[i] = memory + i * pitch;
        for (size_t at = 0; at <= bytes; at++)
            memory[i * pitch + at] = byte_of(i, at);
    }
    fold f;
    fold_make_user(mix_all, &e, e.element_bytes, &f);
    int copy = source_count + 1;
    fold_pass pass = {sources, NULL, source_count, source_count, count, memory + dst * pitch, memory + copy * pitch,
                      dst % 2};
    fesetround(FE_UPWARD);
    assert_int_equal(fold_run(&f, &pass), TUTTI_OK);
    fesetround(FE_TONEAREST);

    size_t wrong = 0;
    for (int i = 0; i < source_count + 2; i++)
        for (size_t at = 0; at <= bytes; at++) {
            bool written = (i == dst || i == copy) && at < bytes;
            wrong += memory[i * pitch + at] != (written ? expected_byte(source_count, at) : byte_of(i, at));
        }
    assert_int_equal(wrong, 0);
    free(memory);
}

static void any_size_and_number_of_sources(void **state)
{
    (void)state;
    static const element elements[] = {{1, 1}, {3, 1}, {12, 4}, {24, 8}, {48, 16}, {1000, 8}, {4099, 1}, {9008, 16}};
    static const int source_counts[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 16, MOST_SOURCES};
    for (const element *e = elements; e < elements + COUNT_OF(elements); e++)
        for (size_t s = 0; s < COUNT_OF(source_counts); s++) {
            int sources = source_counts[s];
            check(*e, 0, sources, 0, sources);
            check(*e, 1, sources, 3, 0);
            check(*e, 2, sources, 0, sources - 1);
            check(*e, 9000 / e->element_bytes + 2, sources, s % 3, (int)(e - elements) % (sources + 1));
        }
}

static void elements_of_megabytes(void **state)
{
    (void)state;
    check((element){2 * MIB + 8, 8}, 2, 3, 1, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_size_and_number_of_sources),
        cmocka_unit_test(elements_of_megabytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
