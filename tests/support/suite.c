#include "support/suite.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

enum { EXIT_SKIPPED = 77 };

typedef struct {
    const world *world;
    venue where;
    char name[160];
} test;

void suite_skip(const char *reason)
{
    const char *ci = getenv("CI");
    bool required = ci && strcmp(ci, "true") == 0;
    printf("%s: %s\n", required ? "CI may not skip this" : "skipped", reason);
    exit(required ? EXIT_FAILURE : EXIT_SKIPPED);
}

/* Asks in a child, since UCX takes over signals as it loads. */
static bool has_ucx(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(!dlopen("libucp.so.0", RTLD_LAZY));
    int status;
    return waitpid(child, &status, 0) == child && status == 0;
}

unsigned suite_venues(const char *mode)
{
    if (strcmp(mode, "local") == 0)
        return THREADS | ONE_THREAD | PROCESSES | MIXED | TCP;
    if (strcmp(mode, "hosts") == 0 && getenv("HOST_COUNT"))
        return ON_HOSTS;
    if (strcmp(mode, "ucx") != 0)
        FAIL("expected local, ucx, or hosts under scripts/hosts.sh run 4");
    if (!has_ucx())
        suite_skip("UCX is not installed");
    return UCX;
}

static void run_world(void **state)
{
    const test *t = *state;
    if (!world_run(t->world, t->where))
        fail_msg("%s, with SEED=%" PRIu64, t->name, random_seed());
}

int suite_run(int argc, char **argv, const world *worlds, size_t count)
{
    unsigned wanted = suite_venues(argc > 1 ? argv[1] : "local");
    const char *pattern = argc > 2 ? argv[2] : "*";

    static test tests[512];
    static struct CMUnitTest units[COUNT_OF(tests)];
    size_t made = 0;
    for (const world *w = worlds; w < worlds + count; w++)
        for (unsigned rest = w->venues & wanted; rest; rest &= rest - 1) {
            CHECK(made < COUNT_OF(tests));
            test *t = &tests[made];
            *t = (test){.world = w, .where = rest & -rest};
            snprintf(t->name, sizeof t->name, "%s%s%s: %d, %s", w->name, w->tune ? " " : "", w->tune ? w->tune : "",
                     w->size, venue_name(t->where));
            if (fnmatch(pattern, t->name, 0) == 0)
                units[made++] = (struct CMUnitTest){.name = t->name, .test_func = run_world, .initial_state = t};
        }
    if (!made)
        FAIL("no test matches %s", pattern);
    return _cmocka_run_group_tests(basename(argv[0]), units, made, NULL, NULL) != 0;
}
