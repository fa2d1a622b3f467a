/* The floor between two hosts: what no algorithm can avoid, and nothing else. The least bytes cross over polled TCP
 * connections, one for each pair of ranks; each rank reads the rest of its input and writes the rest of its output.
 * Nothing is folded, and nothing passes between the ranks of a host. A broadcast is a plain TCP stream. */
#include "contender.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#ifdef __AVX__
#include <immintrin.h>
#endif

/* A piece fills three of the kernel's largest packets. A rank sends only so far ahead of what it has received, which
 * keeps the kernel's copies in the caches. */
enum { PIECE_BYTES = 3 * 63 * 1024, LEAD_BYTES = 3 * PIECE_BYTES };

enum { LINE_BYTES = 64, SMALL_BYTES = 16 * 1024, STREAMED_BYTES = 1024 * 1024 };

/* One rank's work. */
typedef struct {
    size_t out_bytes, in_bytes;  /* over its connection */
    size_t src_bytes, dst_bytes; /* its buffers, which serve again from their start when more than that crosses */
} work;

const bool contender_computes = false;
static world here;
static size_t near_ranks;
static size_t pairs;
static size_t seat; /* among the ranks of its host */
static int link_fd = -1;

/* A rank of host 0 listens on $WIRE_ADDRESS, and leaves its port in the shared memory. */
static int connect_hosts(int host)
{
    atomic_int *port = (atomic_int *)here.shared + seat;
    struct sockaddr_in address = {.sin_family = AF_INET};
    socklen_t length = sizeof address;
    const char *text = getenv("WIRE_ADDRESS");
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    require(fd >= 0 && text && inet_pton(AF_INET, text, &address.sin_addr) == 1, "no socket for WIRE_ADDRESS");
    require(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0, "cannot set the socket's options");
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
    require(accepted >= 0, "no connection");
    close(fd);
    return accepted;
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

void contender_open(const world *w)
{
    here = *w;
    for (int rank = 0; rank < w->size; rank++)
        if (w->hosts[rank] == w->hosts[w->rank]) {
            near_ranks++;
            seat += rank < w->rank;
        }
    pairs = least(near_ranks, (size_t)w->size - near_ranks);
    if (seat < pairs)
        link_fd = connect_hosts(w->hosts[w->rank]);
}

/* This rank's part of the bytes that cross in one direction. A few go fastest over one connection. */
static size_t share(size_t bytes)
{
    size_t ways = bytes <= SMALL_BYTES ? 1 : pairs;
    return seat < ways ? (bytes + seat) / ways : 0;
}

static work work_of(const call *c)
{
    size_t block = c->kind == BARRIER ? 1 : c->count * sizeof(float);
    size_t near = near_ranks * block;
    size_t all = (size_t)here.size * block;
    size_t far = all - near;
    if (c->kind == REDUCE_SCATTER)
        return (work){share(far), share(near), all, block};
    if (c->kind == ALLGATHER)
        return (work){share(near), share(far), block, all};
    if (c->kind == ALLTOALL)
        return (work){share(near_ranks * far), share(near_ranks * far), all, all};
    if (c->kind != BROADCAST)
        return (work){share(block), share(block), block, block};
    size_t stream = seat == 0 ? block : 0;
    return here.hosts[c->root] == here.hosts[here.rank] ? (work){stream, 0, stream, 0} : (work){0, stream, 0, stream};
}

static size_t moved(ssize_t result)
{
    require(result > 0 || (result < 0 && errno == EAGAIN), "the connection broke");
    return result > 0 ? (size_t)result : 0;
}

static size_t bytes_to_line(const void *at)
{
    return -(size_t)at % LINE_BYTES;
}

static void swap(const work *w, const char *src, char *dst)
{
    bool even = w->out_bytes == w->in_bytes;
    size_t sent = 0;
    size_t received = 0;
    while (sent < w->out_bytes || received < w->in_bytes) {
        size_t before = sent + received;
        if (sent < w->out_bytes && (!even || sent + PIECE_BYTES <= received + LEAD_BYTES)) {
            size_t at = sent % w->src_bytes;
            size_t bytes = least(least(w->out_bytes - sent, w->src_bytes - at), PIECE_BYTES);
            sent += moved(send(link_fd, src + at, bytes, MSG_DONTWAIT));
        }
        if (received < w->in_bytes) {
            size_t at = received % w->dst_bytes;
            received += moved(recv(link_fd, dst + at, least(w->in_bytes - received, w->dst_bytes - at), MSG_DONTWAIT));
        }
        if (sent + received == before)
            relax(&here);
    }
}

static void copy(const char *src, size_t bytes, char *dst)
{
    size_t at = 0;
#ifdef __AVX__
    if (bytes >= STREAMED_BYTES) {
        at = bytes_to_line(dst);
        memcpy(dst, src, at);
        for (; at + sizeof(__m256i) <= bytes; at += sizeof(__m256i))
            _mm256_stream_si256((__m256i *)(dst + at), _mm256_loadu_si256((const __m256i *)(src + at)));
        _mm_sfence();
    }
#endif
    memcpy(dst + at, src + at, bytes - at);
}

/* Reads and writes what the connection has not: as a copy, as far as there is both. */
static void touch_rest(const work *w, const char *src, char *dst)
{
    size_t unread = w->src_bytes - least(w->out_bytes, w->src_bytes);
    size_t unwritten = w->dst_bytes - least(w->in_bytes, w->dst_bytes);
    size_t both = least(unread, unwritten);
    copy(src + w->src_bytes - both, both, dst + w->dst_bytes - both);
    memset(dst + w->dst_bytes - unwritten, 0, unwritten - both);
    unsigned char sum = 0;
    for (size_t at = w->src_bytes - unread; at < w->src_bytes - both; at++)
        sum ^= (unsigned char)src[at];
    __asm__ volatile("" : : "r"(sum));
}

void contender_call(const call *c)
{
    work w = work_of(c);
    const char *src = c->kind == BROADCAST ? c->dst : c->src;
    /* Some processors copy many times slower from the kernel's pages to an address just past a line, as malloc()'s. */
    size_t skipped = w.dst_bytes >= SMALL_BYTES ? bytes_to_line(c->dst) : 0;
    w.dst_bytes -= skipped;
    swap(&w, src, (char *)c->dst + skipped);
    touch_rest(&w, src, (char *)c->dst + skipped);
}

void contender_progress(void)
{
}

void contender_close(void)
{
}
