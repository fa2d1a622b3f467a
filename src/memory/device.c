#include "memory/device.h"

static const device_driver *const drivers[TUTTI_MEMORY_DETECT] = {[TUTTI_MEMORY_CUDA] = &cuda_driver};

static bool is_declared(tutti_memory kind)
{
    return kind != TUTTI_MEMORY_DETECT && drivers[kind];
}

tutti_status device_start(tutti_memory kind)
{
    return is_declared(kind) ? drivers[kind]->start() : TUTTI_OK;
}

bool device_is_possible(tutti_memory kind)
{
    for (size_t k = 0; kind == TUTTI_MEMORY_DETECT && k < COUNT_OF(drivers); k++)
        if (drivers[k] && drivers[k]->is_running())
            return true;
    return is_declared(kind);
}

/* Pinned memory counts as its driver's here. */
static tutti_status find_owner(const void *address, tutti_memory *owner, region *out)
{
    *out = (region){0};
    for (*owner = 0; *owner < COUNT_OF(drivers); ++*owner) {
        if (drivers[*owner] && drivers[*owner]->is_running())
            TRY(drivers[*owner]->inspect(address, out));
        if (out->device || out->pinned)
            return TUTTI_OK;
    }
    *owner = TUTTI_MEMORY_HOST;
    return TUTTI_OK;
}

tutti_status device_inspect(const void *address, tutti_memory *kind, region *out)
{
    tutti_status status = find_owner(address, kind, out);
    if (!out->device)
        *kind = TUTTI_MEMORY_HOST;
    return status;
}

/* Sets `driver` if the buffer needs a queue. */
static tutti_status locate(tutti_memory kind, const void *stream, extent buffer, const char *name, region *out,
                           const device_driver **driver)
{
    tutti_memory owner;
    if (!buffer.bytes)
        return TUTTI_OK;
    TRY(find_owner(buffer.start, &owner, out));
    if (is_declared(kind) && owner != kind)
        return fail(TUTTI_INVALID_ARGUMENT, "`%s` was declared as %s memory, but is ordinary host memory", name,
                    drivers[kind]->name);
    size_t room = out->start + out->bytes - (uintptr_t)buffer.start;
    if (out->shareable && buffer.bytes > room)
        return fail(TUTTI_INVALID_ARGUMENT, "`%s` takes %zu bytes, but its allocation ends after %zu", name,
                    buffer.bytes, room);
    if (out->device || stream || is_declared(kind))
        *driver = drivers[owner] ? drivers[owner] : *driver;
    return TUTTI_OK;
}

tutti_status device_locate(tutti_memory kind, void *stream, extent src, extent dst, site *out)
{
    *out = (site){0};
    if (!device_is_possible(kind))
        return TUTTI_OK;
    const device_driver *driver = NULL;
    TRY(locate(kind, stream, src, "src", &out->src, &driver));
    TRY(locate(kind, stream, dst, "dst", &out->dst, &driver));
    device *home = out->dst.device ? out->dst.device : out->src.device;
    return driver ? driver->find_queue(home, stream, &out->queue) : TUTTI_OK;
}

tutti_memory device_best_kind(void)
{
    for (tutti_memory kind = 0; kind < COUNT_OF(drivers); kind++)
        if (drivers[kind] && drivers[kind]->start() == TUTTI_OK)
            return kind;
    return TUTTI_MEMORY_HOST;
}

tutti_status device_allocate(tutti_memory kind, size_t bytes, void **out)
{
    return drivers[kind]->allocate(NULL, bytes, false, out);
}
