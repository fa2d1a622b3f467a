#include "checker.h"

#include <stdlib.h>

typedef struct ending {
    int from;
    int to;
    const step *step;
    struct ending *other;
    bool begun;
    bool finished;
} ending;

typedef struct {
    schedule schedule;
    ending *endings; /* of its messages, in order */
    size_t next_step;
    size_t reached;
    size_t finished;
    int round;
    uint64_t *heard; /* in a barrier, a bit for each rank known to have arrived */
} player;

typedef struct {
    scene *scene;
    const check_options *options;
    player *players;
    size_t chunk_start;
    size_t *link_bytes; /* out and in, by host */
    const char *fault;
} run;

static void find_fault(run *r, const char *fault)
{
    if (!r->fault)
        r->fault = fault;
}

/* ---- Memory ---- */

static cells locate(run *r, int rank, place at, size_t bytes)
{
    size_t unit = r->scene->options.element_bytes;
    cells whole = r->scene->actors[rank].buffers[at.buffer];
    size_t first = at.offset / unit + (at.buffer == BUFFER_SCRATCH ? 0 : r->chunk_start);
    if (bytes && (at.offset % unit || bytes % unit || first + bytes / unit > whole.count))
        find_fault(r, "out of bounds");
    return r->fault || !bytes ? (cells){0} : (cells){whole.cells + first, bytes / unit};
}

static cells to_read(run *r, int rank, place at, size_t bytes)
{
    cells c = locate(r, rank, at, bytes);
    for (size_t i = 0; i < c.count; i++)
        if (c.cells[i].received_in == r->players[rank].round)
            find_fault(r, "touches a message under way");
    return c;
}

static cells to_write(run *r, int rank, place at, size_t bytes)
{
    if (at.buffer == BUFFER_SRC)
        find_fault(r, "writes src");
    cells c = to_read(r, rank, at, bytes);
    for (size_t i = 0; i < c.count; i++)
        if (c.cells[i].sent_in == r->players[rank].round)
            find_fault(r, "touches a message under way");
    return c;
}

static bool overlap(cells a, cells b)
{
    return (uintptr_t)a.cells < (uintptr_t)(b.cells + b.count) && (uintptr_t)b.cells < (uintptr_t)(a.cells + a.count);
}

static void store(cell *to, cell from)
{
    from.sent_in = to->sent_in;
    from.received_in = to->received_in;
    *to = from;
}

static void copy_cells(run *r, cells from, cells to)
{
    if (!r->fault && to.count && overlap(from, to))
        find_fault(r, "overlap");
    for (size_t i = 0; i < to.count && !r->fault; i++)
        store(&to.cells[i], from.cells[i]);
}

/* ---- Folds ---- */

/* A pass folds its sources as the one tree over them. That is the ranks' tree if every step splits as it does. */
static cell fold_cells(run *r, const cell *sources, int count)
{
    if (count == 1)
        return sources[0];
    int split = power_of_two_within(count - 1);
    cell left = fold_cells(r, sources, split);
    cell right = fold_cells(r, sources + split, count - split);
    if (left.index != right.index)
        find_fault(r, "folds different elements");
    int ranks = left.ranks.count + right.ranks.count;
    left.off_tree |= right.off_tree || right.ranks.first != left.ranks.first + left.ranks.count ||
                     left.ranks.count != power_of_two_within(ranks - 1);
    left.ranks.count = ranks;
    left.ranks_sum += right.ranks_sum;
    left.shape = (uint32_t)scramble((uint64_t)left.shape << 32 | right.shape);
    return left;
}

static cell read_source(run *r, int rank, const cell *at, size_t width, bool partial)
{
    bool whole = width == 1 || (at[1].form == CELL_PARTIAL_REST && at[1].index == at->index);
    if (at->form != (partial ? CELL_PARTIAL : CELL_ELEMENT) || !whole)
        find_fault(r, "folds what is not there");
    if (!partial && r->scene->fold.private && at->ranks.first != rank)
        find_fault(r, "scales another rank's element");
    return *at;
}

static void run_fold(run *r, int rank, const step *s)
{
    const fold *f = &r->scene->fold;
    const place *places = &r->players[rank].schedule.sources.items[s->first_source];
    size_t wide = f->partial_bytes / f->element_bytes;
    size_t width = s->ranks ? 1 : wide;
    cells to = to_write(r, rank, s->at, s->length * width * f->element_bytes);
    cells *from = calloc((size_t)s->source_count, sizeof *from);
    cell *column = calloc((size_t)s->source_count, sizeof *column);
    for (int k = 0; k < s->source_count && !r->fault; k++) {
        from[k] = to_read(r, rank, places[k], s->length * (places[k].partial ? f->partial_bytes : f->element_bytes));
        if (!r->fault && overlap(from[k], to) && (from[k].cells != to.cells || from[k].count != to.count))
            find_fault(r, "overlap");
    }
    for (size_t i = 0; i < s->length && !r->fault; i++) {
        for (int k = 0; k < s->source_count; k++) {
            size_t stride = places[k].partial ? wide : 1;
            column[k] = read_source(r, rank, &from[k].cells[i * stride], stride, places[k].partial);
        }
        if (r->fault)
            break;
        cell result = fold_cells(r, column, s->source_count);
        if (s->ranks && s->ranks != result.ranks.count)
            find_fault(r, "finishes with the wrong number of ranks");
        for (size_t k = 0; k < width; k++) {
            result.form = s->ranks ? CELL_RESULT : k ? CELL_PARTIAL_REST : CELL_PARTIAL;
            store(&to.cells[i * width + k], result);
        }
    }
    free(from);
    free(column);
}

/* ---- Messages ---- */

static int by_pair(const void *a, const void *b)
{
    const ending *x = *(ending *const *)a;
    const ending *y = *(ending *const *)b;
    if (x->step->kind != y->step->kind)
        return (int)x->step->kind - (int)y->step->kind;
    if (x->from != y->from)
        return x->from - y->from;
    return x->to != y->to ? x->to - y->to : (x > y) - (x < y);
}

/* The nth send from one rank to another meets the nth receive. */
static void match(run *r, ending *all, size_t count)
{
    ending **sorted = (ending **)calloc(count + 1, sizeof(ending *));
    for (size_t i = 0; i < count; i++)
        sorted[i] = &all[i];
    qsort((void *)sorted, count, sizeof(ending *), by_pair);
    for (size_t i = 0; i < (count + 1) / 2; i++) {
        ending *send = sorted[i];
        ending *receive = sorted[count / 2 + i];
        if (count % 2 || send->step->kind == receive->step->kind || send->from != receive->from ||
            send->to != receive->to || send->step->length != receive->step->length)
            find_fault(r, "a send and a receive do not meet");
        send->other = receive;
        receive->other = send;
    }
    free((void *)sorted);
}

static size_t heard_words(const run *r)
{
    return r->scene->options.kind == CALL_BARRIER ? ((size_t)r->scene->size + 63) / 64 : 0;
}

static void begin(run *r, ending *e)
{
    e->begun = true;
    if (e->finished || !e->other->begun)
        return;
    const step *send = e->step->kind == STEP_SEND ? e->step : e->other->step;
    const step *receive = e->step->kind == STEP_SEND ? e->other->step : e->step;
    copy_cells(r, locate(r, e->from, send->at, send->length), locate(r, e->to, receive->at, send->length));
    e->finished = e->other->finished = true;
    const int *host_of = r->scene->placement->host_of;
    if (host_of[e->from] != host_of[e->to]) {
        r->link_bytes[2 * (size_t)host_of[e->from]] += send->length;
        r->link_bytes[2 * (size_t)host_of[e->to] + 1] += send->length;
    }
}

/* A send tells only what its rank had heard when it began, so each keeps a copy. */
static uint64_t *heard_by(const run *r, const ending *send)
{
    const player *p = &r->players[send->from];
    return p->heard + (size_t)(send - p->endings + 1) * heard_words(r);
}

static bool run_wait(run *r, player *p)
{
    for (; p->finished < p->reached; p->finished++) {
        const ending *e = &p->endings[p->finished];
        if (!e->finished)
            return false;
        for (size_t i = 0; e->step->kind == STEP_RECEIVE && i < heard_words(r); i++)
            p->heard[i] |= heard_by(r, e->other)[i];
    }
    p->round++;
    return true;
}

/* Returns false where the step has to wait. */
static bool run_step(run *r, int rank, const step *s)
{
    player *p = &r->players[rank];
    if (s->kind == STEP_WAIT)
        return run_wait(r, p);
    if (s->kind == STEP_FOLD) {
        run_fold(r, rank, s);
    } else if (s->kind == STEP_COPY) {
        cells from = to_read(r, rank, p->schedule.sources.items[s->first_source], s->length);
        copy_cells(r, from, to_write(r, rank, s->at, s->length));
    } else {
        ending *e = &p->endings[p->reached++];
        bool sends = s->kind == STEP_SEND;
        cells c = (sends ? to_read : to_write)(r, rank, s->at, s->length);
        for (size_t i = 0; i < c.count; i++)
            *(sends ? &c.cells[i].sent_in : &c.cells[i].received_in) = p->round;
        if (sends)
            memcpy(heard_by(r, e), p->heard, heard_words(r) * sizeof *p->heard);
        begin(r, e);
    }
    return true;
}

/* ---- Chunks ---- */

static ending *enter_player(run *r, int rank, ending *next)
{
    player *p = &r->players[rank];
    *p = (player){.schedule = p->schedule, .endings = next, .round = p->round + 1, .heard = p->heard};
    for (size_t i = 0; i < p->schedule.steps.count; i++) {
        const step *s = &p->schedule.steps.items[i];
        if (s->kind == STEP_SEND)
            *next++ = (ending){.from = rank, .to = s->peer, .step = s};
        if (s->kind == STEP_RECEIVE)
            *next++ = (ending){.from = s->peer, .to = rank, .step = s};
    }
    cells *scratch = &r->scene->actors[rank].buffers[BUFFER_SCRATCH];
    free(scratch->cells);
    scratch->count = p->schedule.scratch_bytes / r->scene->options.element_bytes;
    scratch->cells = calloc(scratch->count + 1, sizeof(cell));
    free(p->heard);
    p->heard = calloc(heard_words(r) * (p->schedule.message_count + 1) + 1, sizeof *p->heard);
    if (heard_words(r))
        p->heard[rank / 64] = (uint64_t)1 << rank % 64;
    return next;
}

/* Ranks take turns in a random order, and each runs as far ahead as it can. */
static void play(run *r)
{
    int size = r->scene->size;
    uint64_t random = r->scene->options.seed;
    for (bool moved = true; moved && !r->fault;) {
        moved = false;
        random = scramble(random);
        for (int i = 0; i < r->scene->placement->leaves; i++) {
            int rank = (int)((i * (random | 1) + (random >> 32)) % (uint64_t)r->scene->placement->leaves);
            player *p = &r->players[rank < size ? rank : 0];
            for (; rank < size && p->next_step < p->schedule.steps.count && !r->fault; p->next_step++, moved = true)
                if (!run_step(r, rank, &p->schedule.steps.items[p->next_step]))
                    break;
        }
    }
    for (const player *p = r->players; p < r->players + size; p++) {
        int heard = 0;
        for (size_t i = 0; i < heard_words(r); i++)
            heard += __builtin_popcountll(p->heard[i]);
        if (p->next_step < p->schedule.steps.count)
            find_fault(r, "deadlock");
        else if (p->finished < p->reached)
            find_fault(r, "ends with a message under way");
        else if (heard_words(r) && heard < size)
            find_fault(r, "leaves a barrier early");
    }
}

static void run_chunk(run *r, const recipe *how, size_t chunk, builder *b)
{
    scene *s = r->scene;
    size_t message_count = 0;
    for (int rank = 0; rank < s->size; rank++) {
        schedule *out = &r->players[rank].schedule;
        const call *c = &s->actors[rank].call;
        schedule_empty(out);
        if (chunk < build_chunk_count(how, c, s->size) && build_schedule(b, how, s->placement, c, rank, chunk, out))
            find_fault(r, "cannot be built");
        if (r->options->plant)
            r->options->plant(out, rank);
        message_count += out->message_count;
    }
    r->chunk_start = chunk * how->window;
    ending *all = calloc(message_count + 1, sizeof *all);
    ending *end = all;
    for (int rank = 0; rank < s->size; rank++)
        end = enter_player(r, rank, end);
    match(r, all, (size_t)(end - all));
    for (ending *e = all; e < end && r->options->early_receives; e++)
        e->begun = e->step->kind == STEP_RECEIVE;
    play(r);
    free(all);
}

verdict check(scene *s, const recipe *how, const check_options *options)
{
    run r = {.scene = s, .options = options};
    r.players = calloc((size_t)s->size, sizeof *r.players);
    r.link_bytes = calloc(2 * (size_t)s->size, sizeof *r.link_bytes);
    scene_reset(s);

    /* The runner lets chunks overtake each other, unless a rank says otherwise, so they run backwards here. */
    size_t chunks = 0;
    bool in_order = false;
    for (const actor *a = s->actors; a < s->actors + s->size; a++) {
        chunks = size_max(chunks, build_chunk_count(how, &a->call, s->size));
        in_order |= results_shift(&a->call);
    }
    builder b = {0};
    for (size_t i = 0; i < chunks && !r.fault; i++)
        run_chunk(&r, how, in_order ? i : chunks - 1 - i, &b);
    builder_free(&b);

    verdict v = {.fault = r.fault ? r.fault : scene_judge(s, options->any_order)};
    for (int i = 0; i < 2 * s->size; i++)
        v.link_bytes = size_max(v.link_bytes, r.link_bytes[i]);
    for (player *p = r.players; p < r.players + s->size; p++) {
        schedule_free(&p->schedule);
        free(p->heard);
    }
    free(r.players);
    free(r.link_bytes);
    return v;
}
