#include "boot/link.h"

#include "boot/socket.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#define LINGER_NS (5 * SECOND_NS)
#define READ_BYTES (4 * KIB)

struct boot_link {
    int fd;
    bool is_tcp;
    int patience_ms;
    const link_events *events; /* null once the owner has ended it */
    void *owner;
    bool in_events;
    bool aborted;
    bool closed;
    bool wants_room;
    int error; /* of a write; reported once all input has been read */
    byte_queue in;
    byte_queue out;
    timer timer;
};

static PROCESS_STATE int lingering_count;

static void on_ready(void *owner);

static size_t queued(const byte_queue *q)
{
    return q->end - q->start;
}

static bool make_room(byte_queue *q, size_t bytes)
{
    if (q->capacity - q->end < bytes && q->start) {
        memmove(q->data, q->data + q->start, queued(q));
        q->end -= q->start;
        q->start = 0;
    }
    if (q->capacity - q->end >= bytes)
        return true;
    size_t capacity = 2 * q->end + bytes;
    char *grown = realloc(q->data, capacity);
    if (!grown)
        return false;
    q->data = grown;
    q->capacity = capacity;
    return true;
}

static void append(byte_queue *q, const void *data, size_t bytes)
{
    if (bytes)
        memcpy(q->data + q->end, data, bytes);
    q->end += bytes;
}

void byte_queue_free(byte_queue *q)
{
    free(q->data);
    *q = (byte_queue){0};
}

bool frame_append(byte_queue *q, uint32_t kind, const void *head, size_t head_bytes, const void *tail,
                  size_t tail_bytes)
{
    frame_header header = {kind, (uint32_t)(head_bytes + tail_bytes)};
    if (!make_room(q, sizeof header + header.bytes))
        return false;
    append(q, &header, sizeof header);
    append(q, head, head_bytes);
    append(q, tail, tail_bytes);
    return true;
}

static void destroy(void *owner)
{
    boot_link *l = owner;
    descriptor_close(l->fd);
    timer_clear(&l->timer);
    byte_queue_free(&l->in);
    byte_queue_free(&l->out);
    free(l);
    if (--lingering_count == 0)
        service_notify();
}

/* The kernel counts a full window as silence, but a stopped peer is late and not lost: as long as its kernel answers
 * the probes of that window, the connection's patience is endless. */
static void excuse_stopped_peer(void *owner)
{
    boot_link *l = owner;
    struct tcp_info info = {0};
    socklen_t info_bytes = sizeof info;
    int waiting_bytes = 0;
    getsockopt(l->fd, IPPROTO_TCP, TCP_INFO, &info, &info_bytes);
    ioctl(l->fd, SIOCOUTQ, &waiting_bytes);
    bool answers = info.tcpi_unacked ? info.tcpi_last_ack_recv < (unsigned)l->patience_ms : info.tcpi_probes < 2;
    socket_set_patience(l->fd, waiting_bytes && answers ? 0 : l->patience_ms);
    if (waiting_bytes)
        timer_set(&l->timer, clock_after(clock_now_ns(), l->patience_ms / 4), excuse_stopped_peer, l);
}

/* Makes the read side report `error`, after what has arrived. */
static void break_off(boot_link *l, int error)
{
    if (!l->error)
        l->error = error;
    shutdown(l->fd, SHUT_RD);
}

static void flush(boot_link *l)
{
    if (queued(&l->out) && l->events && l->is_tcp && l->patience_ms && !timer_is_set(&l->timer))
        timer_set(&l->timer, clock_after(clock_now_ns(), l->patience_ms / 4), excuse_stopped_peer, l);
    while (queued(&l->out) && !l->error) {
        ssize_t sent = send(l->fd, l->out.data + l->out.start, queued(&l->out), MSG_NOSIGNAL);
        if (sent < 0 && errno == EAGAIN)
            break;
        if (sent < 0)
            break_off(l, errno);
        else
            l->out.start += (size_t)sent;
    }
    bool wants_room = queued(&l->out) && !l->error;
    if (!wants_room)
        byte_queue_free(&l->out);
    if (wants_room != l->wants_room && !descriptor_watch(l->fd, wants_room ? EPOLLIN | EPOLLOUT : EPOLLIN, on_ready, l))
        break_off(l, errno);
    l->wants_room = wants_room;
}

void link_send(boot_link *l, uint32_t kind, const void *data, size_t bytes)
{
    if (!frame_append(&l->out, kind, data, bytes, NULL, 0))
        break_off(l, ENOMEM);
    flush(l);
}

void link_send_queue(boot_link *l, const byte_queue *q)
{
    if (!queued(q))
        return;
    if (make_room(&l->out, queued(q)))
        append(&l->out, q->data + q->start, queued(q));
    else
        break_off(l, ENOMEM);
    flush(l);
}

/* Closing a TCP socket with unread input would throw away what it has not yet delivered, so the peer closes first. */
static void wind_down(boot_link *l)
{
    if (l->in_events)
        return;
    if (l->aborted || l->closed || l->error || (!queued(&l->out) && !l->is_tcp))
        destroy(l);
    else if (!queued(&l->out))
        shutdown(l->fd, SHUT_WR);
}

void link_finish(boot_link *l)
{
    if (!l)
        return;
    l->events = NULL;
    lingering_count++;
    timer_set(&l->timer, clock_now_ns() + LINGER_NS, destroy, l);
    wind_down(l);
}

void link_abort(boot_link *l)
{
    if (l) {
        socket_reset_on_close(l->fd);
        l->aborted = true;
    }
    link_finish(l);
}

bool links_are_settled(void)
{
    return lingering_count == 0;
}

static void hand_out_frames(boot_link *l)
{
    frame_header header;
    while (l->events && queued(&l->in) >= sizeof header) {
        memcpy(&header, l->in.data + l->in.start, sizeof header);
        if (header.bytes > l->events->most_frame_bytes) {
            l->error = EPROTO;
            l->closed = true;
            return;
        }
        if (queued(&l->in) < sizeof header + header.bytes)
            return;
        frame f = {header.kind, header.bytes, l->in.data + l->in.start + sizeof header};
        l->in.start += sizeof header + header.bytes;
        l->events->frame(l->owner, &f);
    }
    if (!l->events || !queued(&l->in))
        byte_queue_free(&l->in);
}

static void receive(boot_link *l)
{
    errno = ENOMEM;
    ssize_t bytes =
        make_room(&l->in, READ_BYTES) ? recv(l->fd, l->in.data + l->in.end, l->in.capacity - l->in.end, 0) : -1;
    if (bytes > 0) {
        l->in.end += (size_t)bytes;
        hand_out_frames(l);
    } else if (bytes == 0 || errno != EAGAIN) {
        l->closed = true;
        if (bytes < 0 && !l->error)
            l->error = errno;
    }
}

static void on_ready(void *owner)
{
    boot_link *l = owner;
    l->in_events = true;
    flush(l);
    receive(l);
    /* A broken pipe follows the peer's close, and so does the reset of a Unix socket. */
    if (l->closed && l->events)
        l->events->closed(l->owner, l->error == EPIPE || (l->error == ECONNRESET && !l->is_tcp) ? 0 : l->error);
    l->in_events = false;
    if (!l->events)
        wind_down(l);
}

tutti_status link_create(int fd, int patience_ms, const link_events *events, void *owner, boot_link **out)
{
    boot_link *l = malloc(sizeof *l);
    if (!l || !descriptor_watch(fd, EPOLLIN, on_ready, l)) {
        tutti_status status = fail_errno("cannot watch a connection");
        socket_reset_on_close(fd);
        descriptor_close(fd);
        free(l);
        return status;
    }
    int family = AF_UNIX;
    getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof family});
    *l = (boot_link){
        .fd = fd, .is_tcp = family != AF_UNIX, .patience_ms = patience_ms, .events = events, .owner = owner};
    if (l->is_tcp)
        socket_set_patience(fd, patience_ms);
    *out = l;
    return TUTTI_OK;
}
