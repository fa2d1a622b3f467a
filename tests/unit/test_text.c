/* Values as people type them. */
#include "base/compiler.h"
#include "base/text.h"
#include "tutti.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

#define REFUSED INT64_MIN

typedef struct {
    const char *text;
    int64_t value;
} sample;

static void expect(const sample *s, bool parsed, int64_t value)
{
    if ((parsed ? value : REFUSED) != s->value)
        fail_msg("\"%s\" gave %s %lld", s->text, parsed ? "the value" : "a refusal, and", (long long)value);
}

static void durations(void **state)
{
    (void)state;
    static const sample samples[] = {
        {"30s", 30000},
        {"30", 30000},
        {" 1.5 min ", 90000},
        {"1h30m", 5400000},
        {"1h 30m 5s", 5405000},
        {"250ms", 250},
        {"250 MS", 250},
        {".5", 500},
        {"0.001", 1},
        {"0.3s", 300},
        {"2 days", 172800000},
        {"0", 0},
        {"None", TUTTI_FOREVER},
        {"-1", TUTTI_FOREVER},
        {"", REFUSED},
        {"soon", REFUSED},
        {"s", REFUSED},
        {".", REFUSED},
        {"-5s", REFUSED},
        {"5 5", REFUSED},
        {"1,5s", REFUSED},
        {"5 weeks", REFUSED},
        {"1e3", REFUSED},
        {"99999999999999999999h", REFUSED},
    };
    for (const sample *s = samples; s < samples + COUNT_OF(samples); s++) {
        int64_t ms = 0;
        bool parsed = text_to_duration(s->text, &ms);
        expect(s, parsed, ms);
    }
}

static void sizes(void **state)
{
    (void)state;
    static const sample samples[] = {
        {"0", 0},
        {"4096", 4096},
        {"64k", 65536},
        {" 1.5 MiB ", 1572864},
        {"2GB", INT64_C(1) << 31},
        {"1t", INT64_C(1) << 40},
        {"8 bytes", 8},
        {"", REFUSED},
        {"k", REFUSED},
        {"-1", REFUSED},
        {"1kk", REFUSED},
        {"1k1", REFUSED},
        {"0x10", REFUSED},
        {"9999999999t", REFUSED},
    };
    for (const sample *s = samples; s < samples + COUNT_OF(samples); s++) {
        size_t bytes = 0;
        bool parsed = text_to_bytes(s->text, &bytes);
        expect(s, parsed, (int64_t)bytes);
    }
}

static void integers(void **state)
{
    (void)state;
    static const sample samples[] = {
        {"-3", -3},
        {" 100 ", 100},
        {"+7", 7},
        {"010", 10},
        {"-4", REFUSED},
        {"101", REFUSED},
        {"", REFUSED},
        {"1x", REFUSED},
        {"1 2", REFUSED},
        {"1.0", REFUSED},
        {"99999999999999999999", REFUSED},
    };
    for (const sample *s = samples; s < samples + COUNT_OF(samples); s++) {
        int64_t value = 0;
        bool parsed = text_to_integer(s->text, -3, 100, &value);
        expect(s, parsed, value);
    }
}

static void switches(void **state)
{
    (void)state;
    static const sample samples[] = {
        {"1", true},    {" ON ", true},   {"Yes", true}, {"true", true}, {"0", false},
        {"off", false}, {"False", false}, {"", REFUSED}, {"o", REFUSED}, {"on off", REFUSED},
    };
    for (const sample *s = samples; s < samples + COUNT_OF(samples); s++) {
        bool on = false;
        bool parsed = text_to_switch(s->text, &on);
        expect(s, parsed, on);
    }
}

static void trimming(void **state)
{
    (void)state;
    static const char *const samples[][2] = {
        {" a b \r\n", "a b"}, {"\"a\"", "a"}, {" '' ", ""}, {"\"a'", "\"a'"}, {"\"", "\""}, {"  ", ""},
    };
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        char text[16];
        snprintf(text, sizeof text, "%s", samples[i][0]);
        assert_string_equal(text_trim(text), samples[i][1]);
    }
}

static void names(void **state)
{
    (void)state;
    assert_true(text_same_name("Reduce-Scatter", "reduce_scatter"));
    assert_false(text_same_name("reduce", "reduce_scatter"));
    assert_false(text_same_name("reduce_scatter", "reduce"));
    assert_int_equal(text_distance("RING", "ring"), 0);
    assert_int_equal(text_distance("rng", "ring"), 1);
    assert_int_equal(text_distance("kitten", "sitting"), 3);
    assert_int_equal(text_distance("", "ring"), 4);
    assert_int_equal(text_distance("ring", ""), 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations), cmocka_unit_test(sizes),    cmocka_unit_test(integers),
        cmocka_unit_test(switches),  cmocka_unit_test(trimming), cmocka_unit_test(names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
