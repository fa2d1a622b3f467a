#include "device/ticket.h"

#include <pthread.h>
#include <sodium.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/queue.h>

struct view {
    ticket ticket;
    device *device;
    device_event *event; /* or else it is memory, which begins at `start` */
    uintptr_t start;
    uint64_t outlived; /* how many of its owner's withdrawals are known not to concern it */
    int holders;
    TAILQ_ENTRY(view) link;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, view) views = TAILQ_HEAD_INITIALIZER(views); /* the latest used first */
static uint64_t this_process;

static void name_process(void)
{
    randombytes_buf(&this_process, sizeof this_process);
}

/* Process ids repeat between containers. */
static uint64_t process_name(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, name_process);
    return this_process;
}

/* ---- The list, under the lock ---- */

static view *hold(view *v)
{
    v->holders++;
    TAILQ_INSERT_HEAD(&views, v, link);
    return v;
}

/* Any device can await an event, but only the one that mapped some memory can use it. */
static view *hold_known(const device *d, const ticket *t, bool is_event)
{
    for (view *v = TAILQ_FIRST(&views); v; v = TAILQ_NEXT(v, link))
        if (v->ticket.process == t->process && v->ticket.region.serial == t->region.serial &&
            (is_event ? v->event != NULL : !v->event && v->device == d)) {
            TAILQ_REMOVE(&views, v, link);
            return hold(v);
        }
    return NULL;
}

static void close_view(view *v)
{
    TAILQ_REMOVE(&views, v, link);
    if (v->event)
        v->device->driver->destroy_event(v->device, v->event);
    else
        v->device->driver->close_memory(v->device, v->start);
    free(v);
}

/* Closes the idle mappings of `process` that it has withdrawn, or with null all of them. */
static void unmap(uint64_t process, const withdrawals *w)
{
    for (view *v = TAILQ_FIRST(&views), *next; v; v = next) {
        next = TAILQ_NEXT(v, link);
        if (v->holders || v->ticket.process != process)
            continue;
        if (!w || withdrawals_include(w, v->outlived, v->ticket.region.serial))
            close_view(v);
        else if (v->outlived < w->count)
            v->outlived = w->count;
    }
}

static bool holds_event_of(uint64_t process)
{
    const view *v = TAILQ_FIRST(&views);
    while (v && !(v->event && v->ticket.process == process))
        v = TAILQ_NEXT(v, link);
    return v;
}

/* Small allocations share pages, so the driver may refuse one for a neighbour that has only just been freed. */
static tutti_status map(view *v)
{
    const ticket *t = &v->ticket;
    if (v->device->driver->open_memory(v->device, &t->handle, &v->start) == TUTTI_OK)
        return TUTTI_OK;
    unmap(t->process, NULL);
    return v->device->driver->open_memory(v->device, &t->handle, &v->start);
}

static tutti_status hold_new(device *d, const ticket *t, bool is_event, view **held)
{
    if (t->process == process_name())
        return fail(TUTTI_ABORTED, "its owner has left the call");
    if (!t->exported)
        return fail(TUTTI_UNSUPPORTED, "it cannot be exported to another process");
    view *v = malloc(sizeof *v);
    if (!v)
        return fail_memory();
    *v = (view){.ticket = *t, .device = d, .outlived = t->withdrawn.count};
    tutti_status status = is_event ? d->driver->open_event(d, &t->handle, &v->event) : map(v);
    if (status == TUTTI_OK)
        *held = hold(v);
    else
        free(v);
    return status;
}

/* ---- Tickets ---- */

static tutti_status open_view(device *d, const ticket *t, bool is_event, view **held)
{
    pthread_mutex_lock(&lock);
    if (!is_event && t->exported)
        unmap(t->process, &t->withdrawn);
    *held = hold_known(d, t, is_event);
    tutti_status status = *held ? TUTTI_OK : hold_new(d, t, is_event, held);
    pthread_mutex_unlock(&lock);
    return status;
}

void ticket_for_memory(const void *address, const region *r, bool exported, ticket *out)
{
    out->process = process_name();
    out->region = *r;
    out->exported =
        exported && r->shareable && exports_offer(address, &out->region, &out->handle, &out->withdrawn) == TUTTI_OK;
}

tutti_status ticket_for_new_event(device *d, bool exported, ticket *out, view **held)
{
    static _Atomic uint64_t serial;
    view *v = malloc(sizeof *v);
    if (!v)
        return fail_memory();
    *v =
        (view){.ticket = {.process = process_name(), .region = {.device = d, .serial = ++serial}, .exported = exported},
               .device = d};
    tutti_status status = d->driver->create_event(d, exported ? &v->ticket.handle : NULL, &v->event);
    if (status != TUTTI_OK) {
        free(v);
        return status;
    }
    *out = v->ticket;
    pthread_mutex_lock(&lock);
    *held = hold(v);
    pthread_mutex_unlock(&lock);
    return TUTTI_OK;
}

tutti_status ticket_open_memory(device *d, const ticket *t, uintptr_t *address, view **held)
{
    if (t->process != process_name()) {
        TRY(open_view(d, t, false, held));
        *address += (*held)->start - t->region.start;
        return TUTTI_OK;
    }
    if (t->region.device == d)
        return TUTTI_OK;
    if (!t->region.shareable)
        return fail(TUTTI_UNSUPPORTED, "it cannot be opened to another device");
    return d->driver->reach(d, t->region.device);
}

tutti_status ticket_open_event(device *d, const ticket *t, view **held)
{
    if (*held && (*held)->ticket.process == t->process && (*held)->ticket.region.serial == t->region.serial)
        return TUTTI_OK;
    view_release(held);
    return open_view(d, t, true, held);
}

/* ---- Views ---- */

device_event *view_event(const view *v)
{
    return v->event;
}

void view_release(view **held)
{
    view *v = *held;
    if (!v)
        return;
    *held = NULL;
    pthread_mutex_lock(&lock);
    if (--v->holders == 0 && v->event) {
        uint64_t process = v->ticket.process;
        close_view(v);
        if (!holds_event_of(process))
            unmap(process, NULL);
    }
    pthread_mutex_unlock(&lock);
}
