/* A collective as stages within and between hosts, each of them one pattern run by one team.
 *
 * The data is cut into *parts*: a rank's block where the call has blocks, and else a slice of the vector. The parts are
 * dealt among *rails*. Every host has one rank on each rail, which stands for the host between hosts. */
#pragma once

#include "plan/pattern.h"

/* One way to run a call. All ranks choose the same. */
typedef struct {
    algorithm algorithm; /* between hosts, and its goal */
    goal goal;
    int rails;     /* 0 for no host stages: all ranks run the algorithm */
    size_t window; /* the elements of each block, or of the vector, that one chunk takes */
} recipe;

enum { CHUNKS_IN_FLIGHT = 3 };

/* Values up to this size cost less to copy into one message than to send alone. */
enum { PACKED_VALUE_BYTES = 32 * 1024 };

typedef enum {
    GROUPING_TREE,  /* ranks combine only as subtrees of the one tree */
    GROUPING_ANY,   /* any ranks combine */
    GROUPING_APART, /* no ranks combine */
} grouping;

typedef enum {
    MOTION_COLLECT, /* the pattern as it is */
    MOTION_SPREAD,  /* backwards, with each move's share finished */
    MOTION_GATHER,  /* forwards, with the finished shares that each move's sources own */
    MOTION_SCATTER, /* that, backwards */
} motion;

typedef enum {
    TEAM_HOST,   /* a host's ranks; share s is all that rail s carries */
    TEAM_RAIL,   /* a rail's ranks, one a host; with blocks, share s is those that it carries for host s */
    TEAM_SERVED, /* the ranks of a host whose blocks one rail carries; share s is member s's block */
} team;

typedef struct {
    team team;
    motion motion;
    pattern_function *pattern;
    int size;
    int me;
    int root;
    int shares;
} stage;

/* The stages that one rank takes part in. */
typedef struct {
    const placement *seats;
    grouping grouping;
    bool by_block; /* a part is the block of the rank at that seat */
    int root;      /* or -1 */
    int rails;
    int slices; /* of a rail, if not by block */
    int part_count;
    range host;
    int rail;
    int count;
    stage stages[4];
} route;

/* Whether ranks know only their own counts. */
static inline bool counts_are_pairwise(const signature *sig)
{
    return sig->form == FORM_V && sig->kind != CALL_ALLGATHER && sig->kind != CALL_REDUCE_SCATTER;
}

/* Whether ranks pass on what they received. */
static inline bool recipe_relays(const recipe *r)
{
    return r->rails || (r->algorithm != ALGORITHM_DIRECT && r->algorithm != ALGORITHM_PAIRWISE);
}

/* Whether results land on other columns of the input than their own, so that chunks must run one after the other. */
static inline bool results_shift(const call *c)
{
    return c->sig.kind == CALL_REDUCE_SCATTER && c->sig.form == FORM_V && c->src == c->dst;
}

/* Whether the recipe gives the call's result, and the one tree's bits unless the user `forced` it. */
bool recipe_serves(const recipe *r, const placement *p, const call *c, bool forced);

void route_find(const recipe *r, const placement *p, const call *c, int rank, route *out);

/* Replaces the moves in `out` with those of the stage's member `me`. */
void stage_pattern(const stage *s, int me, pattern *out);

int stage_rank(const route *r, const stage *s, int member);
range stage_seats(const route *r, const stage *s, range members);

/* Steps `*part`, which starts at -1, through the parts of a share. Returns false after the last. */
bool stage_next_part(const route *r, const stage *s, int share, int *part);

static inline bool stage_runs_backwards(const stage *s)
{
    return s->motion == MOTION_SPREAD || s->motion == MOTION_SCATTER;
}

/* The shares that a move carries; the range may wrap around. */
static inline range stage_shares(const stage *s, const move *m)
{
    return s->motion == MOTION_GATHER || s->motion == MOTION_SCATTER ? m->sources : just(m->share);
}

static inline bool moves_share_a_message(const move *a, const move *b)
{
    return a->round == b->round && a->peer == b->peer && a->sends == b->sends;
}
