/* Checks for code that runs as a rank. One that fails says where and why, and ends its process. */
#pragma once

#include <tutti.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array)) /* NOLINT(bugprone-sizeof-expression) */
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

#define FAIL(...) check_fail(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) ((condition) ? (void)0 : FAIL("not true: %s", #condition))
#define CHECK_EQUAL(got, want) check_equal(__FILE__, __LINE__, #got, (int64_t)(got), (int64_t)(want))
#define CHECK_BETWEEN(got, least, most)                                                                                \
    check_between(__FILE__, __LINE__, #got, (int64_t)(got), (int64_t)(least), (int64_t)(most))
#define CHECK_OK(call) CHECK_STATUS(call, TUTTI_OK)

/* Takes a call, its status, and any number of phrases that its message must hold. */
#define CHECK_STATUS(call, ...) CHECK_STATUS_(call, #call, __VA_ARGS__, NULL)
#define CHECK_STATUS_(call, text, want, ...)                                                                           \
    check_status(__FILE__, __LINE__, text, call, want, (const char *[]){__VA_ARGS__})
#define CHECK_REFUSED(call, ...) CHECK_STATUS(call, TUTTI_INVALID_ARGUMENT, __VA_ARGS__)

/* Returns from the calling function when `call` fails. */
#define TRY(call)                                                                                                      \
    do {                                                                                                               \
        tutti_status tried = (call);                                                                                   \
        if (tried != TUTTI_OK)                                                                                         \
            return tried;                                                                                              \
    } while (0)

/* The thread's last failure spells out this rank, and lists it. */
#define CHECK_BLAMES(rank) (blames(rank) ? (void)0 : FAIL("rank %d is not blamed: %s", rank, tutti_last_error()))
bool blames(int rank);

/* Says what this thread is doing, for the report of a failure. It also shows that the thread does not hang. */
__attribute__((format(printf, 1, 2))) void doing(const char *format, ...);

/* Names this thread in reports, and gives it the place where doing() writes, which its supervisor can read. */
enum { DOING_BYTES = 256 };
void check_enter(int rank, char place[DOING_BYTES]);

__attribute__((format(printf, 3, 4))) _Noreturn void check_fail(const char *file, int line, const char *format, ...);
void check_equal(const char *file, int line, const char *text, int64_t got, int64_t want);
void check_between(const char *file, int line, const char *text, int64_t got, int64_t least, int64_t most);
void check_status(const char *file, int line, const char *text, tutti_status got, tutti_status want,
                  const char *const *phrases);

/* Zeroed memory from malloc, never null. */
__attribute__((returns_nonnull)) void *zeroed(size_t bytes);

int64_t now_us(void);
int64_t now_ms(void);
void sleep_us(int64_t us);
void sleep_ms(int64_t ms);

/* A stream of random numbers that depends on its state alone. */
uint64_t random_next(uint64_t *state);
size_t random_below(uint64_t *state, size_t bound);

/* The state of a stream that is independent for each `index`. */
uint64_t random_branch(uint64_t seed, uint64_t index);

/* $SEED, or a fixed one. */
uint64_t random_seed(void);
