#include "boot/inquiry.h"

#include "boot/derive.h"
#include "boot/link.h"
#include "boot/socket.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#define ANSWER_NS (10 * SECOND_NS)
#define MOST_TEXT_BYTES (64 * MIB)
enum { MOST_ASKERS = 8 };

typedef struct {
    uint64_t token; /* 0 while the place is free */
    boot_link *link;
    timer expiry;
} asker;

static PROCESS_STATE struct {
    void (*asked)(uint64_t token);
    int fd;
    uint64_t last_token;
    asker askers[MOST_ASKERS];
    timer pause;
} inquiries;

static address address_of(int pid)
{
    return address_local(derive_word("inquiry", &pid, sizeof pid));
}

static void dismiss(void *owner)
{
    asker *a = owner;
    link_finish(a->link);
    timer_clear(&a->expiry);
    a->token = 0;
}

static void on_frame(void *owner, const frame *f)
{
    (void)f;
    dismiss(owner);
}

static void on_closed(void *owner, int error)
{
    (void)error;
    dismiss(owner);
}

static const link_events events = {0, on_frame, on_closed};

static asker *find_asker(uint64_t token)
{
    for (asker *a = inquiries.askers; a < inquiries.askers + MOST_ASKERS; a++)
        if (a->token == token)
            return a;
    return NULL;
}

static void accept_asker(void *unused)
{
    int fd = descriptor_keep(accept4(inquiries.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (fd < 0 && errno != EAGAIN) {
        timer_set(&inquiries.pause, clock_now_ns() + SECOND_NS, accept_asker, unused);
        return;
    }
    descriptor_watch(inquiries.fd, EPOLLIN | EPOLLONESHOT, accept_asker, unused);
    asker *a = find_asker(0);
    if (fd < 0 || !a || !socket_peer_is_owner(fd, NULL)) {
        descriptor_close(fd);
    } else if (link_create(fd, 0, &events, a, &a->link) == TUTTI_OK) {
        uint64_t token = a->token = ++inquiries.last_token;
        timer_set(&a->expiry, clock_now_ns() + ANSWER_NS, dismiss, a);
        service_unlock();
        inquiries.asked(token);
        service_lock();
    }
}

static tutti_status start_listening(void (*asked)(uint64_t token))
{
    TRY(service_start());
    address a = address_of(getpid());
    int fd = socket_open(AF_UNIX);
    if (fd < 0 || bind(fd, &a.any, address_bytes(&a)) != 0 || listen(fd, MOST_ASKERS) != 0 ||
        !descriptor_watch(fd, EPOLLIN | EPOLLONESHOT, accept_asker, NULL)) {
        descriptor_close(fd);
        return fail_errno("cannot listen for tutti status");
    }
    inquiries.fd = fd;
    inquiries.asked = asked;
    return TUTTI_OK;
}

tutti_status inquiry_listen(void (*asked)(uint64_t token))
{
    service_lock();
    tutti_status status = inquiries.asked ? TUTTI_OK : start_listening(asked);
    service_unlock();
    return status;
}

void inquiry_answer(uint64_t token, const char *text)
{
    service_lock();
    asker *a = token ? find_asker(token) : NULL;
    if (a) {
        link_send(a->link, 0, text, strnlen(text, MOST_TEXT_BYTES));
        dismiss(a);
    }
    service_unlock();
}

static tutti_status read_fully(int fd, int pid, int64_t deadline_ns, void *data, size_t bytes)
{
    for (size_t at = 0; at < bytes;) {
        int64_t left_ms = (deadline_ns - clock_now_ns()) / MILLISECOND_NS;
        if (left_ms <= 0)
            return fail(TUTTI_TIMEOUT, "process %d does not answer; it may be stopped", pid);
        poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, (int)size_min((size_t)left_ms, INT32_MAX));
        ssize_t got = recv(fd, (char *)data + at, bytes - at, 0);
        if (got == 0 || (got < 0 && errno != EAGAIN))
            return fail(TUTTI_SYSTEM_ERROR, "process %d hung up with no answer", pid);
        at += got > 0 ? (size_t)got : 0;
    }
    return TUTTI_OK;
}

static tutti_status ask(int fd, int pid, int64_t deadline_ns, char **text)
{
    address a = address_of(pid);
    int answering = pid;
    bool connected = connect(fd, &a.any, address_bytes(&a)) == 0;
    if (!connected && errno != ECONNREFUSED)
        return fail_errno("cannot reach process %d", pid);
    bool is_own = connected && socket_peer_is_owner(fd, &answering);
    if (!connected || answering != pid)
        return fail(TUTTI_INVALID_ARGUMENT, "process %d does not run Tutti, or runs in another container", pid);
    if (!is_own)
        return fail(TUTTI_INVALID_ARGUMENT, "process %d answers only to its own user", pid);

    frame_header header = {0};
    TRY(read_fully(fd, pid, deadline_ns, &header, sizeof header));
    size_t bytes = size_min(header.bytes, MOST_TEXT_BYTES);
    *text = calloc(1, bytes + 1);
    return *text ? read_fully(fd, pid, deadline_ns, *text, bytes) : fail_memory();
}

tutti_status inquiry_ask(int pid, int timeout_ms, char **text)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return fail_errno("cannot open a socket");
    *text = NULL;
    tutti_status status = ask(fd, pid, clock_after(clock_now_ns(), timeout_ms), text);
    close(fd);
    if (status != TUTTI_OK) {
        free(*text);
        *text = NULL;
    }
    return status;
}
