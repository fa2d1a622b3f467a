#include "host/board.h"

#include <sched.h>
#include <stdlib.h>

/* A rank's cells of one bank. Rounds of this size stay in the caches, and hide the cost of a step. */
#define ROW_BYTES (512 * KIB)

/* Outputs that add up to more than this, over all ranks, would push the inputs out of a last-level cache. What the
 * system says of its size is no guide: that counts a whole socket's, or one that other machines share. */
#define CACHED_BYTES (16 * MIB)

/* Up to here a block is a small call's. */
#define SMALL_BYTES (4 * KIB)

/* Up to this many bytes from all ranks together, one step beats two that read less. */
#define FLAT_BYTES (16 * KIB)

/* Up to here everybody hears everybody, also in the smallest calls. */
enum { FLAT_RANKS = 16 };

static size_t cell_bytes_for(int size)
{
    return size_clamp(ROW_BYTES / (size_t)size / LINE_BYTES * LINE_BYTES, 256, 256 * KIB);
}

static size_t board_bytes(int size)
{
    return sizeof(board) + (size_t)size * sizeof(desk);
}

size_t team_shared_bytes(int size)
{
    size_t ranks = (size_t)size;
    size_t row_bytes = size_max(ROW_BYTES, ranks * cell_bytes_for(size)) + ranks * cell_stride(0);
    return board_bytes(size) + ranks * (OUTBOX_BYTES + 2 * row_bytes);
}

tutti_status team_create(const team_facts *facts, team **out)
{
    size_t size = (size_t)facts->size;
    team *t = aligned_alloc(APART_BYTES, sizeof *t);
    if (!t)
        return fail_memory();
    char *outboxes = (char *)facts->shared + board_bytes(facts->size);
    *t = (team){
        .facts = *facts,
        .rank = facts->rank,
        .size = facts->size,
        .board = facts->shared,
        .outboxes = outboxes,
        .cells = outboxes + size * OUTBOX_BYTES,
        .cell_bytes = cell_bytes_for(facts->size),
        .stream_bytes = size_max(CACHED_BYTES / size, 2 * MIB),
        .span = 1,
        .sources = aligned_alloc(APART_BYTES, round_up(size * sizeof *t->sources, APART_BYTES)),
        .is_peer = calloc(size, sizeof *t->is_peer),
        .loans = calloc(size, sizeof *t->loans),
        .drained_bytes = calloc(size, sizeof *t->drained_bytes),
        .views.capacity = size_max(size, 512),
        .partial = malloc(CLIMB_BYTES),
    };
    if (!t->sources || !t->is_peer || !t->loans || !t->drained_bytes || !t->partial) {
        team_destroy(t);
        return fail_memory();
    }
    for (int rank = 0; rank < t->size; rank++)
        t->is_peer[rank] = rank != t->rank;
    if (t->size <= FLAT_RANKS && !facts->tune->rule_count)
        t->small_bytes = size_min(SMALL_BYTES, FLAT_BYTES / size) + 1;
    *out = t;
    return TUTTI_OK;
}

void team_destroy(team *t)
{
    if (!t)
        return;
    heap_views_close(&t->views);
    free(t->sources);
    free(t->is_peer);
    free(t->loans);
    free(t->drained_bytes);
    free(t->partial);
    free(t);
}

static bool serves(algorithm candidate, const call *c)
{
    call_kind kind = c->sig.kind;
    switch (candidate) {
    case ALGORITHM_EXCHANGE:
        return !c->fold;
    case ALGORITHM_FLAT:
        return c->fold && kind != CALL_REDUCE_SCATTER;
    case ALGORITHM_SLICES:
        return c->fold && kind != CALL_SCAN && kind != CALL_EXSCAN;
    case ALGORITHM_CLIMB:
        return kind == CALL_BARRIER || (kind == CALL_ALLREDUCE && c->count <= CLIMB_BYTES / c->fold->partial_bytes);
    default:
        return true;
    }
}

static algorithm choose_untuned(const team *t, const call *c)
{
    size_t bytes = c->count * c->sig.element_bytes;
    size_t size = (size_t)t->size;
    switch (c->sig.kind) {
    case CALL_BARRIER:
        return t->size > FLAT_RANKS ? ALGORITHM_CLIMB : ALGORITHM_EXCHANGE;
    case CALL_ALLREDUCE:
        if (t->size > FLAT_RANKS && bytes <= 2 * KIB && serves(ALGORITHM_CLIMB, c))
            return ALGORITHM_CLIMB;
        return bytes * size <= (t->facts.crowded ? 8 : 1) * FLAT_BYTES ? ALGORITHM_FLAT : ALGORITHM_SLICES;
    case CALL_REDUCE:
        return size <= 2 || bytes * size <= 64 * KIB ? ALGORITHM_FLAT : ALGORITHM_SLICES;
    case CALL_SCAN:
    case CALL_EXSCAN:
        return ALGORITHM_FLAT;
    case CALL_REDUCE_SCATTER:
        return ALGORITHM_SLICES;
    default:
        return ALGORITHM_EXCHANGE;
    }
}

static algorithm choose(const team *t, const call *c)
{
    if (unlikely(c->sig.element_bytes > t->cell_bytes))
        return ALGORITHM_FIRST_SCHEDULE;
    const tune *forced = t->facts.tune;
    for (int i = 0; unlikely(i < forced->rule_count); i++)
        if (tune_rule_matches(&forced->rules[i], &c->sig) && serves(forced->rules[i].algorithm, c))
            return forced->rules[i].algorithm;
    return choose_untuned(t, c);
}

static __attribute__((noinline)) progress start_any(team *t, const call *c, algorithm *chosen)
{
    static progress (*const starts[ALGORITHM_FIRST_SCHEDULE])(team *, const call *) = {
        [ALGORITHM_EXCHANGE] = exchange_start,
        [ALGORITHM_FLAT] = flat_start,
        [ALGORITHM_SLICES] = slices_start,
        [ALGORITHM_CLIMB] = climb_start,
    };
    *chosen = choose(t, c);
    if (*chosen >= ALGORITHM_FIRST_SCHEDULE)
        return PROGRESS_NONE;
    t->first_step = ++t->step;
    t->span = 1;
    return starts[*chosen](t, c);
}

progress team_start(team *t, const call *c, waiter *w, tally *counted, algorithm *chosen)
{
    static const struct {
        progress (*start)(team *, const call *, waiter *);
        algorithm algorithm;
    } smalls[CALL_KIND_COUNT] = {
        [CALL_BARRIER] = {barrier_start_small, ALGORITHM_EXCHANGE},
        [CALL_BROADCAST] = {broadcast_start_small, ALGORITHM_EXCHANGE},
        [CALL_REDUCE] = {one_way_fold_start_small, ALGORITHM_FLAT},
        [CALL_ALLREDUCE] = {allreduce_start_small, ALGORITHM_FLAT},
        [CALL_SCAN] = {one_way_fold_start_small, ALGORITHM_FLAT},
        [CALL_EXSCAN] = {one_way_fold_start_small, ALGORITHM_FLAT},
        [CALL_REDUCE_SCATTER] = {reduce_scatter_start_small, ALGORITHM_SLICES},
        [CALL_ALLGATHER] = {allgather_start_small, ALGORITHM_EXCHANGE},
        [CALL_GATHER] = {gather_start_small, ALGORITHM_EXCHANGE},
        [CALL_SCATTER] = {scatter_start_small, ALGORITHM_EXCHANGE},
        [CALL_ALLTOALL] = {alltoall_start_small, ALGORITHM_EXCHANGE},
    };
    t->counted = counted;
    if (unlikely(c->count * c->sig.element_bytes >= t->small_bytes || c->sig.form == FORM_V ||
                 (c->fold && c->fold->private)))
        return start_any(t, c, chosen);
    t->step++;
    *chosen = smalls[c->sig.kind].algorithm;
    return smalls[c->sig.kind].start(t, c, w);
}

progress team_advance(team *t)
{
    return t->advance(t);
}

void team_cancel(team *t)
{
    loan_recall(t);
}

/* NOLINTNEXTLINE(misc-redundant-expression): the two are equal */
_Static_assert(ROW_BYTES <= TEAM_ROUND_BYTES && 2 * OUTBOX_PART_BYTES <= TEAM_ROUND_BYTES, "rounds are too long");

team_columns team_position(const team *t)
{
    const motion *m = &t->motion;
    return m->kind == CALL_GATHER && !m->small ? funnel_position(t) : (team_columns){m->position, m->position};
}

int team_awaited(const team *t)
{
    const motion *m = &t->motion;
    return m->phase == PHASE_TAKE && m->heard < m->peer_count ? peer_at(t, m, m->heard) : t->laggard;
}

bool team_may_spin(team *t)
{
    desk *desks = t->board->desks;
    int cpu = sched_getcpu() + 1;
    if (cpu != t->cpu)
        atomic_store_explicit(&desks[t->rank].cpu, t->cpu = cpu, memory_order_relaxed);
    /* Other ranks' loans are closed one step after the last that this rank can wait in. */
    uint64_t step = t->step + (t->motion.phase == PHASE_LINGER);
    atomic_store_explicit(&desks[t->rank].awaited, step, memory_order_relaxed);
    /* A rank that only takes small pieces from another core carries on, and its neighbours catch up in one go. */
    const motion *m = &t->motion;
    if (m->small && m->giver_count == 1 && m->phase == PHASE_TAKE && !t->has_given &&
        atomic_load_explicit(&desks[m->first_giver].cpu, memory_order_relaxed) != cpu)
        return true;
    t->has_given = false;
    for (int peer = 0; peer < t->size; peer++) {
        int peer_cpu = atomic_load_explicit(&desks[peer].cpu, memory_order_relaxed);
        if ((peer_cpu == cpu || !peer_cpu) && atomic_load_explicit(&desks[peer].awaited, memory_order_relaxed) < step)
            return false;
    }
    return true;
}
