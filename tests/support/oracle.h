/* Draws trials from a seed, and runs them in every mode. Ranks that pass the same random state stay in step. */
#pragma once

#include "support/trial.h"
#include "support/world.h"

/* Whether the library should take this pair, which may have one of the tests' own operators. */
bool algebra_is_defined(tutti_type type, int op);
algebra algebra_of(tutti_type type, int op);
algebra algebra_draw(collective kind, uint64_t *random);

/* A size near a power of two, with buffers of up to about `most_bytes`. */
trial trial_draw(collective kind, algebra a, int size, size_t most_bytes, uint64_t *random);
trial trial_draw_any(int size, size_t most_bytes, uint64_t *random);

enum { ORACLE_MOST_TRIALS = 4 };

/* Runs trials on the ranks that `me` drives: one by one, all in flight at once, in a group, or persistently with new
 * inputs for each start. Ranks differ in mode where they may, and some come late. */
void oracle_run(member *me, const trial *trials, int count);

/* Shows with a few blocking calls that `comm` works, and has this rank and size. */
void oracle_probe(tutti_comm *comm, int rank, int size);
