/* A wire is a reliable stream of bytes to one peer. A carrier makes wires out of connected sockets.
 * The post calls all of this under its lock, and nothing here blocks. */
#pragma once

#include "boot/job.h"

#include <sys/types.h>
#include <sys/uio.h>

typedef struct wire wire;
typedef struct carrier carrier;

enum { WIRE_CLOSED = -1 };

typedef struct {
    /* These move up to the bytes asked for and return how many, 0 when none can move now, or WIRE_CLOSED.
     * They keep no pointer to the caller's memory. */
    ssize_t (*write)(wire *w, const struct iovec *parts, int part_count);
    ssize_t (*read)(wire *w, void *data, size_t bytes);
    /* Whether all that was written has left this host. */
    bool (*is_flushed)(wire *w);
    void (*close)(wire *w);
    /* Optional: a read in two steps, without the copy. Shows the next bytes in place and returns how many; then
     * passes over some of them. */
    size_t (*show)(wire *w, const void **data);
    void (*skip)(wire *w, size_t bytes);
} wire_kind;

struct wire {
    const wire_kind *kind;
};

typedef struct {
    const char *name;
    /* Takes over `fd`, also on failure. */
    tutti_status (*adopt)(carrier *c, int fd, wire **out);
    /* Runs before each pass over the wires. */
    void (*poll)(carrier *c);
    /* Has the bell ring once a wire can be read, or one that refused a write can be written. */
    void (*prepare_sleep)(carrier *c);
    /* After all its wires have been closed. */
    void (*destroy)(carrier *c);
} carrier_kind;

struct carrier {
    const carrier_kind *kind;
};

tutti_status tcp_create(job *j, bell *news, carrier **out);
tutti_status ucx_create(job *j, bell *news, carrier **out);
