/* Wires over TCP, polled by whichever thread waits. A small message is one write and one read. */
#include "net/wire.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

/* Up to this many sockets, trying each costs less than first asking which are ready. */
enum { TRIED_WIRES = 2 };

/* A message of up to 16 KiB comes with its head in one read. */
#define BUFFER_BYTES (17 * KIB)

typedef struct {
    carrier base;
    job *job;
    bell *news;
    int epoll_fd;
    int wire_count;
    uint64_t pass;
} tcp;

typedef struct {
    wire base;
    tcp *tcp;
    int fd;
    bool ready;          /* epoll says that it has something to read */
    bool full;           /* epoll watches it for room as well */
    uint64_t empty_pass; /* the last pass that emptied the socket */
    size_t start;        /* what was read ahead */
    size_t end;
    char buffer[BUFFER_BYTES];
} tcp_wire;

static int watch(tcp_wire *w, int operation)
{
    struct epoll_event event = {.events = EPOLLIN | (w->full ? EPOLLOUT : 0), .data.ptr = w};
    return epoll_ctl(w->tcp->epoll_fd, operation, w->fd, &event);
}

/* Joining a few bytes here costs less than having the kernel gather them. */
static ssize_t transmit(int fd, const struct iovec *parts, int part_count)
{
    char joined[2 * KIB];
    size_t bytes = 0;
    for (int i = 0; i < part_count; bytes += parts[i++].iov_len) {
        if (parts[i].iov_len > sizeof joined - bytes)
            return sendmsg(fd, &(struct msghdr){.msg_iov = (struct iovec *)parts, .msg_iovlen = (size_t)part_count},
                           MSG_NOSIGNAL | MSG_DONTWAIT);
        memcpy(joined + bytes, parts[i].iov_base, parts[i].iov_len);
    }
    return send(fd, joined, bytes, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static ssize_t tcp_write(wire *base, const struct iovec *parts, int part_count)
{
    tcp_wire *w = (tcp_wire *)base;
    ssize_t written = transmit(w->fd, parts, part_count);
    bool full = written < 0 && errno == EAGAIN;
    if (written < 0)
        written = full ? 0 : WIRE_CLOSED;
    if (full != w->full) {
        w->full = full;
        watch(w, EPOLL_CTL_MOD);
    }
    return written;
}

/* Reads into `data`, and what follows into the buffer. */
static ssize_t receive(tcp_wire *w, void *data, size_t bytes)
{
    if (w->empty_pass == w->tcp->pass || (w->tcp->wire_count > TRIED_WIRES && !w->ready))
        return 0;
    struct iovec parts[] = {{data, bytes}, {w->buffer, sizeof w->buffer}};
    ssize_t got = bytes ? recvmsg(w->fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_DONTWAIT)
                        : recv(w->fd, w->buffer, sizeof w->buffer, MSG_DONTWAIT);
    if (got == 0 || (got < 0 && errno != EAGAIN))
        return WIRE_CLOSED;
    size_t total = got > 0 ? (size_t)got : 0;
    if (total < bytes + sizeof w->buffer) {
        w->ready = false;
        w->empty_pass = w->tcp->pass;
    }
    w->start = 0;
    w->end = total - size_min(total, bytes);
    return (ssize_t)size_min(total, bytes);
}

static ssize_t tcp_read(wire *base, void *data, size_t bytes)
{
    tcp_wire *w = (tcp_wire *)base;
    if (w->start == w->end) {
        ssize_t got = receive(w, data, bytes > LINE_BYTES ? bytes : 0);
        if (got)
            return got;
    }
    bytes = size_min(bytes, w->end - w->start);
    memcpy(data, w->buffer + w->start, bytes);
    w->start += bytes;
    return (ssize_t)bytes;
}

/* Closing a socket with unread input resets it, and drops what it has not sent yet. */
static bool tcp_is_flushed(wire *base)
{
    int fd = ((tcp_wire *)base)->fd;
    int unsent = 0;
    /* The peer may be waiting here too, for an acknowledgement that is being held back. */
    setsockopt(fd, IPPROTO_TCP, TCP_QUICKACK, &(int){1}, sizeof(int));
    ioctl(fd, SIOCOUTQ, &unsent);
    return unsent == 0;
}

static void tcp_close(wire *base)
{
    tcp_wire *w = (tcp_wire *)base;
    watch(w, EPOLL_CTL_DEL);
    job_descriptor_close(w->fd);
    w->tcp->wire_count--;
    free(w);
}

static tutti_status tcp_adopt(carrier *base, int fd, wire **out)
{
    static const wire_kind kind = {
        .write = tcp_write, .read = tcp_read, .is_flushed = tcp_is_flushed, .close = tcp_close};
    tcp_wire *w = calloc(1, sizeof *w);
    if (!w) {
        job_descriptor_close(fd);
        return fail_memory();
    }
    w->base.kind = &kind;
    w->tcp = (tcp *)base;
    w->fd = fd;
    w->tcp->wire_count++;
    if (watch(w, EPOLL_CTL_ADD) != 0) {
        tutti_status status = fail_errno("cannot watch a connection");
        tcp_close(&w->base);
        return status;
    }
    *out = &w->base;
    return TUTTI_OK;
}

static void tcp_poll(carrier *base)
{
    tcp *t = (tcp *)base;
    t->pass++;
    if (t->wire_count <= TRIED_WIRES)
        return;
    struct epoll_event events[64];
    int count = epoll_wait(t->epoll_fd, events, COUNT_OF(events), 0);
    for (int i = 0; i < count; i++)
        if (events[i].events & ~(uint32_t)EPOLLOUT)
            ((tcp_wire *)events[i].data.ptr)->ready = true;
}

static void tcp_prepare_sleep(carrier *base)
{
    tcp *t = (tcp *)base;
    /* If this fails, the sleep merely lasts until its bound. */
    job_watch(t->job, t->epoll_fd, t->news);
}

static void tcp_destroy(carrier *base)
{
    tcp *t = (tcp *)base;
    job_unwatch(t->job, t->epoll_fd);
    job_descriptor_close(t->epoll_fd);
    free(t);
}

tutti_status tcp_create(job *j, bell *news, carrier **out)
{
    static const carrier_kind kind = {"tcp", tcp_adopt, tcp_poll, tcp_prepare_sleep, tcp_destroy};
    tcp *t = malloc(sizeof *t);
    if (!t)
        return fail_memory();
    *t = (tcp){.base.kind = &kind, .job = j, .news = news, .epoll_fd = epoll_create1(EPOLL_CLOEXEC)};
    tutti_status status = t->epoll_fd < 0 ? fail_errno("cannot watch connections") : job_descriptor_keep(t->epoll_fd);
    if (status == TUTTI_OK)
        *out = &t->base;
    else
        free(t);
    return status;
}
