/* Kinds of memory that the host cannot touch. A kind is one `device_driver`, and the floors above know nothing else of
 * it. Any thread may call anything here, whatever device is current on it, and finds that as it was. */
#pragma once

#include "base/failure.h"
#include "fold/batch.h"

typedef struct device_driver device_driver;
typedef struct device_event device_event;

/* One address space on one accelerator. It lives as long as the process. */
typedef struct {
    const device_driver *driver;
    char uuid[16]; /* of the accelerator; the same in every process */
    size_t bytes;  /* of its memory */
} device;

/* What is put in a queue runs in order, and later. */
typedef struct {
    device *device;
    void *stream; /* null for the device's default */
} queue;

/* What is known of the allocation that holds an address. */
typedef struct {
    device *device;  /* null for host memory */
    bool pinned;     /* host memory that devices can address */
    bool shareable;  /* other devices and processes can be let in; only then is the rest known */
    uint64_t serial; /* which no other allocation of the process ever has */
    uintptr_t start;
    size_t bytes;
} region;

/* Stands for an allocation or an event in another process. */
typedef struct {
    char bytes[64];
} device_handle;

struct device_driver {
    const char *name;
    tutti_status (*start)(void);
    bool (*is_running)(void); /* whether anybody has started it; does not */

    /* Memory. Allocating takes a null device for the thread's current one. */
    tutti_status (*inspect)(const void *address, region *out);
    tutti_status (*allocate)(device *d, size_t bytes, bool pinned, void **out);
    tutti_status (*release)(device *d, void *memory, bool pinned);

    /* A user's stream; or if that is a default one, `home`'s, which is null for the thread's current device.
     * Refuses a stream that would not run what it is given. */
    tutti_status (*find_queue)(device *home, void *stream, queue *out);
    tutti_status (*create_queue)(device *d, queue *out);
    void (*destroy_queue)(queue q);
    tutti_status (*drain)(queue q);

    /* Work. `kernel` is a kernel_id, and needs load_kernel() first. */
    tutti_status (*copy)(queue q, const void *src, size_t bytes, void *dst);
    tutti_status (*load_kernel)(device *d, int kernel);
    tutti_status (*fold)(queue q, int kernel, const batch *work, unsigned strand_count, unsigned block_count);

    /* Order. Awaiting and polling concern what was last recorded. An event has a `handle` if one is asked for. */
    tutti_status (*create_event)(device *d, device_handle *handle, device_event **out);
    void (*destroy_event)(device *d, device_event *event);
    tutti_status (*record)(queue q, device_event *event);
    tutti_status (*await)(queue q, device_event *event);
    tutti_status (*poll)(device *d, device_event *event); /* TUTTI_PENDING until then */

    /* Sharing. Exporting narrows `r` to what the handle covers. Closing waits for the device's folds. */
    tutti_status (*reach)(device *d, device *owner);
    tutti_status (*export_memory)(const void *address, region *r, device_handle *out);
    tutti_status (*open_memory)(device *d, const device_handle *handle, uintptr_t *start);
    void (*close_memory)(device *d, uintptr_t start);
    tutti_status (*open_event)(device *d, const device_handle *handle, device_event **out);
};

extern const device_driver cuda_driver;

/* ---- Finding out where buffers are ---- */

typedef struct {
    const void *start;
    size_t bytes;
} extent;

/* A call's two buffers, and the queue that orders it. That has no device if it is a plain host call. */
typedef struct {
    queue queue;
    region src;
    region dst;
} site;

/* Starts the driver of a kind that names one. */
tutti_status device_start(tutti_memory kind);

/* Whether memory of this kind could be a device's just now. */
bool device_is_possible(tutti_memory kind);

/* The kind that holds `address`, and more about it. */
tutti_status device_inspect(const void *address, tutti_memory *kind, region *out);

/* Refuses buffers that are not of their kind, or that run past their allocation. */
tutti_status device_locate(tutti_memory kind, void *stream, extent src, extent dst, site *out);

/* The first kind that has a device, for TUTTI_MEMORY_DETECT; else the host. */
tutti_memory device_best_kind(void);
tutti_status device_allocate(tutti_memory kind, size_t bytes, void **out);

static inline const device_driver *driver_of(queue q)
{
    return q.device->driver;
}
