#include "device/mirror.h"

#include <pthread.h>
#include <stdlib.h>

#define LEAST_BYTES (16 * KIB)

enum { MARK_SIDE = MIRROR_MARKS, MARK_RETURNED, MARK_COUNT };

struct mirror {
    device *device;
    void *memory;
    size_t bytes; /* a power of two */
    queue side;   /* it and the events are made when first needed */
    bool uses_side;
    device_event *marks[MARK_COUNT];
    mirror *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static mirror *returned;

char *mirror_memory(const mirror *m)
{
    return m->memory;
}

tutti_status mirror_mark(mirror *m, queue q, size_t mark)
{
    if (!m->marks[mark])
        TRY(driver_of(q)->create_event(m->device, NULL, &m->marks[mark]));
    return driver_of(q)->record(q, m->marks[mark]);
}

tutti_status mirror_poll(mirror *m, size_t mark)
{
    return m->device->driver->poll(m->device, m->marks[mark]);
}

tutti_status mirror_side_queue(mirror *m, queue *out)
{
    if (!m->side.device)
        TRY(m->device->driver->create_queue(m->device, &m->side));
    m->uses_side = true;
    *out = m->side;
    return TUTTI_OK;
}

static void destroy(mirror *m)
{
    const device_driver *driver = m->device->driver;
    for (size_t mark = 0; mark < MARK_COUNT; mark++)
        if (m->marks[mark])
            driver->destroy_event(m->device, m->marks[mark]);
    if (m->side.device)
        driver->destroy_queue(m->side);
    if (m->memory)
        driver->release(m->device, m->memory, true);
    free(m);
}

/* A null device takes any. */
static mirror *reuse(const device *d, size_t bytes)
{
    pthread_mutex_lock(&lock);
    mirror **link = &returned;
    while (*link &&
           ((d && ((*link)->device != d || (*link)->bytes != bytes)) || mirror_poll(*link, MARK_RETURNED) != TUTTI_OK))
        link = &(*link)->next;
    mirror *found = *link;
    if (found)
        *link = found->next;
    pthread_mutex_unlock(&lock);
    return found;
}

void mirror_trim(void)
{
    for (mirror *m; (m = reuse(NULL, 0));)
        destroy(m);
}

static tutti_status equip(mirror *m)
{
    const device_driver *driver = m->device->driver;
    TRY(driver->create_event(m->device, NULL, &m->marks[MARK_RETURNED]));
    if (driver->allocate(m->device, m->bytes, true, &m->memory) == TUTTI_OK)
        return TUTTI_OK;
    mirror_trim();
    m->memory = NULL;
    if (driver->allocate(m->device, m->bytes, true, &m->memory) == TUTTI_OK)
        return TUTTI_OK;
    m->memory = NULL;
    return failure_prefix("cannot pin %zu bytes of host memory", m->bytes);
}

tutti_status mirror_take(device *d, size_t bytes, mirror **out)
{
    bytes = (size_t)2 << (63 - __builtin_clzl(size_max(bytes, LEAST_BYTES) - 1));
    if ((*out = reuse(d, bytes)))
        return TUTTI_OK;
    mirror *m = calloc(1, sizeof *m);
    if (!m)
        return fail_memory();
    m->device = d;
    m->bytes = bytes;
    tutti_status status = equip(m);
    if (status == TUTTI_OK)
        *out = m;
    else
        destroy(m);
    return status;
}

static tutti_status seal(mirror *m, queue q)
{
    if (m->uses_side) {
        TRY(mirror_mark(m, m->side, MARK_SIDE));
        TRY(driver_of(q)->await(q, m->marks[MARK_SIDE]));
    }
    return mirror_mark(m, q, MARK_RETURNED);
}

tutti_status mirror_return(mirror *m, queue q)
{
    tutti_status status = seal(m, q);
    if (status != TUTTI_OK) {
        /* Nothing else says when its copies end. */
        failure cause = *failure_last();
        driver_of(q)->drain(q);
        if (m->uses_side)
            driver_of(q)->drain(m->side);
        failure_raise(&cause);
    }
    m->uses_side = false;
    pthread_mutex_lock(&lock);
    m->next = returned;
    returned = m;
    pthread_mutex_unlock(&lock);
    return status;
}
