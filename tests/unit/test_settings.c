/* The TUTTI_* environment variables. */
#include "base/compiler.h"
#include "base/settings.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

static int clear(void **state)
{
    (void)state;
    return clearenv();
}

/* This runs first, since a process warns only once. */
static void a_mistyped_name_gets_one_warning(void **state)
{
    (void)state;
    setenv("TUTTI_TIMOUT", "1s", 1);
    setenv("TUTTI_LOG", "off", 1);
    FILE *capture = tmpfile();
    int real = dup(STDERR_FILENO);
    dup2(fileno(capture), STDERR_FILENO);
    settings s;
    tutti_status first = settings_read(&s);
    tutti_status second = settings_read(&s);
    dup2(real, STDERR_FILENO);
    close(real);
    char text[512] = "";
    assert_true(pread(fileno(capture), text, sizeof text - 1, 0) > 0);
    fclose(capture);
    assert_true(first == TUTTI_OK && second == TUTTI_OK);
    assert_string_equal(text, "tutti: TUTTI_TIMOUT is not a setting and has no effect; did you mean TUTTI_TIMEOUT?\n");
}

static void defaults_are_as_promised(void **state)
{
    (void)state;
    setenv("TUTTI_TIMEOUT", " ", 1);
    settings s;
    assert_int_equal(settings_read(&s), TUTTI_OK);
    assert_int_equal(s.timeout_ms, 30 * 60 * 1000);
    assert_int_equal(s.warn_after_ms, 60 * 1000);
    assert_int_equal(s.host_timeout_ms, 30 * 1000);
    assert_true(s.transport == TRANSPORT_AUTO && s.isa == ISA_AUTO && !s.log);
    assert_true(s.rank == -1 && s.size == -1 && !s.ports[0] && !s.ports[1] && !*s.secret && !*s.tune);
}

static void values_are_read_as_typed(void **state)
{
    (void)state;
    static const char *const typed[][2] = {
        {"TUTTI_TIMEOUT", "None"}, {"TUTTI_WARN_AFTER", "'1.5 min'"}, {"TUTTI_TRANSPORT", " TCP\r"},
        {"TUTTI_LOG", "yes"},      {"TUTTI_PORTS", "50000 - 50100"},  {"TUTTI_INTERFACE", "\"eth0,eth1\""},
        {"TUTTI_RANK", "0"},       {"TUTTI_SIZE", "65536"},
    };
    for (size_t i = 0; i < COUNT_OF(typed); i++)
        setenv(typed[i][0], typed[i][1], 1);
    settings s;
    assert_int_equal(settings_read(&s), TUTTI_OK);
    assert_true(s.timeout_ms == TUTTI_FOREVER && s.warn_after_ms == 90000 && s.transport == TRANSPORT_TCP && s.log);
    assert_true(s.ports[0] == 50000 && s.ports[1] == 50100 && s.rank == 0 && s.size == 65536);
    assert_string_equal(s.interface, "eth0,eth1");

    setenv("TUTTI_PORTS", "4000", 1);
    assert_int_equal(settings_read(&s), TUTTI_OK);
    assert_true(s.ports[0] == 4000 && s.ports[1] == 4000);
}

static void bad_values_are_refused_by_name(void **state)
{
    static const char *const samples[][3] = {
        {"TUTTI_TIMEOUT", "soon", "TUTTI_TIMEOUT=\"soon\": expected a duration such as 30s or 10m"},
        {"TUTTI_TIMEOUT", "0", "none"},
        {"TUTTI_TRANSPORT", "tpc", "did you mean tcp?"},
        {"TUTTI_ISA", "avx-512", "did you mean avx512?"},
        {"TUTTI_LOG", "%s%n", "\"%s%n\": expected on or off"},
        {"TUTTI_PORTS", "6000-5000", "range"},
        {"TUTTI_PORTS", "65536", "port"},
        {"TUTTI_RANK", "-1", "whole number"},
        {"TUTTI_SIZE", "65537", "65536"},
    };
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        clear(state);
        setenv(samples[i][0], samples[i][1], 1);
        settings s;
        assert_int_equal(settings_read(&s), TUTTI_INVALID_ARGUMENT);
        if (!strstr(tutti_last_error(), samples[i][0]) || !strstr(tutti_last_error(), samples[i][2]))
            fail_msg("%s=%s gave: %s", samples[i][0], samples[i][1], tutti_last_error());
    }
}

static void a_long_secret_is_refused_and_not_shown(void **state)
{
    (void)state;
    char secret[5000] = "";
    memset(secret, 'z', sizeof secret - 1);
    setenv("TUTTI_SECRET", secret, 1);
    settings s;
    assert_int_equal(settings_read(&s), TUTTI_INVALID_ARGUMENT);
    assert_non_null(strstr(tutti_last_error(), "TUTTI_SECRET"));
    assert_null(strstr(tutti_last_error(), "zz"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_mistyped_name_gets_one_warning, clear),
        cmocka_unit_test_setup(defaults_are_as_promised, clear),
        cmocka_unit_test_setup(values_are_read_as_typed, clear),
        cmocka_unit_test_setup(bad_values_are_refused_by_name, clear),
        cmocka_unit_test_setup(a_long_secret_is_refused_and_not_shown, clear),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
