/* The memory that a job's ranks share on one host: one sparse memfd, handed over once, at joining.
 *
 * Any rank reserves a range by bumping a counter and tells others its offset. Ranges start out zero and are never
 * reused, so they need no set-up, a stale offset is harmless, and a rank's death cannot leave a lock behind. */
#pragma once

#include "tutti.h"

typedef struct arena arena;

/* Ranges that all ranks find without talking. */
typedef enum { ARENA_JOB, ARENA_POST, ARENA_WORLD, ARENA_LANDMARK_COUNT } arena_landmark;

tutti_status arena_create(arena **out);

/* Takes over `fd`, which came from another process's arena_fd(), also on failure. */
tutti_status arena_adopt(int fd, arena **out);
void arena_close(arena *a);
int arena_fd(const arena *a);

/* Random, and the same in all processes that share the arena. */
uint64_t arena_identity(const arena *a);

/* Marks `rank` as using the arena until its process closes that, or ends. The system keeps the mark, so unlike a fate
 * it cannot be wrong. A process does not see its own marks. */
void arena_occupy(arena *a, int rank);
bool arena_is_occupied(arena *a, int rank);

/* Costs no memory until it is touched. Offsets are page-aligned and never 0. */
tutti_status arena_reserve(arena *a, size_t bytes, uint64_t *offset);

/* The landmark's range, reserved by the first to ask. All ask for the same size. */
tutti_status arena_find(arena *a, arena_landmark landmark, size_t bytes, uint64_t *offset);

/* A mapping outlives its arena, and a forked child does not inherit it. */
tutti_status arena_map(arena *a, uint64_t offset, size_t bytes, void **address);

/* With `discard`, also gives the range's memory back to the system, for all who map it. */
void arena_unmap(void *address, size_t bytes, bool discard);

/* The same, with one mapping for all the ranks of this process. Each leaves it before the arena is closed. */
tutti_status arena_enter(arena *a, uint64_t offset, size_t bytes, void **address);
void arena_leave(arena *a, uint64_t offset, bool discard);
