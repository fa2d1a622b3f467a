#include "net/post.h"

#include "base/latch.h"
#include "base/log.h"
#include "net/channel.h"
#include "net/wire_shm.h"

#include <stdlib.h>

/* What a rank holds, at most, of messages that it has not asked for; but each peer gets a share worth having. */
#define HELD_BYTES (64 * MIB)
#define LEAST_CREDIT_BYTES (16 * KIB)
#define MOST_CREDIT_BYTES (8 * MIB)

enum { PASSES_PER_SWEEP = 16 };

struct post {
    latch lock;
    job *job;
    int rank;
    mailroom room;
    shm_port *port;
    carrier *carrier; /* null in a job on one host */
    int *neighbours;  /* the ranks of this host, ascending */
    int neighbour_count;
    channel **channels; /* by rank; null until first used */
    channel **used;
    int used_count;
    unsigned passes;
    failure trouble; /* the last reason why a wire could not be made */
    int troubled_peer;
    bool broken;
};

static bool is_neighbour(const post *p, int peer)
{
    const job_member *members = job_members(p->job);
    return members[peer].host == members[p->rank].host;
}

static int neighbour_index(const post *p, int peer)
{
    int index = 0;
    while (p->neighbours[index] != peer)
        index++;
    return index;
}

/* Without memory for a wire or a channel, a message may be lost unseen: so that fails the whole post. */
static void note_trouble(post *p, channel *c, bool fatal)
{
    if (!p->broken)
        p->trouble = *failure_last();
    p->broken |= fatal;
    if (c) {
        p->troubled_peer = c->peer;
        channel_close(c);
    }
}

static channel *channel_create(post *p, int peer)
{
    channel *c = malloc(sizeof *c);
    if (!c) {
        fail_memory();
        note_trouble(p, NULL, true);
        return NULL;
    }
    channel_init(c, &p->room, peer);
    p->channels[peer] = c;
    p->used[p->used_count++] = c;
    if (job_settings(p->job)->log)
        log_line("rank %d talks to rank %d over %s, as it is on %s host", p->rank, peer, post_transport(p, peer),
                 is_neighbour(p, peer) ? "this" : "another");
    return c;
}

/* Null when the post is broken. */
static channel *channel_to(post *p, int peer)
{
    channel *c = p->channels[peer];
    if (likely(c) || !(c = channel_create(p, peer)))
        return c;
    if (!is_neighbour(p, peer))
        job_connect(p->job, p->rank, peer);
    else if (shm_port_open(p->port, neighbour_index(p, peer), &c->wire) != TUTTI_OK)
        note_trouble(p, c, true);
    return c;
}

void post_connected(post *p, int peer, int fd)
{
    latch_close(&p->lock);
    channel *c = p->channels[peer] ? p->channels[peer] : channel_create(p, peer);
    if (fd < 0)
        note_trouble(p, c, false);
    else if (!c)
        job_descriptor_close(fd);
    else if (p->carrier->kind->adopt(p->carrier, fd, &c->wire) != TUTTI_OK)
        note_trouble(p, c, true);
    latch_open(&p->lock);
    bell_wake(post_bell(p));
}

/* A letter that a broken post cannot send waits among the receives, where nothing matches it, to be cancelled. */
static void strand(post *p, letter *l)
{
    l->peer = POST_ANY_PEER;
    l->context = 0;
    channel_await(&p->room, NULL, l);
}

void post_send(post *p, letter *l)
{
    latch_close(&p->lock);
    channel *c = channel_to(p, l->peer);
    if (likely(c))
        channel_send(c, l);
    else
        strand(p, l);
    latch_open(&p->lock);
}

void post_supply(post *p, letter *l, size_t missing_bytes)
{
    latch_close(&p->lock);
    if (l->peer != POST_ANY_PEER) {
        channel_supply(p->channels[l->peer], l, missing_bytes);
        channel_write(p->channels[l->peer]);
    }
    latch_open(&p->lock);
}

static void receive_from_anyone(post *p, letter *l)
{
    channel *holder = NULL;
    parcel *oldest = NULL;
    for (int i = 0; i < p->used_count; i++) {
        parcel *found = channel_find(p->used[i], l);
        if (found && (!oldest || found->order < oldest->order)) {
            holder = p->used[i];
            oldest = found;
        }
    }
    if (oldest)
        channel_claim(holder, l, oldest);
    else
        channel_await(&p->room, NULL, l);
}

static void receive_from(post *p, channel *c, letter *l)
{
    parcel *found = channel_find(c, l);
    if (found)
        channel_claim(c, l, found);
    else
        channel_await(&p->room, c, l);
}

void post_receive(post *p, letter *l, letter_taker *take)
{
    l->take = take;
    latch_close(&p->lock);
    if (l->peer == POST_ANY_PEER)
        receive_from_anyone(p, l);
    else if (likely(channel_to(p, l->peer)))
        receive_from(p, p->channels[l->peer], l);
    else
        strand(p, l);
    latch_open(&p->lock);
}

static bool has_letters(const channel *c)
{
    return !TAILQ_EMPTY(&c->posted) || !TAILQ_EMPTY(&c->offered) || !TAILQ_EMPTY(&c->accepting) || c->in.body_bytes ||
           channel_has_output(c);
}

static bool advance_channels(post *p, bool only_with_letters)
{
    if (!latch_try(&p->lock))
        return false;
    for (int index; (index = shm_port_next_knock(p->port)) >= 0;)
        channel_to(p, p->neighbours[index]);
    if (p->carrier)
        p->carrier->kind->poll(p->carrier);
    bool moved = false;
    bool all = !only_with_letters || ++p->passes % PASSES_PER_SWEEP == 0;
    for (int i = 0; i < p->used_count; i++) {
        channel *c = p->used[i];
        if (!all && !has_letters(c))
            continue;
        moved |= channel_read(c);
        if (channel_has_output(c))
            moved |= channel_write(c);
    }
    latch_open(&p->lock);
    /* Another thread may be asleep, waiting for what this one has just read. */
    if (moved)
        bell_ring(post_bell(p));
    return moved;
}

bool post_progress(post *p)
{
    return advance_channels(p, false);
}

bool post_progress_awaited(post *p)
{
    return advance_channels(p, true);
}

void post_nudge(post *p)
{
    if (!p->carrier || !latch_try(&p->lock))
        return;
    p->carrier->kind->poll(p->carrier);
    latch_open(&p->lock);
    bell_ring(post_bell(p));
}

void post_cancel(post *p, letter *l)
{
    latch_close(&p->lock);
    if (letter_poll(l) == LETTER_PENDING)
        channel_cancel(&p->room, l->peer == POST_ANY_PEER ? NULL : p->channels[l->peer], l);
    latch_open(&p->lock);
}

bool post_cancel_unmatched(post *p, letter *l)
{
    latch_close(&p->lock);
    bool unmatched = letter_poll(l) == LETTER_PENDING && channel_is_awaiting(l);
    if (unmatched)
        channel_cancel(&p->room, l->peer == POST_ANY_PEER ? NULL : p->channels[l->peer], l);
    latch_open(&p->lock);
    return unmatched;
}

size_t post_inspect(post *p, const letter *l, int *peer)
{
    latch_close(&p->lock);
    size_t moved_bytes = l->moved_bytes;
    *peer = l->peer;
    latch_open(&p->lock);
    return moved_bytes;
}

bell *post_bell(post *p)
{
    return shm_port_bell(p->port);
}

void post_prepare_sleep(post *p)
{
    if (!p->carrier)
        return;
    latch_close(&p->lock);
    p->carrier->kind->prepare_sleep(p->carrier);
    latch_open(&p->lock);
}

tutti_status post_check(post *p, int peer)
{
    tutti_status status = TUTTI_OK;
    latch_close(&p->lock);
    if (p->broken) {
        status = failure_raise(&p->trouble);
    } else if (peer != POST_ANY_PEER && p->channels[peer] && p->channels[peer]->closed) {
        bool explained = p->trouble.status != TUTTI_OK && p->troubled_peer == peer;
        status = fail(TUTTI_RANK_FAILED, "%s", explained ? p->trouble.text : "the connection has closed");
    }
    latch_open(&p->lock);
    return status;
}

bool post_is_flushed(post *p, const int *ranks)
{
    bool flushed = true;
    latch_close(&p->lock);
    /* Asking starts a wire's flush, so all are asked, and they wait side by side. */
    for (int i = 0; i < p->used_count; i++) {
        wire *w = p->used[i]->wire;
        int peer = p->used[i]->peer;
        flushed &= !w || (ranks && ranks[peer] < 0) || job_fate(p->job, peer) != FATE_ALIVE || w->kind->is_flushed(w);
    }
    latch_open(&p->lock);
    return flushed;
}

void post_return_offers(post *p, uint64_t context)
{
    latch_close(&p->lock);
    for (int i = 0; i < p->used_count; i++)
        for (parcel *held = TAILQ_FIRST(&p->used[i]->parcels), *next; held; held = next) {
            next = TAILQ_NEXT(held, link);
            if (held->head.context == context && held->head.kind == FRAME_OFFER)
                channel_return(p->used[i], held);
        }
    latch_open(&p->lock);
}

bool post_forget(post *p, uint64_t context, int *peer, signature *sig)
{
    bool stray = false;
    latch_close(&p->lock);
    p->room.forgotten[p->room.forgotten_count++ % FORGOTTEN_COUNT] = context;
    for (int i = 0; i < p->used_count; i++) {
        channel *c = p->used[i];
        for (parcel *held = TAILQ_FIRST(&c->parcels), *next; held; held = next) {
            next = TAILQ_NEXT(held, link);
            if (held->head.context != context)
                continue;
            if (held->head.has_sig && (!stray || held->head.sig.number < sig->number)) {
                stray = true;
                *peer = c->peer;
                *sig = held->head.sig;
            }
            channel_drop(c, held);
        }
    }
    latch_open(&p->lock);
    return stray;
}

const char *post_transport(const post *p, int peer)
{
    return is_neighbour(p, peer) ? "shm" : p->carrier->kind->name;
}

static tutti_status open_ways(post *p)
{
    int size = job_size(p->job);
    p->neighbours = calloc((size_t)size, sizeof *p->neighbours);
    p->channels = calloc((size_t)size, sizeof(channel *));
    p->used = calloc((size_t)size, sizeof(channel *));
    if (!p->neighbours || !p->channels || !p->used)
        return fail_memory();
    for (int peer = 0; peer < size; peer++)
        if (is_neighbour(p, peer))
            p->neighbours[p->neighbour_count++] = peer;
    TRY(shm_port_create(job_arena(p->job), neighbour_index(p, p->rank), p->neighbour_count, &p->port));
    if (p->neighbour_count == size)
        return TUTTI_OK;
    bool wants_ucx = job_settings(p->job)->transport == TRANSPORT_UCX;
    return (wants_ucx ? ucx_create : tcp_create)(p->job, post_bell(p), &p->carrier);
}

tutti_status post_create(job *j, int rank, post **out)
{
    post *p = calloc(1, sizeof *p);
    if (!p)
        return fail_memory();
    p->job = j;
    p->rank = rank;
    TAILQ_INIT(&p->room.from_anyone);
    p->room.credit_bytes =
        (uint32_t)size_clamp(HELD_BYTES / (size_t)job_size(j), LEAST_CREDIT_BYTES, MOST_CREDIT_BYTES);
    tutti_status status = open_ways(p);
    if (status == TUTTI_OK)
        *out = p;
    else
        post_destroy(p);
    return status;
}

void post_destroy(post *p)
{
    if (!p)
        return;
    for (int i = 0; i < p->used_count; i++) {
        channel_destroy(p->used[i]);
        free(p->used[i]);
    }
    if (p->carrier)
        p->carrier->kind->destroy(p->carrier);
    shm_port_destroy(p->port);
    free(p->neighbours);
    free(p->channels);
    free(p->used);
    free(p);
}
