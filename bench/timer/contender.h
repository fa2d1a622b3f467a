/* What the timer needs from a library. Each other file here is one contender, linked with timer.c into one program. */
#pragma once

#include <sched.h>
#include <stdbool.h>
#include <stddef.h>

enum { MOST_RANKS = 256 };

typedef enum { ALLREDUCE, REDUCE_SCATTER, ALLGATHER, ALLTOALL, BROADCAST, BARRIER } collective;

typedef struct {
    int rank;
    int size;
    int hosts[MOST_RANKS];
    bool crowded; /* ranks share cores */
    char *shared; /* 1 GiB of zeroed memory that all ranks see */
} world;

/* Reductions sum. A broadcast has `dst` alone. */
typedef struct {
    collective kind;
    bool bf16;    /* else f32 */
    size_t count; /* of a block */
    int root;
    const void *src;
    void *dst;
} call;

/* Whether calls give the collective's result, which the timer then checks. */
extern const bool contender_computes;

void contender_open(const world *w);
void contender_call(const call *c);

/* Runs while a rank has long waited for the others outside the library, in case they need something from it. */
void contender_progress(void);
void contender_close(void);

/* Exits, with `what` and errno's text, unless `ok`. */
void require(bool ok, const char *what);

/* One turn of a waiting loop. */
static inline void relax(const world *w)
{
    if (w->crowded)
        sched_yield();
#ifdef __x86_64__
    else
        __builtin_ia32_pause();
#endif
}
