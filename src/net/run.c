/* A call's chunks take turns in a few lanes. A lane has its own letters and scratch memory, and runs one chunk's
 * schedule at a time. Chunks that may overlap have different tags, and every call begins with the same, so a message
 * that an earlier, disagreeing call left behind meets the next receive from its sender. */
#include "net/run.h"

#include "base/failure.h"
#include "plan/planner.h"

#include <stdlib.h>

/* A chunk's receives are posted before it runs, so that a peer who is ahead finds them. */
enum { LANE_COUNT = CHUNKS_IN_FLIGHT + 1 };

/* Traffic in the post counts as a call's progress this many times in a row. It may be another communicator's, which
 * must not keep a stalled call from being looked into. */
enum { TRUSTED_MOVES = 64 };

/* A call whose lanes would need more scratch memory than this makes do with fewer, down to two. */
#define LANES_BYTES (32 * MIB)

typedef struct lane lane;

typedef struct {
    letter letter;
    signature sig; /* the call's, but with this pair's count where ranks know only their own */
    const step *step;
    bool posted;
    /* For a receive that is joined to a fold. */
    const lane *lane;
    const fold *fold;
    size_t folded_count;
} message;

struct lane {
    const schedule *schedule; /* null while the lane is free */
    schedule spare;
    char *buffers[BUFFER_COUNT];
    uint64_t tag;
    size_t next_step;
    size_t reached;  /* the messages whose steps have been run */
    size_t finished; /* the messages up to the first unfinished one */
    bool receiving;
    LIST(message) messages;
    char *scratch;
    size_t scratch_bytes;
};

struct runner {
    post *post;
    uint64_t context;
    const int *members;

    const call *call;
    const plan *plan;
    tally *counted;
    int trust;
    size_t lane_count;
    size_t oldest;  /* the first chunk that has not finished */
    size_t opened;  /* the chunks that have been given a lane */
    int stray_peer; /* who sent a message of another call in place of this one's, or -1 */
    signature stray;

    LIST(const void *) sources;
    LIST(bool) is_partial;
    lane lanes[LANE_COUNT];
    planner planner;
};

tutti_status runner_create(job *j, post *p, uint64_t context, int rank, int size, const int *members, const tune *t,
                           runner **out)
{
    runner *r = calloc(1, sizeof *r);
    int *hosts = calloc((size_t)size, sizeof *hosts);
    for (int i = 0; hosts && i < size; i++)
        hosts[i] = job_members(j)[members[i]].host;
    tutti_status status = r && hosts ? planner_init(&r->planner, rank, size, hosts, job_size(j), t) : fail_memory();
    free(hosts);
    if (status != TUTTI_OK || !r) {
        free(r);
        return status;
    }
    r->lane_count = LANE_COUNT;
    r->post = p;
    r->context = context;
    r->members = members;
    *out = r;
    return TUTTI_OK;
}

void runner_destroy(runner *r)
{
    if (!r)
        return;
    for (lane *l = r->lanes; l < r->lanes + LANE_COUNT; l++) {
        schedule_free(&l->spare);
        free(l->messages.items);
        free(l->scratch);
    }
    free((void *)r->sources.items);
    free(r->is_partial.items);
    planner_free(&r->planner);
    free(r);
}

static char *address(const lane *l, place at)
{
    return l->buffers[at.buffer] + at.offset;
}

/* ---- Messages ---- */

static void take_streaming(letter *l, const void *piece, size_t offset, size_t bytes)
{
    fold_copy(piece, bytes, true, (char *)l->data + offset, NULL);
}

/* Runs the fold that `m` is joined to, for its next `count` values, which lie at `piece`. */
static tutti_status fold_message(message *m, const void *piece, size_t count)
{
    const step *s = m->step + m->step->joined_steps;
    const place *from = &m->lane->schedule->sources.items[s->first_source];
    size_t offset = m->folded_count * m->fold->element_bytes;
    const void *sources[2];
    for (int i = 0; i < 2; i++)
        sources[i] = from[i].buffer == BUFFER_SRC ? address(m->lane, from[i]) + offset : piece;
    m->folded_count += count;
    return fold_run(m->fold, &(fold_pass){.sources = sources,
                                          .is_partial = (bool[]){from[0].partial, from[1].partial},
                                          .source_count = 2,
                                          .ranks = s->ranks,
                                          .count = count,
                                          .dst = (char *)m->letter.data + offset});
}

/* From the first piece that it misses, or that cuts an element, the rest is left to the fold's own step.
 * Only a user's operator can fail, and that is never joined. */
static void take_folding(letter *l, const void *piece, size_t offset, size_t bytes)
{
    message *m = (message *)l;
    size_t element_bytes = m->fold->element_bytes;
    if (offset == m->folded_count * element_bytes && bytes % element_bytes == 0)
        fold_message(m, piece, bytes / element_bytes);
    else
        fold_copy(piece, bytes, false, (char *)l->data + offset, NULL);
}

static void post_message(runner *r, lane *l, message *m, const step *s)
{
    const call *c = r->call;
    bool sends = s->kind == STEP_SEND;
    m->step = s;
    m->posted = true;
    m->sig = c->sig;
    if (counts_are_pairwise(&c->sig))
        m->sig.count = (sends ? call_src_block(c, s->peer) : call_dst_block(c, s->peer)).count;
    m->letter = (letter){.context = r->context,
                         .tag = l->tag,
                         .peer = r->members[s->peer],
                         .type = c->sig.type,
                         .sig = &m->sig,
                         .data = address(l, s->at),
                         .bytes = s->length};
    if (sends) {
        post_send(r->post, &m->letter);
    } else if (s->joined_steps) {
        m->lane = l;
        m->fold = c->fold;
        m->folded_count = 0;
        post_receive(r->post, &m->letter, take_folding);
    } else {
        post_receive(r->post, &m->letter, s->stream ? take_streaming : NULL);
    }
}

static void post_receives(runner *r, lane *l)
{
    l->receiving = true;
    message *m = l->messages.items;
    for (const step *s = l->schedule->steps.items; m < l->messages.items + l->messages.count; s++) {
        if (s->kind == STEP_RECEIVE)
            post_message(r, l, m, s);
        m += s->kind == STEP_SEND || s->kind == STEP_RECEIVE;
    }
}

static COLD tutti_status explain(runner *r, const message *m)
{
    int rank = r->planner.rank;
    int peer = m->step->peer;
    const signature *mine = &r->call->sig;
    signature theirs = m->letter.sent_sig;
    if (counts_are_pairwise(&theirs))
        theirs.count = 0;
    if (theirs.number != mine->number) {
        r->stray_peer = peer;
        r->stray = theirs;
        return TUTTI_PENDING;
    }
    if (!signature_equal(mine, &theirs))
        return signature_fail(rank, mine, peer, &theirs);
    if (counts_are_pairwise(mine))
        return signature_fail_count(mine, peer, m->letter.sent_sig.count, rank, m->sig.count);
    return signature_fail_count(mine, peer, m->letter.sent_bytes / mine->element_bytes, rank,
                                m->step->length / mine->element_bytes);
}

/* TUTTI_PENDING until every message that the lane has reached has finished. */
static tutti_status await_round(runner *r, lane *l)
{
    for (; l->finished < l->reached; l->finished++) {
        const message *m = &l->messages.items[l->finished];
        letter_state state = letter_poll(&m->letter);
        if (state == LETTER_PENDING)
            return TUTTI_PENDING;
        if (m->step->kind == STEP_RECEIVE && (state == LETTER_REJECTED || m->letter.sent_bytes != m->step->length))
            return explain(r, m);
        r->trust = TRUSTED_MOVES;
    }
    return TUTTI_OK;
}

/* ---- One chunk ---- */

static tutti_status reserve(runner *r, lane *l, const schedule *s)
{
    if (unlikely(s->scratch_bytes >= l->scratch_bytes)) {
        size_t bytes = round_up(s->scratch_bytes + 1, 4 * KIB);
        free(l->scratch);
        l->scratch = aligned_alloc(4 * KIB, bytes);
        l->scratch_bytes = l->scratch ? bytes : 0;
    }
    size_t sources = (size_t)s->most_sources;
    bool enough = l->scratch && LIST_RESERVE(l->messages, s->message_count) && LIST_RESERVE(r->sources, sources) &&
                  LIST_RESERVE(r->is_partial, sources);
    return enough ? TUTTI_OK : fail_memory();
}

static tutti_status open_chunk(runner *r, lane *l)
{
    const call *c = r->call;
    const schedule *s;
    TRY(planner_schedule(&r->planner, r->plan, c, r->opened, &l->spare, &s));
    TRY(reserve(r, l, s));
    if (r->opened == 0 && s->scratch_bytes > LANES_BYTES / LANE_COUNT)
        r->lane_count = size_max(LANES_BYTES / s->scratch_bytes, 2);
    l->tag = r->opened % LANE_COUNT;
    size_t start = r->opened++ * r->plan->recipe.window * c->sig.element_bytes;
    l->buffers[BUFFER_SRC] = c->src ? (char *)c->src + start : NULL;
    l->buffers[BUFFER_DST] = c->dst ? c->dst + start : NULL;
    l->buffers[BUFFER_SCRATCH] = l->scratch;
    l->schedule = s;
    l->next_step = l->reached = l->finished = 0;
    l->receiving = false;
    l->messages.count = s->message_count;
    for (size_t i = 0; i < s->message_count; i++)
        l->messages.items[i].posted = false;
    return TUTTI_OK;
}

static tutti_status finish_joined_fold(const lane *l, const step *s)
{
    message *m = &l->messages.items[l->reached - 1];
    while (m->step != s + s->joined_steps)
        m--;
    return fold_message(m, (char *)m->letter.data + m->folded_count * m->fold->element_bytes,
                        s->length - m->folded_count);
}

static tutti_status run_fold(runner *r, const lane *l, const step *s)
{
    const place *from = &l->schedule->sources.items[s->first_source];
    bool any_partial = false;
    for (int i = 0; i < s->source_count; i++) {
        r->sources.items[i] = address(l, from[i]);
        r->is_partial.items[i] = from[i].partial;
        any_partial |= from[i].partial;
    }
    return fold_run(r->call->fold, &(fold_pass){.sources = r->sources.items,
                                                .is_partial = any_partial ? r->is_partial.items : NULL,
                                                .source_count = s->source_count,
                                                .ranks = s->ranks,
                                                .count = s->length,
                                                .dst = address(l, s->at),
                                                .stream = s->stream});
}

static tutti_status run_step(runner *r, lane *l, const step *s)
{
    switch (s->kind) {
    case STEP_SEND:
        post_message(r, l, &l->messages.items[l->reached++], s);
        return TUTTI_OK;
    case STEP_RECEIVE:
        l->reached++;
        return TUTTI_OK;
    case STEP_COPY:
        fold_copy(address(l, l->schedule->sources.items[s->first_source]), s->length, s->stream, address(l, s->at),
                  NULL);
        return TUTTI_OK;
    case STEP_FOLD:
        return s->joined_steps ? finish_joined_fold(l, s) : run_fold(r, l, s);
    default:
        /* The first sends have left by now, without waiting for this. */
        if (!l->receiving)
            post_receives(r, l);
        return await_round(r, l);
    }
}

/* Runs the lane's steps as far as they go, and frees it at their end. */
static tutti_status run_chunk(runner *r, lane *l, bool *moved)
{
    const schedule *s = l->schedule;
    for (; l->next_step < s->steps.count; l->next_step++, *moved = true) {
        tutti_status status = run_step(r, l, &s->steps.items[l->next_step]);
        if (status != TUTTI_OK)
            return status == TUTTI_PENDING ? TUTTI_OK : status;
    }
    r->counted->steps += s->total.steps;
    r->counted->bytes_sent += s->total.bytes_sent;
    r->counted->bytes_received += s->total.bytes_received;
    r->counted->folds += s->total.folds;
    l->schedule = NULL;
    return TUTTI_OK;
}

/* ---- The call ---- */

static bool has_arrived(const runner *r, size_t chunk)
{
    return chunk + 1 < r->plan->chunks && (chunk + 1) * r->plan->recipe.window <= r->call->arrived;
}

static tutti_status run_chunks(runner *r, bool *moved)
{
    size_t in_flight = results_shift(r->call) ? 1 : CHUNKS_IN_FLIGHT;
    for (size_t chunk = r->oldest; chunk < size_min(r->plan->chunks, r->oldest + r->lane_count); chunk++) {
        lane *l = &r->lanes[chunk % r->lane_count];
        if (chunk == r->opened && unlikely(r->call->is_arriving) && !has_arrived(r, chunk))
            break;
        if (chunk == r->opened)
            TRY(open_chunk(r, l));
        if (l->schedule && chunk < r->oldest + in_flight)
            TRY(run_chunk(r, l, moved));
        else if (l->schedule && !l->receiving)
            post_receives(r, l);
        r->oldest += chunk == r->oldest && !l->schedule;
    }
    return TUTTI_OK;
}

tutti_status runner_start(runner *r, const call *c, tally *counted, algorithm *chosen)
{
    TRY(planner_plan(&r->planner, c, &r->plan));
    *chosen = r->plan->recipe.algorithm;
    r->call = c;
    r->counted = counted;
    r->lane_count = LANE_COUNT;
    r->oldest = r->opened = 0;
    r->stray_peer = -1;
    return TUTTI_OK;
}

progress runner_advance(runner *r)
{
    bool moved = false;
    tutti_status status = run_chunks(r, &moved);
    bool traffic = status == TUTTI_OK && r->oldest < r->plan->chunks && post_progress_awaited(r->post);
    if (traffic)
        status = run_chunks(r, &moved);
    if (unlikely(status != TUTTI_OK)) {
        runner_cancel(r);
        return PROGRESS_FAILED;
    }
    if (r->oldest == r->plan->chunks)
        return PROGRESS_DONE;
    if (moved)
        r->trust = TRUSTED_MOVES;
    else if (traffic && r->trust > 0)
        r->trust--;
    else
        return PROGRESS_NONE;
    return PROGRESS_MADE;
}

void runner_cancel(runner *r)
{
    for (lane *l = r->lanes; l < r->lanes + LANE_COUNT; l++) {
        for (size_t i = l->finished; l->schedule && i < l->messages.count; i++)
            if (l->messages.items[i].posted)
                post_cancel(r->post, &l->messages.items[i].letter);
        l->schedule = NULL;
    }
}

size_t runner_position(const runner *r)
{
    return r->oldest * r->plan->recipe.window;
}

int runner_awaited(const runner *r)
{
    if (r->stray_peer >= 0)
        return r->stray_peer;
    const lane *l = &r->lanes[r->oldest % r->lane_count];
    return l->schedule && l->finished < l->reached ? l->messages.items[l->finished].step->peer : -1;
}

const signature *runner_stray(const runner *r)
{
    return r->stray_peer >= 0 ? &r->stray : NULL;
}
