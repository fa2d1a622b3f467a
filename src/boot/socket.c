#include "boot/socket.h"

#include "boot/service.h"

#include <netinet/tcp.h>
#include <unistd.h>

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof value);
}

int socket_open(int family)
{
    int fd = descriptor_keep(socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    /* Accepted sockets inherit these. */
    if (fd >= 0 && family != AF_UNIX) {
        set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
        set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    }
    if (fd >= 0 && family == AF_INET6)
        set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    return fd;
}

bool socket_peer_is_owner(int fd, int *pid)
{
    struct ucred peer;
    socklen_t bytes = sizeof peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &bytes) != 0)
        return false;
    if (pid)
        *pid = peer.pid;
    return peer.uid == geteuid();
}

int socket_patience_ms(const settings *s)
{
    return s->host_timeout_ms < 0 ? 0 : (int)size_clamp((size_t)s->host_timeout_ms / 5 * 2, 500, INT32_MAX);
}

void socket_set_patience(int fd, int patience_ms)
{
    enum { LONGEST_KEEPALIVE_S = 32767 };
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, (int)size_clamp((size_t)patience_ms / 3000, 1, LONGEST_KEEPALIVE_S));
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, (int)size_clamp((size_t)patience_ms / 12000, 1, LONGEST_KEEPALIVE_S));
    set_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, patience_ms);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, patience_ms > 0);
}

void socket_reset_on_close(int fd)
{
    struct linger none = {.l_onoff = 1};
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &none, sizeof none);
}
