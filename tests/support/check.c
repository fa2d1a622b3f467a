#include "support/check.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static _Thread_local int own_rank = -1;
static _Thread_local char *activity;

void check_enter(int rank, char place[DOING_BYTES])
{
    own_rank = rank;
    activity = place;
}

void doing(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(activity, activity ? DOING_BYTES : 0, format, arguments);
    va_end(arguments);
}

void check_fail(const char *file, int line, const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    dprintf(STDOUT_FILENO, "%s:%d: on rank %d: %s\n", file, line, own_rank, text);
    _exit(EXIT_FAILURE);
}

void check_equal(const char *file, int line, const char *text, int64_t got, int64_t want)
{
    if (got != want)
        check_fail(file, line, "%s is %" PRId64 ", not %" PRId64, text, got, want);
}

void check_between(const char *file, int line, const char *text, int64_t got, int64_t least, int64_t most)
{
    if (got < least || got > most)
        check_fail(file, line, "%s is %" PRId64 ", not from %" PRId64 " to %" PRId64, text, got, least, most);
}

void check_status(const char *file, int line, const char *text, tutti_status got, tutti_status want,
                  const char *const *phrases)
{
    if (got != want)
        check_fail(file, line, "%s gave \"%s\", not \"%s\"; last error: %s", text, tutti_status_name(got),
                   tutti_status_name(want), tutti_last_error());
    for (; *phrases; phrases++)
        if (!strstr(tutti_last_error(), *phrases))
            check_fail(file, line, "%s does not say \"%s\": %s", text, *phrases, tutti_last_error());
}

bool blames(int rank)
{
    char name[32];
    int length = snprintf(name, sizeof name, "rank %d", rank);
    const char *found = strstr(tutti_last_error(), name);
    while (found && isdigit((unsigned char)found[length]))
        found = strstr(found + length, name);
    int ranks[64];
    for (int i = tutti_last_error_ranks(COUNT_OF(ranks), ranks); found && i-- > 0;)
        if (ranks[i] == rank)
            return true;
    return false;
}

void *zeroed(size_t bytes)
{
    void *memory = calloc(bytes ? bytes : 1, 1);
    CHECK(memory);
    return memory;
}

int64_t now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t now_ms(void)
{
    return now_us() / 1000;
}

void sleep_us(int64_t us)
{
    int64_t end = now_us() + us;
    struct timespec until = {end / 1000000, end % 1000000 * 1000};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) != 0)
        continue;
}

void sleep_ms(int64_t ms)
{
    sleep_us(ms * 1000);
}

/* SplitMix64. */
uint64_t random_next(uint64_t *state)
{
    uint64_t x = *state += UINT64_C(0x9e3779b97f4a7c15);
    x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
    return x ^ x >> 31;
}

size_t random_below(uint64_t *state, size_t bound)
{
    return random_next(state) % bound;
}

uint64_t random_branch(uint64_t seed, uint64_t index)
{
    uint64_t state = random_next(&seed) ^ index;
    return random_next(&state);
}

uint64_t random_seed(void)
{
    const char *text = getenv("SEED");
    return text ? strtoull(text, NULL, 0) : 1;
}
