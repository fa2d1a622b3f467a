/* A handshake on a socket. It reads no byte past the last greeting, so the socket can be handed on. */
#pragma once

#include "boot/handshake.h"

#include <errno.h>
#include <sys/socket.h>

typedef struct {
    int fd;
    handshake handshake;
    greeting heard;
    size_t heard_bytes;
} greeter;

/* These return 0, or an errno value: EAGAIN to be called again, and ECONNRESET when the peer has closed. */

static inline int greeter_say(greeter *g, verdict v)
{
    handshake next = g->handshake;
    greeting said = handshake_say(&next, v);
    ssize_t bytes = send(g->fd, &said, sizeof said, MSG_NOSIGNAL);
    if (bytes != sizeof said)
        return bytes < 0 ? errno : ECONNRESET;
    g->handshake = next;
    return 0;
}

static inline int greeter_hear(greeter *g, verdict *v)
{
    ssize_t bytes = recv(g->fd, (char *)&g->heard + g->heard_bytes, sizeof g->heard - g->heard_bytes, 0);
    if (bytes <= 0)
        return bytes < 0 ? errno : ECONNRESET;
    g->heard_bytes = (g->heard_bytes + (size_t)bytes) % sizeof g->heard;
    if (g->heard_bytes)
        return EAGAIN;
    *v = handshake_hear(&g->handshake, &g->heard);
    return 0;
}
