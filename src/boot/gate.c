#include "boot/gate.h"

#include "boot/greeter.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

/* A true caller that is dropped, because it was slow or stopped, calls again. */
enum { MOST_STRANGERS = 64 };
#define STRANGER_CHANCE_NS (250 * MILLISECOND_NS)
#define STRANGER_LIFE_NS (5 * SECOND_NS)

typedef struct stranger {
    greeter greeter;
    int64_t since_ns;
    timer life;
    LIST_ENTRY(stranger) entry;
} stranger;

static PROCESS_STATE LIST_HEAD(, gate) gates;
static PROCESS_STATE LIST_HEAD(, stranger) strangers; /* the newest first */

void gate_open(gate *g)
{
    LIST_INSERT_HEAD(&gates, g, entry);
}

void gate_close(gate *g)
{
    if (g->key)
        LIST_REMOVE(g, entry);
    g->key = NULL;
}

gate *gate_find(uint64_t name, int to)
{
    gate *g;
    LIST_FOREACH (g, &gates, entry)
        if (g->name == name && g->to == to)
            break;
    return g;
}

static void drop(void *owner)
{
    stranger *s = owner;
    descriptor_close(s->greeter.fd);
    timer_clear(&s->life);
    LIST_REMOVE(s, entry);
    free(s);
}

static void hear_stranger(void *owner)
{
    stranger *s = owner;
    handshake *h = &s->greeter.handshake;
    verdict v = VERDICT_JUNK;
    if (greeter_hear(&s->greeter, &v) == EAGAIN)
        return;
    intent wish = h->intent;
    gate *g = gate_find(wish.name, wish.to);
    if (v == VERDICT_GO && !g)
        v = VERDICT_UNKNOWN;
    else if (v == VERDICT_GO && h->step == HANDSHAKE_CALLED)
        memcpy(h->key, g->key, sizeof h->key);
    else if (v == VERDICT_GO && sodium_memcmp(h->key, g->key, sizeof h->key) != 0)
        v = VERDICT_SECRET;
    else if (v == VERDICT_GO && g->judge)
        v = g->judge(g->owner, &wish);

    if (v == VERDICT_JUNK || greeter_say(&s->greeter, v) != 0 || v != VERDICT_GO) {
        drop(s);
    } else if (h->step == HANDSHAKE_DONE) {
        int fd = s->greeter.fd;
        descriptor_unwatch(fd);
        s->greeter.fd = -1;
        drop(s);
        g->enter(g->owner, &wish, fd);
    }
}

bool gates_make_room(void)
{
    int count = 0;
    stranger *oldest = NULL;
    stranger *s;
    LIST_FOREACH (s, &strangers, entry) {
        oldest = s;
        count++;
    }
    if (count < MOST_STRANGERS)
        return true;
    if (clock_now_ns() - oldest->since_ns < STRANGER_CHANCE_NS)
        return false;
    drop(oldest);
    return true;
}

bool gates_have_strangers(void)
{
    return !LIST_EMPTY(&strangers);
}

void gates_receive(int fd)
{
    stranger *s = calloc(1, sizeof *s);
    if (!s || !descriptor_watch(fd, EPOLLIN, hear_stranger, s)) {
        descriptor_close(fd);
        free(s);
        return;
    }
    s->greeter.fd = fd;
    s->since_ns = clock_now_ns();
    timer_set(&s->life, s->since_ns + STRANGER_LIFE_NS, drop, s);
    LIST_INSERT_HEAD(&strangers, s, entry);
}

void gates_starve(void)
{
    failure why = *failure_last();
    for (gate *g = LIST_FIRST(&gates), *next; g; g = next) {
        next = LIST_NEXT(g, entry);
        failure_raise(&why);
        if (g->starved)
            g->starved(g->owner);
    }
}
