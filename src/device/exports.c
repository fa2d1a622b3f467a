#include "device/exports.h"

#include <pthread.h>
#include <string.h>

enum {
    MOST_EXPORTS = 256,
    DEVICE_SHARES = 4, /* together they take one such share of a device at most, */
    ALWAYS_KEPT = 2,   /* unless they are just the buffers of one call */
};

typedef struct {
    region region;
    device_handle handle;
} export;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static export exports[MOST_EXPORTS]; /* the latest used last */
static size_t export_count;
static withdrawals withdrawn;

static export take(size_t index)
{
    export taken = exports[index];
    memmove(&exports[index], &exports[index + 1], (--export_count - index) * sizeof(export));
    return taken;
}

static void withdraw(size_t index)
{
    withdrawn.serials[withdrawn.count++ % WITHDRAWALS_TOLD] = take(index).region.serial;
}

static void withdraw_if_freed(size_t index)
{
    const region *then = &exports[index].region;
    region now;
    if (then->device->driver->inspect((const void *)then->start, &now) != TUTTI_OK || now.serial != then->serial)
        withdraw(index);
}

static void make_room_for(const region *r)
{
    for (size_t index = export_count; index--;)
        withdraw_if_freed(index);
    size_t bytes = r->bytes;
    for (size_t index = export_count, kept = 1; index--; kept++) {
        const region *older = &exports[index].region;
        bytes += older->device == r->device ? older->bytes : 0;
        if (kept >= MOST_EXPORTS || (kept >= ALWAYS_KEPT && bytes > r->device->bytes / DEVICE_SHARES))
            withdraw(index);
    }
}

/* Mapping takes far longer than looking at all the others. A known allocation pays for one look, at each in turn. */
static tutti_status find(const void *address, const region *r, export *out)
{
    static size_t turn;
    for (size_t index = export_count; index--;)
        if (exports[index].region.serial == r->serial) {
            *out = take(index);
            if (export_count)
                withdraw_if_freed(turn++ % export_count);
            return TUTTI_OK;
        }
    out->region = *r;
    TRY(r->device->driver->export_memory(address, &out->region, &out->handle));
    make_room_for(&out->region);
    return TUTTI_OK;
}

tutti_status exports_offer(const void *address, region *r, device_handle *handle, withdrawals *so_far)
{
    export found;
    pthread_mutex_lock(&lock);
    tutti_status status = find(address, r, &found);
    if (status == TUTTI_OK) {
        exports[export_count++] = found;
        *r = found.region;
        *handle = found.handle;
        *so_far = withdrawn;
    }
    pthread_mutex_unlock(&lock);
    return status;
}

bool withdrawals_include(const withdrawals *w, uint64_t first, uint64_t serial)
{
    for (uint64_t number = first; number < w->count; number++)
        if (w->count - number > WITHDRAWALS_TOLD || w->serials[number % WITHDRAWALS_TOLD] == serial)
            return true;
    return false;
}
