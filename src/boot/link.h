/* Frames over a connection that has passed the handshake. Sending never blocks and never calls back. */
#pragma once

#include "boot/service.h"

#include <string.h>

typedef struct boot_link boot_link;

/* On the wire, before each body. */
typedef struct {
    uint32_t kind;
    uint32_t bytes;
} frame_header;

typedef struct {
    uint32_t kind;
    uint32_t bytes;
    const void *data; /* not aligned, and valid during the callback */
} frame;

typedef struct {
    size_t most_frame_bytes;
    void (*frame)(void *owner, const frame *f);
    /* After the last frame. `error` is an errno value, or 0 if the peer closed. The owner still has to end the link. */
    void (*closed)(void *owner, int error);
} link_events;

/* Bytes that grow at the back and are used up from the front. Starts out as zeros. */
typedef struct {
    char *data;
    size_t start;
    size_t end;
    size_t capacity;
} byte_queue;

/* Appends a frame whose body is `head` and then `tail`. Returns false when there is no memory. */
bool frame_append(byte_queue *q, uint32_t kind, const void *head, size_t head_bytes, const void *tail,
                  size_t tail_bytes);

/* Copies the body's first `bytes`, or returns false if it is shorter. */
static inline bool frame_read(const frame *f, void *out, size_t bytes)
{
    if (f->bytes >= bytes)
        memcpy(out, f->data, bytes);
    return f->bytes >= bytes;
}

void byte_queue_free(byte_queue *q);

/* Takes over `fd`, also on failure. See socket_set_patience() for `patience_ms`. */
tutti_status link_create(int fd, int patience_ms, const link_events *events, void *owner, boot_link **out);
void link_send(boot_link *l, uint32_t kind, const void *data, size_t bytes);

/* Sends frames that were appended to `q`, which stays as it is. */
void link_send_queue(boot_link *l, const byte_queue *q);

/* Both end the link, accept null, and may be called from its events. The first lets what was sent arrive, if that
 * takes no more than a few seconds; the second resets the connection. */
void link_finish(boot_link *l);
void link_abort(boot_link *l);

/* Whether all finished links have closed. The service is notified when they have. */
bool links_are_settled(void);
