#include "device/direct.h"

#include "device/staging.h"
#include "device/strands.h"
#include "plan/stages.h"

#include <stdlib.h>

typedef struct {
    view *event; /* kept from call to call */
    view *src;
    view *dst;
    bool is_worker;
} peer;

struct direct {
    int rank;
    int size;
    bool one_process;
    offer *mine;
    const call *call;
    queue queue;
    peer peers[DIRECT_MOST_RANKS];
    crew crew;
};

tutti_status direct_create(int rank, int size, bool one_process, offer *offers, direct **out)
{
    direct *d = calloc(1, sizeof *d);
    if (!d)
        return fail_memory();
    d->rank = rank;
    d->size = d->crew.size = size;
    d->one_process = one_process;
    d->mine = &offers[rank];
    d->crew.offers = offers;
    *out = d;
    return TUTTI_OK;
}

void direct_destroy(direct *d)
{
    for (int rank = 0; d && rank < d->size; rank++)
        view_release(&d->peers[rank].event);
    free(d);
}

/* ---- Offering ---- */

static tutti_status check_form(const direct *d)
{
    const call *c = d->call;
    if (c->fold && c->fold->op == FOLD_USER)
        return fail(TUTTI_UNSUPPORTED, "a user's operator runs on the host");
    if (c->in_place && d->size > 1 && (c->sig.kind == CALL_ALLTOALL || (results_shift(c) && d->rank)))
        return fail(TUTTI_UNSUPPORTED, "in this in-place form a kernel would overwrite what another still reads");
    return TUTTI_OK;
}

static tutti_status offer_side(const direct *d, const char *start, extent used, const region *r,
                               block (*find)(const call *, int), offered_side *out)
{
    out->address = used.bytes ? (uintptr_t)start : 0;
    for (int rank = 0; rank < d->size; rank++)
        out->blocks[rank] = used.bytes ? find(d->call, rank) : (block){0};
    if (!used.bytes)
        return TUTTI_OK;
    if (r->device != d->queue.device)
        return fail(TUTTI_UNSUPPORTED, "a buffer is not on the stream's device");
    ticket_for_memory(used.start, r, !d->one_process, &out->ticket);
    return TUTTI_OK;
}

static tutti_status record(const direct *d)
{
    return driver_of(d->queue)->record(d->queue, view_event(d->peers[d->rank].event));
}

tutti_status direct_offer(direct *d, const call *c, const site *where)
{
    offer *o = d->mine;
    d->call = c;
    d->queue = where->queue;
    TRY(check_form(d));
    TRY(offer_side(d, c->src, call_src_extent(c, d->size), &where->src, call_src_block, &o->src));
    TRY(offer_side(d, c->dst, call_dst_extent(c, d->size), &where->dst, call_dst_block, &o->dst));
    o->sig = c->sig;
    o->sig.number = 0;
    o->shifts = c->sig.kind == CALL_REDUCE_SCATTER && c->in_place && c->src == c->dst && d->rank;
    o->idle = !d->queue.device;
    if (o->idle)
        return TUTTI_OK;
    memcpy(o->uuid, d->queue.device->uuid, sizeof o->uuid);
    if (c->fold && c->fold->private)
        memcpy(&o->factor, c->fold->scalar, sizeof o->factor);
    view **event = &d->peers[d->rank].event;
    if (!*event || o->event.region.device != d->queue.device) {
        view_release(event);
        TRY(ticket_for_new_event(d->queue.device, !d->one_process, &o->event, event));
    } else if (!d->one_process) {
        /* Between processes an event may be a mere counter, whose records must not pass each other. */
        TRY(driver_of(d->queue)->await(d->queue, view_event(*event)));
    }
    return record(d);
}

/* ---- Preparing ---- */

/* The host's algorithms put a disagreement into words. */
static tutti_status check_agreement(const direct *d)
{
    const call *c = d->call;
    for (int rank = 0; rank < d->size; rank++) {
        const offer *o = &d->crew.offers[rank];
        bool takes = !c->fold && call_moves(c, rank, d->rank);
        if (!signature_equal(&o->sig, &d->mine->sig) ||
            (takes && o->src.blocks[d->rank].count != d->mine->dst.blocks[rank].count))
            return fail(TUTTI_MISMATCH, "rank %d made another call", rank);
    }
    return TUTTI_OK;
}

static void choose_workers(direct *d)
{
    crew *w = &d->crew;
    w->worker_count = 0;
    for (int rank = 0; rank < d->size; rank++) {
        const offer *o = &w->offers[rank];
        int first = 0;
        while (first < rank && (!d->peers[first].is_worker || memcmp(w->offers[first].uuid, o->uuid, sizeof o->uuid)))
            first++;
        d->peers[rank].is_worker = !o->idle && first == rank;
        w->worker_of[rank] = o->idle ? -1 : first == rank ? w->worker_count++ : w->worker_of[first];
    }
    w->worker = w->worker_of[d->rank];
}

static tutti_status open_side(const direct *d, const offered_side *side, uintptr_t *address, view **held)
{
    *address = side->address;
    return *address ? ticket_open_memory(d->queue.device, &side->ticket, address, held) : TUTTI_OK;
}

static tutti_status await(const direct *d, int rank)
{
    return rank == d->rank ? TUTTI_OK : driver_of(d->queue)->await(d->queue, view_event(d->peers[rank].event));
}

static tutti_status open_peer(direct *d, int rank)
{
    const offer *o = &d->crew.offers[rank];
    peer *p = &d->peers[rank];
    bool works = direct_is_worker(d, d->rank);
    if (!o->idle && (works || p->is_worker))
        TRY(ticket_open_event(d->queue.device, &o->event, &p->event));
    if (!works)
        return TUTTI_OK;
    TRY(open_side(d, &o->src, &d->crew.src[rank], &p->src));
    TRY(open_side(d, &o->dst, &d->crew.dst[rank], &p->dst));
    return o->idle ? TUTTI_OK : await(d, rank);
}

tutti_status direct_prepare(direct *d)
{
    TRY(check_agreement(d));
    choose_workers(d);
    if (direct_is_worker(d, d->rank))
        TRY(launch_prepare(&d->crew.launch, d->queue, d->call->fold));
    for (int rank = 0; d->queue.device && rank < d->size; rank++)
        if (open_peer(d, rank) != TUTTI_OK)
            return failure_prefix("the memory of rank %d is out of reach", rank);
    return TUTTI_OK;
}

bool direct_is_worker(const direct *d, int rank)
{
    return d->peers[rank].is_worker;
}

/* ---- Running ---- */

tutti_status direct_launch(direct *d)
{
    tutti_status status = strands_launch(&d->crew, d->call);
    /* Peers must also be able to follow a call that was launched only in part. */
    tutti_status recorded = record(d);
    return status != TUTTI_OK ? status : recorded;
}

tutti_status direct_follow(direct *d, int worker)
{
    return d->queue.device ? await(d, worker) : TUTTI_OK;
}

void direct_release(direct *d)
{
    for (int rank = 0; rank < d->size; rank++) {
        view_release(&d->peers[rank].src);
        view_release(&d->peers[rank].dst);
    }
}

static bool contributes(const call *c, int from, int to)
{
    bool scans = c->sig.kind == CALL_SCAN || c->sig.kind == CALL_EXSCAN;
    return from != to && call_moves(c, from, to) && (!scans || from < to);
}

tally direct_tally(const direct *d)
{
    const call *c = d->call;
    tally counted = {.steps = 1};
    for (int rank = 0; rank < d->size; rank++) {
        size_t given = contributes(c, d->rank, rank) ? d->mine->src.blocks[rank].count : 0;
        size_t taken = contributes(c, rank, d->rank) ? d->mine->dst.blocks[rank].count : 0;
        counted.bytes_sent += given * c->sig.element_bytes;
        counted.bytes_received += taken * c->sig.element_bytes;
        counted.folds += c->fold && (rank || c->sig.kind != CALL_EXSCAN) ? taken : 0;
    }
    return counted;
}
