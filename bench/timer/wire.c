/* The floor between two hosts: the least bytes that a collective must move each way, over one polled TCP connection
 * between the hosts' first ranks. Nothing is folded or handed on. A broadcast is a plain TCP stream. */
#include "contender.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

const bool contender_computes = false;
static world here;
static size_t near_ranks;
static int link_fd = -1;

/* Host 0 listens on $WIRE_ADDRESS, and leaves its port in the shared memory. */
static int connect_hosts(int host)
{
    atomic_int *port = (atomic_int *)here.shared;
    struct sockaddr_in address = {.sin_family = AF_INET};
    socklen_t length = sizeof address;
    const char *text = getenv("WIRE_ADDRESS");
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    require(fd >= 0 && text && inet_pton(AF_INET, text, &address.sin_addr) == 1, "no socket for WIRE_ADDRESS");
    if (host != 0) {
        while (!(address.sin_port = (in_port_t)atomic_load(port)))
            usleep(1000);
        require(connect(fd, (struct sockaddr *)&address, length) == 0, "cannot connect");
        return fd;
    }
    require(bind(fd, (struct sockaddr *)&address, length) == 0 && listen(fd, 1) == 0 &&
                getsockname(fd, (struct sockaddr *)&address, &length) == 0,
            "cannot listen");
    atomic_store(port, address.sin_port);
    int accepted = accept(fd, NULL, NULL);
    close(fd);
    return accepted;
}

void contender_open(const world *w)
{
    here = *w;
    bool first = true;
    for (int rank = 0; rank < w->size; rank++)
        if (w->hosts[rank] == w->hosts[w->rank]) {
            near_ranks++;
            first = first && rank >= w->rank;
        }
    if (first) {
        link_fd = connect_hosts(w->hosts[w->rank]);
        require(setsockopt(link_fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0, "no connection");
    }
}

static size_t moved(ssize_t result)
{
    require(result > 0 || (result < 0 && errno == EAGAIN), "the connection broke");
    return result > 0 ? (size_t)result : 0;
}

/* The buffers hold `src_bytes` and `dst_bytes`, and serve again from their start when more than that crosses. */
static void swap(const call *c, size_t out_bytes, size_t src_bytes, size_t in_bytes, size_t dst_bytes)
{
    const char *src = c->kind == BROADCAST ? c->dst : c->src;
    size_t sent = 0;
    size_t received = 0;
    while (sent < out_bytes || received < in_bytes) {
        size_t before = sent + received;
        if (sent < out_bytes) {
            size_t at = sent % src_bytes;
            size_t left = out_bytes - sent;
            sent += moved(send(link_fd, src + at, left < src_bytes - at ? left : src_bytes - at, MSG_DONTWAIT));
        }
        if (received < in_bytes) {
            size_t at = received % dst_bytes;
            size_t left = in_bytes - received;
            received +=
                moved(recv(link_fd, (char *)c->dst + at, left < dst_bytes - at ? left : dst_bytes - at, MSG_DONTWAIT));
        }
        if (sent + received == before)
            relax(&here);
    }
}

void contender_call(const call *c)
{
    if (link_fd < 0)
        return;
    size_t block = c->kind == BARRIER ? 1 : c->count * sizeof(float);
    size_t near = near_ranks * block;
    size_t all = (size_t)here.size * block;
    size_t far = all - near;
    if (c->kind == REDUCE_SCATTER)
        swap(c, far, all, near, near);
    else if (c->kind == ALLGATHER)
        swap(c, near, near, far, all);
    else if (c->kind == ALLTOALL)
        swap(c, near_ranks * far, all, near_ranks * far, all);
    else if (c->kind != BROADCAST)
        swap(c, block, block, block, block);
    else if (here.hosts[c->root] == here.hosts[here.rank])
        swap(c, block, block, 0, block);
    else
        swap(c, 0, block, block, block);
}

void contender_progress(void)
{
}

void contender_close(void)
{
}
