/* What the timer needs from a library. Each other file here is one contender, linked with timer.c into one program. */
#pragma once

#include <sched.h>
#include <stdbool.h>
#include <stddef.h>

enum { MOST_RANKS = 256 };

/* Every contender has the first six, blocking. The others, and the other modes, are for the corners. */
typedef enum {
    ALLREDUCE,
    REDUCE_SCATTER,
    ALLGATHER,
    ALLTOALL,
    BROADCAST,
    BARRIER,
    REDUCE,
    GATHER,
    SCATTER,
    SCAN,
    EXSCAN,
    SENDRECV, /* to the next rank, around the ring */
    SPLIT,    /* into one part, which is then destroyed */
} collective;

typedef enum {
    BLOCKING,
    IN_PLACE,
    NONBLOCKING, /* start, then wait */
    PERSISTENT,
    GROUPED, /* a group of one; MPI's is a Waitall */
    HEAP,    /* on the library's own memory */
    SKEWED,  /* one rank comes late, and the time counts from then */
} call_mode;

typedef struct {
    int rank;
    int size;
    int hosts[MOST_RANKS];
    bool crowded; /* ranks share cores */
    char *shared; /* 1 GiB of zeroed memory that all ranks see */
} world;

/* Reductions sum. A broadcast has `dst` alone. In place, the smaller buffer is this rank's block of the larger, but a
 * reduce-scatter's result comes first, as in MPI. */
typedef struct {
    collective kind;
    bool bf16;    /* else f32 */
    size_t count; /* of a block */
    int root;
    const void *src;
    void *dst;
    call_mode mode;
    bool uneven; /* through the `v` form, with equal blocks */
} call;

/* Whether calls give the collective's result, which the timer then checks. */
extern const bool contender_computes;

void contender_open(const world *w);
void contender_call(const call *c);

/* For the corners. Persistent calls, one for each root, are recorded before their first run and dropped after the last.
 * Memory is never freed. */
__attribute__((weak)) void contender_record(const call *c);
__attribute__((weak)) void contender_drop(int root);
__attribute__((weak)) void *contender_allocate(size_t bytes);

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
