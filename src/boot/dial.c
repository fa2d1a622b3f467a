#include "boot/dial.h"

#include "boot/greeter.h"
#include "boot/service.h"
#include "boot/socket.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HEAD_START_NS (50 * MILLISECOND_NS)
#define FIRST_RETRY_NS (2 * MILLISECOND_NS)
#define LAST_RETRY_NS (250 * MILLISECOND_NS)
/* Once one address says that the peer is gone, how long a silent one may take to prove otherwise. */
#define DOUBT_NS (1500 * MILLISECOND_NS)

/* What has become of an address in this round. Of those that have ended, the greatest speaks for the round. */
typedef enum {
    TRY_WAITING,
    TRY_RUNNING,
    TRY_ELSEWHERE, /* the Unix door is not on this host */
    TRY_SILENT,
    TRY_REFUSED,
    TRY_AGAIN,
    TRY_SHUNNED,
    TRY_FAILED,
} try_state;

typedef struct {
    dial *dial;
    address address;
    try_state state;
    int error;
    verdict verdict;
    greeter greeter;
} candidate;

struct dial {
    handshake opening;
    bool patient;
    bool lacks_route; /* the peer has IP addresses, but none is worth trying */
    int patience_ms;
    dial_done *done;
    void *owner;
    int64_t deadline_ns;
    int64_t retry_ns;
    timer timer;
    int count;
    candidate candidates[];
};

static void begin_round(void *owner);
static void advance(void *owner);

static bool is_local(const candidate *c)
{
    return c->address.any.sa_family == AF_UNIX;
}

static void stop(candidate *c, try_state state)
{
    descriptor_close(c->greeter.fd);
    c->greeter.fd = -1;
    c->state = state;
}

static const char *explain(const candidate *c, char *buffer, size_t bytes)
{
    switch (c->verdict) {
    case VERDICT_UNKNOWN:
        return "it does not know this job";
    case VERDICT_VERSION:
        snprintf(buffer, bytes, "it speaks wire version %d, but this process %d; install one version of Tutti",
                 c->greeter.heard.version, WIRE_VERSION);
        return buffer;
    case VERDICT_SECRET:
        return "it has another secret";
    case VERDICT_SHUNNED:
        return "it counts this host as lost";
    case VERDICT_JUNK:
        return "what listens there is not Tutti";
    default:
        return c->error ? strerror_r(c->error, buffer, bytes) : "no answer";
    }
}

tutti_status dial_describe(const dial *d)
{
    char text[sizeof failure_last()->text] = "";
    size_t length =
        d->lacks_route ? (size_t)snprintf(text, sizeof text, "it has no address that can be used from here") : 0;
    tutti_status status = TUTTI_RANK_FAILED;
    for (const candidate *c = d->candidates; c < d->candidates + d->count && length < sizeof text; c++) {
        char place[ADDRESS_TEXT_BYTES];
        char reason[128];
        length += (size_t)snprintf(text + length, sizeof text - length, "%s%s: %s", length ? "; " : "",
                                   address_text(&c->address, place), explain(c, reason, sizeof reason));
        if (c->state == TRY_FAILED)
            status = c->error ? TUTTI_SYSTEM_ERROR : TUTTI_MISMATCH;
    }
    return fail(status, "%s", text);
}

void dial_cancel(dial *d)
{
    if (!d)
        return;
    for (int i = 0; i < d->count; i++)
        stop(&d->candidates[i], TRY_WAITING);
    timer_clear(&d->timer);
    free(d);
}

static void finish(dial *d, dial_outcome outcome, int fd)
{
    dial_done *done = d->done;
    void *owner = d->owner;
    if (fd < 0)
        dial_describe(d);
    dial_cancel(d);
    done(owner, outcome, fd);
}

static void end_round(dial *d)
{
    try_state worst = TRY_WAITING;
    for (int i = 0; i < d->count; i++)
        worst = d->candidates[i].state > worst ? d->candidates[i].state : worst;
    int64_t now_ns = clock_now_ns();
    /* The peer's kernel has just answered, and this process may have been stopped until now. */
    if (worst == TRY_AGAIN && d->retry_ns == FIRST_RETRY_NS)
        d->deadline_ns = clock_after(now_ns, d->patience_ms ? d->patience_ms : TUTTI_FOREVER);

    if (worst == TRY_FAILED || !d->count) {
        finish(d, DIAL_FAILED, -1);
    } else if (!d->patient && (worst == TRY_REFUSED || worst == TRY_ELSEWHERE)) {
        finish(d, DIAL_GONE, -1);
    } else if (!d->patient &&
               (worst == TRY_SHUNNED || (now_ns >= d->deadline_ns && !is_local(&d->candidates[d->count - 1])))) {
        finish(d, DIAL_LOST, -1);
    } else {
        timer_set(&d->timer, now_ns + d->retry_ns, begin_round, d);
        d->retry_ns = (int64_t)size_min(2 * (size_t)d->retry_ns, LAST_RETRY_NS);
    }
}

static try_state state_after_error(const candidate *c)
{
    switch (c->error) {
    case ECONNREFUSED:
        return is_local(c) ? TRY_ELSEWHERE : TRY_REFUSED;
    case EAGAIN:
    case ECONNRESET:
    case EPIPE:
        return TRY_AGAIN;
    case EMFILE:
    case ENFILE:
    case ENOMEM:
    case ENOBUFS:
    case ENOSPC:
        return TRY_FAILED;
    default:
        return is_local(c) ? TRY_FAILED : TRY_SILENT;
    }
}

static try_state state_after_verdict(const candidate *c)
{
    static const try_state states[] = {
        [VERDICT_UNKNOWN] = TRY_REFUSED, [VERDICT_VERSION] = TRY_FAILED,  [VERDICT_SECRET] = TRY_FAILED,
        [VERDICT_LATER] = TRY_AGAIN,     [VERDICT_SHUNNED] = TRY_SHUNNED, [VERDICT_JUNK] = TRY_REFUSED,
    };
    return states[c->verdict];
}

static void converse(void *owner)
{
    candidate *c = owner;
    dial *d = c->dial;
    greeter *g = &c->greeter;
    int error = g->handshake.step ? greeter_hear(g, &c->verdict) : greeter_say(g, VERDICT_GO);
    if (error == EAGAIN)
        return;
    if (!error && c->verdict == VERDICT_GO && g->handshake.step == HANDSHAKE_CHALLENGED) {
        /* Only one address may get as far as a proof, or the peer would take two connections. */
        for (candidate *other = d->candidates; other < d->candidates + d->count; other++)
            if (other != c && other->state == TRY_RUNNING)
                stop(other, TRY_WAITING);
        timer_clear(&d->timer);
        error = greeter_say(g, VERDICT_GO);
    }
    if (!error && g->handshake.step == HANDSHAKE_CALLED && c->verdict == VERDICT_GO) {
        if (!is_local(c))
            socket_set_patience(g->fd, d->patience_ms);
        error = descriptor_watch(g->fd, EPOLLIN, converse, c) ? 0 : errno;
    }
    c->error = error;
    if (error || c->verdict != VERDICT_GO) {
        stop(c, error ? state_after_error(c) : state_after_verdict(c));
        advance(d);
    } else if (g->handshake.step == HANDSHAKE_DONE) {
        int fd = g->fd;
        descriptor_unwatch(fd);
        g->fd = -1;
        finish(d, DIAL_CONNECTED, fd);
    }
}

static int connect_to(candidate *c)
{
    const dial *d = c->dial;
    int fd = c->greeter.fd;
    if (!is_local(c) && d->patience_ms) {
        int64_t left_ms = d->patient ? d->patience_ms : (d->deadline_ns - clock_now_ns()) / MILLISECOND_NS;
        socket_set_patience(fd, left_ms < 500 ? 500 : (int)left_ms);
    }
    if (connect(fd, &c->address.any, address_bytes(&c->address)) != 0 && errno != EINPROGRESS)
        return errno;
    if (is_local(c) && !socket_peer_is_owner(fd, NULL))
        return ECONNREFUSED;
    return descriptor_watch(fd, EPOLLOUT, converse, c) ? 0 : errno;
}

static void launch(candidate *c)
{
    c->greeter = (greeter){.fd = socket_open(c->address.any.sa_family), .handshake = c->dial->opening};
    c->verdict = VERDICT_GO;
    c->state = TRY_RUNNING;
    c->error = c->greeter.fd < 0 ? errno : connect_to(c);
    if (c->error)
        stop(c, state_after_error(c));
}

static void give_up_on_the_silent(void *owner)
{
    dial *d = owner;
    bool running = false;
    for (candidate *c = d->candidates; c < d->candidates + d->count; c++) {
        if (c->state == TRY_RUNNING && !c->greeter.handshake.step)
            stop(c, TRY_SILENT);
        running |= c->state == TRY_RUNNING;
    }
    if (!running)
        end_round(d);
}

/* Starts the next address, or else waits for those that run, or else ends the round. */
static void advance(void *owner)
{
    dial *d = owner;
    bool running = false;
    bool answered = false;
    timer_clear(&d->timer);
    for (candidate *c = d->candidates; c < d->candidates + d->count; c++) {
        if (c->state == TRY_WAITING) {
            launch(c);
            if (c->state == TRY_RUNNING && !is_local(c))
                timer_set(&d->timer, clock_now_ns() + HEAD_START_NS, advance, d);
            if (c->state == TRY_RUNNING)
                return;
        }
        running |= c->state == TRY_RUNNING;
        answered |= c->state >= TRY_REFUSED;
        /* A peer that answers at its Unix door has no other answer to give. */
        if (is_local(c) && c->state >= TRY_REFUSED)
            break;
    }
    if (!running)
        end_round(d);
    else if (answered)
        timer_set(&d->timer, clock_now_ns() + DOUBT_NS, give_up_on_the_silent, d);
}

static void begin_round(void *owner)
{
    dial *d = owner;
    for (int i = 0; i < d->count; i++)
        d->candidates[i].state = TRY_WAITING;
    advance(d);
}

tutti_status dial_start(const dial_target *target, dial_done *done, void *owner, dial **out)
{
    address places[1 + ADDRESS_LIST_MOST] = {address_local(target->door)};
    int local_count = target->door != 0;
    int ip_count = 0;
    if (target->addresses.port)
        TRY(address_list_candidates(&target->addresses, target->settings, places + local_count, &ip_count));

    int count = local_count + ip_count;
    dial *d = calloc(1, sizeof *d + (size_t)count * sizeof(candidate));
    if (!d)
        return fail_memory();
    d->opening.intent = target->intent;
    memcpy(d->opening.key, target->key, KEY_BYTES);
    d->patient = target->patient;
    d->lacks_route = target->addresses.port && !ip_count;
    d->patience_ms = socket_patience_ms(target->settings);
    d->done = done;
    d->owner = owner;
    d->retry_ns = FIRST_RETRY_NS;
    d->count = count;
    for (int i = 0; i < count; i++)
        d->candidates[i] = (candidate){.dial = d, .address = places[i], .greeter.fd = -1};
    int64_t now_ns = clock_now_ns();
    d->deadline_ns = clock_after(now_ns, d->patience_ms ? d->patience_ms : TUTTI_FOREVER);
    timer_set(&d->timer, now_ns, begin_round, d);
    *out = d;
    return TUTTI_OK;
}
