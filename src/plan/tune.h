/* The algorithms by name, and a user's overrides of the choice between them. */
#pragma once

#include "plan/call.h"

typedef enum {
    /* Through a host's shared memory. */
    ALGORITHM_EXCHANGE,
    ALGORITHM_FLAT,
    ALGORITHM_SLICES,
    ALGORITHM_CLIMB,
    /* Schedules of messages. */
    ALGORITHM_DIRECT,
    ALGORITHM_DOUBLING,
    ALGORITHM_HALVING,
    ALGORITHM_BRUCK,
    ALGORITHM_PAIRWISE,
    ALGORITHM_TREE,
    ALGORITHM_RING,
    ALGORITHM_COUNT,
    ALGORITHM_FIRST_SCHEDULE = ALGORITHM_DIRECT,
} algorithm;

extern const char *const algorithm_names[ALGORITHM_COUNT];

/* Names as people type them. A failure suggests the nearest right one. */
tutti_status algorithm_parse(const char *word, algorithm *out);
tutti_status collective_parse(const char *word, call_kind *kind, call_form *form);

typedef struct {
    size_t least_bytes; /* of a block, inclusive */
    size_t most_bytes;
    uint8_t kind; /* a call_kind, or CALL_KIND_COUNT for all */
    uint8_t algorithm;
    bool only_v; /* it named the collective's `v` form */
} tune_rule;

/* The first rule that matches a call, and whose algorithm can serve it, wins; then the library's own choice. */
typedef struct {
    int rule_count;
    tune_rule rules[32];
} tune;

/* Rules are "[COLLECTIVE[:FROM-TO]=]ALGORITHM", joined by commas: "allreduce:0-64k=doubling,allreduce=ring,direct".
 * Either end of a range may be left out. A null or blank text has no rules. */
tutti_status tune_parse(const char *text, tune *out);

/* Equal for texts that mean the same. */
uint64_t tune_digest(const tune *t);

/* A `v` form has no size that all ranks know, so only rules without a range match it. */
bool tune_rule_matches(const tune_rule *rule, const signature *sig);
