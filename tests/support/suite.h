/* Turns a table of worlds into a cmocka program, with a test for each world in each of its venues.
 *
 *   PROGRAM [local|ucx|hosts [PATTERN]]
 *
 * `hosts` runs under `scripts/hosts.sh run 4`. A pattern such as '*tcp*' picks tests, $SEED varies their cases, and
 * $GUARD_SECONDS says when one counts as hung. */
#pragma once

#include "support/world.h"

/* A row: the body, the number of ranks, the venues, and any other fields by name. */
#define WORLD(function, ranks, ...)                                                                                    \
    {                                                                                                                  \
        .name = #function, .body = (function), .size = (ranks), .venues = __VA_ARGS__                                  \
    }

#define SUITE_MAIN(worlds)                                                                                             \
    int main(int argc, char **argv)                                                                                    \
    {                                                                                                                  \
        return suite_run(argc, argv, worlds, COUNT_OF(worlds));                                                        \
    }

int suite_run(int argc, char **argv, const world *worlds, size_t count);

/* The venues that a mode stands for. Ends the program, as skipped unless in CI, if they cannot be had. */
unsigned suite_venues(const char *mode);

/* Ends the program, as skipped unless in CI. */
_Noreturn void suite_skip(const char *reason);

/* Sanitizers run fewer cases. */
#define SCALED(count) (SANITIZED ? ((count) + 4) / 5 : (count))

/* A promise of time, with room for a loaded machine. */
#define SOON_MS 10000
