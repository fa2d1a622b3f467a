/* Wires over UCX's tagged messages, for RDMA. The two ends swap their addresses, and a random tag each, over the
 * authenticated socket. Bytes pass through buffers of the wire's own, so UCX never holds a user's memory and a call
 * can end at any moment. */
#include "base/clock.h"
#include "base/thread.h"
#include "net/ucx_api.h"
#include "net/wire.h"

#include <errno.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum { INBOX_COUNT = 2, MOST_ADDRESS_BYTES = 32 * 1024 };
#define PACKET_BYTES (256 * KIB)

/* Some transports flush only with the peer's help, which may be busy elsewhere. */
#define FLUSH_NS SECOND_NS

typedef struct {
    carrier base;
    job *job;
    bell *news;
    ucp_context_h context;
    ucp_worker_h worker;
    int event_fd;
    struct ucx_wire *closed; /* UCX may use their buffers until the worker is gone */
} fabric;

typedef struct {
    uint64_t tag; /* of the messages that it takes */
    uint64_t address_bytes;
} greeting;

typedef struct {
    void *request;
    ucp_tag_recv_info_t info;
    size_t taken_bytes;
    char data[PACKET_BYTES];
} inbox;

typedef struct ucx_wire {
    wire base;
    fabric *fabric;
    struct ucx_wire *next_closed;
    int fd;
    uint64_t tag;
    ucp_ep_h ep; /* null until the peer's greeting has come */
    bool broken;
    void *flush;
    int64_t flush_deadline_ns; /* 0 if something was written since the last flush began */

    size_t greeted_bytes;
    greeting peer;
    char peer_address[MOST_ADDRESS_BYTES];

    void *sending;
    size_t sending_bytes;
    char outbox[PACKET_BYTES];
    size_t current;
    inbox inboxes[INBOX_COUNT];
} ucx_wire;

static void on_broken(void *argument, ucp_ep_h ep, ucs_status_t status)
{
    (void)ep;
    (void)status;
    ((ucx_wire *)argument)->broken = true;
}

/* Returns whether the request, which may be null, is over; and then frees it. */
static bool settle(ucx_wire *w, void **request)
{
    ucs_status_t status = UCS_PTR_IS_PTR(*request) ? ucx.ucp_request_check_status(*request) : UCS_PTR_STATUS(*request);
    if (status == UCS_INPROGRESS)
        return false;
    if (UCS_PTR_IS_PTR(*request))
        ucx.ucp_request_free(*request);
    *request = NULL;
    w->broken |= status != UCS_OK;
    return true;
}

static void post_inbox(ucx_wire *w, inbox *in)
{
    ucp_request_param_t param = {.op_attr_mask = UCP_OP_ATTR_FLAG_NO_IMM_CMPL};
    in->taken_bytes = 0;
    in->info.length = 0;
    in->request = ucx.ucp_tag_recv_nbx(w->fabric->worker, in->data, sizeof in->data, w->tag, ~UINT64_C(0), &param);
    if (UCS_PTR_IS_ERR(in->request))
        settle(w, &in->request);
}

/* Reads what has come of the peer's greeting, and connects once it is whole, unless the peer has closed since. */
static bool is_connected(ucx_wire *w)
{
    _Static_assert(offsetof(ucx_wire, peer_address) == offsetof(ucx_wire, peer) + sizeof(greeting), "read as one");
    if (w->ep || w->broken)
        return w->ep;
    char *start = (char *)w + offsetof(ucx_wire, peer);
    ssize_t got = recv(w->fd, start + w->greeted_bytes, sizeof w->peer + MOST_ADDRESS_BYTES - w->greeted_bytes, 0);
    w->broken = got == 0 || (got < 0 && errno != EAGAIN);
    w->greeted_bytes += got > 0 ? (size_t)got : 0;
    if (w->greeted_bytes < sizeof w->peer || w->greeted_bytes - sizeof w->peer < w->peer.address_bytes)
        return false;
    w->broken |= recv(w->fd, &(char){0}, 1, MSG_PEEK) == 0;
    if (w->broken)
        return false;
    ucp_ep_params_t params = {
        .field_mask =
            UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER,
        .address = (const ucp_address_t *)w->peer_address,
        .err_mode = UCP_ERR_HANDLING_MODE_PEER,
        .err_handler = {on_broken, w},
    };
    w->broken |= ucx.ucp_ep_create(w->fabric->worker, &params, &w->ep) != UCS_OK;
    return w->ep;
}

/* Bytes count as written only once UCX has taken them all; until then the caller offers them again. */
static ssize_t ucx_write(wire *base, const struct iovec *parts, int part_count)
{
    ucx_wire *w = (ucx_wire *)base;
    if (!is_connected(w) || w->broken)
        return w->broken ? WIRE_CLOSED : 0;
    if (!w->sending_bytes) {
        for (int i = 0; i < part_count; i++) {
            size_t taken = size_min(parts[i].iov_len, PACKET_BYTES - w->sending_bytes);
            memcpy(w->outbox + w->sending_bytes, parts[i].iov_base, taken);
            w->sending_bytes += taken;
        }
        w->sending = ucx.ucp_tag_send_nbx(w->ep, w->outbox, w->sending_bytes, w->peer.tag, &(ucp_request_param_t){0});
        w->flush_deadline_ns = 0;
    }
    if (!settle(w, &w->sending))
        return 0;
    size_t written = w->sending_bytes;
    w->sending_bytes = 0;
    return w->broken ? WIRE_CLOSED : (ssize_t)written;
}

static ssize_t ucx_read(wire *base, void *data, size_t bytes)
{
    ucx_wire *w = (ucx_wire *)base;
    inbox *in = &w->inboxes[w->current];
    if (in->request) {
        ucs_status_t status = ucx.ucp_tag_recv_request_test(in->request, &in->info);
        if (status != UCS_OK)
            return status == UCS_INPROGRESS && !w->broken ? 0 : WIRE_CLOSED;
        settle(w, &in->request);
    }
    if (!in->info.length)
        return WIRE_CLOSED;
    bytes = size_min(bytes, in->info.length - in->taken_bytes);
    memcpy(data, in->data + in->taken_bytes, bytes);
    in->taken_bytes += bytes;
    if (in->taken_bytes == in->info.length) {
        post_inbox(w, in);
        w->current = (w->current + 1) % INBOX_COUNT;
    }
    return (ssize_t)bytes;
}

static bool ucx_is_flushed(wire *base)
{
    ucx_wire *w = (ucx_wire *)base;
    if (!w->ep || w->broken)
        return true;
    if (!w->flush_deadline_ns) {
        if (UCS_PTR_IS_PTR(w->flush))
            ucx.ucp_request_free(w->flush);
        w->flush = ucx.ucp_ep_flush_nbx(w->ep, &(ucp_request_param_t){0});
        w->flush_deadline_ns = clock_now_ns() + FLUSH_NS;
    }
    return settle(w, &w->flush) || clock_now_ns() >= w->flush_deadline_ns;
}

static void abandon(void *request)
{
    if (UCS_PTR_IS_PTR(request))
        ucx.ucp_request_free(request);
}

static void ucx_close(wire *base)
{
    ucx_wire *w = (ucx_wire *)base;
    fabric *f = w->fabric;
    for (size_t i = 0; i < INBOX_COUNT; i++) {
        if (w->inboxes[i].request)
            ucx.ucp_request_cancel(f->worker, w->inboxes[i].request);
        abandon(w->inboxes[i].request);
    }
    ucp_request_param_t force = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS, .flags = UCP_EP_CLOSE_FLAG_FORCE};
    if (w->ep)
        abandon(ucx.ucp_ep_close_nbx(w->ep, &force));
    abandon(w->sending);
    abandon(w->flush);
    job_descriptor_close(w->fd);
    w->next_closed = f->closed;
    f->closed = w;
}

static tutti_status fail_ucx(const char *doing, ucs_status_t status)
{
    return fail(TUTTI_SYSTEM_ERROR, "UCX cannot %s: %s", doing, ucx.ucs_status_string(status));
}

/* A fresh socket has room for the whole greeting. A peer that has gone shows when its own does not come. */
static tutti_status greet(ucx_wire *w)
{
    ucp_address_t *address;
    size_t bytes;
    ucs_status_t status = ucx.ucp_worker_get_address(w->fabric->worker, &address, &bytes);
    if (status != UCS_OK)
        return fail_ucx("tell its address", status);
    greeting mine = {w->tag, bytes};
    struct iovec parts[] = {{&mine, sizeof mine}, {address, bytes}};
    ssize_t sent = sendmsg(w->fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL);
    ucx.ucp_worker_release_address(w->fabric->worker, address);
    if (bytes > MOST_ADDRESS_BYTES || (sent >= 0 && (size_t)sent < sizeof mine + bytes))
        return fail(TUTTI_UNSUPPORTED, "UCX's address of %zu bytes is too long: set UCX_NET_DEVICES", bytes);
    return TUTTI_OK;
}

static tutti_status ucx_adopt(carrier *base, int fd, wire **out)
{
    static const wire_kind kind = {
        .write = ucx_write, .read = ucx_read, .is_flushed = ucx_is_flushed, .close = ucx_close};
    ucx_wire *w = calloc(1, sizeof *w);
    if (!w) {
        job_descriptor_close(fd);
        return fail_memory();
    }
    w->base.kind = &kind;
    w->fabric = (fabric *)base;
    w->fd = fd;
    randombytes_buf(&w->tag, sizeof w->tag);
    for (size_t i = 0; i < INBOX_COUNT; i++)
        post_inbox(w, &w->inboxes[i]);
    tutti_status status = greet(w);
    if (status == TUTTI_OK)
        *out = &w->base;
    else
        ucx_close(&w->base);
    return status;
}

static void ucx_poll(carrier *base)
{
    ucx.ucp_worker_progress(((fabric *)base)->worker);
}

static void ucx_prepare_sleep(carrier *base)
{
    fabric *f = (fabric *)base;
    if (ucx.ucp_worker_arm(f->worker) == UCS_OK)
        job_watch(f->job, f->event_fd, f->news);
    else
        bell_wake(f->news);
}

static void ucx_destroy(carrier *base)
{
    fabric *f = (fabric *)base;
    if (f->event_fd >= 0)
        job_unwatch(f->job, f->event_fd);
    if (f->worker) {
        while (ucx.ucp_worker_progress(f->worker))
            continue;
        ucx.ucp_worker_destroy(f->worker);
    }
    if (f->context)
        ucx.ucp_cleanup(f->context);
    for (ucx_wire *w = f->closed, *next; w; w = next) {
        next = w->next_closed;
        free(w);
    }
    free(f);
}

static ucs_status_t open_worker(fabric *f)
{
    ucp_params_t features = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP};
    ucp_worker_params_t threads = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                   .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    ucs_status_t status = ucx.ucp_init_version(UCP_API_MAJOR, UCP_API_MINOR, &features, NULL, &f->context);
    if (status == UCS_OK)
        status = ucx.ucp_worker_create(f->context, &threads, &f->worker);
    return status == UCS_OK ? ucx.ucp_worker_get_efd(f->worker, &f->event_fd) : status;
}

static tutti_status create(job *j, bell *news, carrier **out)
{
    static const carrier_kind kind = {"ucx", ucx_adopt, ucx_poll, ucx_prepare_sleep, ucx_destroy};
    TRY(ucx_load());
    fabric *f = malloc(sizeof *f);
    if (!f)
        return fail_memory();
    *f = (fabric){.base.kind = &kind, .job = j, .news = news, .event_fd = -1};
    ucs_status_t status = open_worker(f);
    if (status != UCS_OK) {
        ucx_destroy(&f->base);
        return fail_ucx("start", status);
    }
    *out = &f->base;
    return TUTTI_OK;
}

tutti_status ucx_create(job *j, bell *news, carrier **out)
{
    /* UCX starts threads of its own, which must not take the program's signals. */
    sigset_t before = thread_block_signals();
    tutti_status status = create(j, news, out);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}
