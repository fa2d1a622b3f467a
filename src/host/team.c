#include "host/board.h"

#include <stdlib.h>
#include <unistd.h>

/* A rank's cells of one bank. Rounds of this size stay in the caches, and hide the cost of a step. */
#define ROW_BYTES (512 * KIB)

/* Up to here everybody hears everybody, also in the smallest calls. */
enum { FLAT_RANKS = 16 };

static size_t cell_bytes_for(int size)
{
    return size_clamp(ROW_BYTES / (size_t)size / LINE_BYTES * LINE_BYTES, 256, 128 * KIB);
}

static size_t board_bytes(int size)
{
    return sizeof(board) + (size_t)size * sizeof(desk);
}

size_t team_shared_bytes(int size)
{
    size_t ranks = (size_t)size;
    size_t row_bytes = size_max(ROW_BYTES, ranks * cell_bytes_for(size)) + ranks * cell_stride(0);
    return board_bytes(size) + ranks * (OUTBOX_PARTS * OUTBOX_PART_BYTES + 2 * row_bytes);
}

/* Outputs that would push the ranks' inputs out of the last cache level are better written past it. */
static size_t stream_bytes_for(int size)
{
    static atomic_long cache_bytes; /* asking may trap into a hypervisor */
    if (!cache_bytes)
        cache_bytes = sysconf(_SC_LEVEL3_CACHE_SIZE) > 0 ? sysconf(_SC_LEVEL3_CACHE_SIZE) : (long)(16 * MIB);
    return size_max((size_t)cache_bytes / 2 / (size_t)size, MIB);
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
        .cells = outboxes + size * OUTBOX_PARTS * OUTBOX_PART_BYTES,
        .cell_bytes = cell_bytes_for(facts->size),
        .stream_bytes = stream_bytes_for(facts->size),
        .everyone = calloc(size, sizeof *t->everyone),
        .sources = aligned_alloc(APART_BYTES, round_up(size * sizeof *t->sources, APART_BYTES)),
        .is_peer = calloc(size, sizeof *t->is_peer),
        .loans = calloc(size, sizeof *t->loans),
        .views.capacity = size_max(size, 512),
        .partial = malloc(CLIMB_BYTES),
    };
    if (!t->everyone || !t->sources || !t->is_peer || !t->loans || !t->partial) {
        team_destroy(t);
        return fail_memory();
    }
    for (int rank = 0; rank < t->size; rank++) {
        t->everyone[rank] = rank;
        t->is_peer[rank] = rank != t->rank;
    }
    *out = t;
    return TUTTI_OK;
}

void team_destroy(team *t)
{
    if (!t)
        return;
    heap_views_close(&t->views);
    free(t->everyone);
    free(t->sources);
    free(t->is_peer);
    free(t->loans);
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

static ALWAYS_INLINE algorithm choose_untuned(const team *t, const call *c)
{
    size_t bytes = c->count * c->sig.element_bytes;
    size_t size = (size_t)t->size;
    switch (c->sig.kind) {
    case CALL_BARRIER:
        return t->size > FLAT_RANKS ? ALGORITHM_CLIMB : ALGORITHM_EXCHANGE;
    case CALL_ALLREDUCE:
        if (t->size > FLAT_RANKS && bytes <= 2 * KIB && serves(ALGORITHM_CLIMB, c))
            return ALGORITHM_CLIMB;
        return bytes * size <= 16 * KIB ? ALGORITHM_FLAT : ALGORITHM_SLICES;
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

algorithm team_choose(const team *t, const call *c)
{
    if (unlikely(c->sig.element_bytes > t->cell_bytes))
        return ALGORITHM_FIRST_SCHEDULE;
    const tune *forced = t->facts.tune;
    for (int i = 0; unlikely(i < forced->rule_count); i++)
        if (tune_rule_matches(&forced->rules[i], &c->sig) && serves(forced->rules[i].algorithm, c))
            return forced->rules[i].algorithm;
    return choose_untuned(t, c);
}

progress team_start(team *t, const call *c, algorithm chosen, tally *counted)
{
    static progress (*const starts[ALGORITHM_FIRST_SCHEDULE])(team *) = {
        [ALGORITHM_EXCHANGE] = exchange_start,
        [ALGORITHM_FLAT] = flat_start,
        [ALGORITHM_SLICES] = slices_start,
        [ALGORITHM_CLIMB] = climb_start,
    };
    t->call = c;
    t->tally = counted;
    t->sig = c->sig;
    /* Counts are compared pair by pair, which tells more than their digest. */
    if (unlikely(c->sig.form == FORM_V))
        t->sig.count = 0;
    t->item_bytes = c->fold && c->fold->private ? c->fold->partial_bytes : c->sig.element_bytes;
    t->position = 0;
    t->first_step = ++t->step;
    t->stream = false;
    t->lends = false;
    t->phase = PHASE_GIVE;
    return starts[chosen](t);
}

progress team_advance(team *t)
{
    return t->advance(t);
}

void team_cancel(team *t)
{
    loan_recall(t);
}

int team_awaited(const team *t)
{
    return t->phase == PHASE_TAKE && t->heard < t->giver_count ? t->givers[t->heard] : t->laggard;
}
