#include "boot/share.h"

#include "boot/derive.h"
#include "boot/state.h"

#include <errno.h>
#include <unistd.h>

/* One byte with one descriptor. */
typedef struct {
    char byte;
    struct iovec part;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr header;
} parcel;

static void race(void *owner);

static void parcel_init(parcel *p)
{
    *p = (parcel){.part = {&p->byte, 1}};
    p->header = (struct msghdr){
        .msg_iov = &p->part, .msg_iovlen = 1, .msg_control = p->control, .msg_controllen = sizeof p->control};
}

static void hand_out(void *owner, const intent *wish, int fd)
{
    (void)wish;
    int memory = arena_fd(((share *)owner)->arena);
    parcel p;
    parcel_init(&p);
    struct cmsghdr *rights = (struct cmsghdr *)p.control;
    *rights = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof memory), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), &memory, sizeof memory);
    sendmsg(fd, &p.header, MSG_NOSIGNAL);
    descriptor_close(fd);
}

static void stop_receiving(share *s)
{
    if (s->is_receiving)
        descriptor_close(s->fd);
    s->is_receiving = false;
}

static void race_again(share *s)
{
    timer_set(&s->retry, clock_now_ns() + 10 * MILLISECOND_NS, race, s);
}

static void receive(void *owner)
{
    share *s = owner;
    parcel p;
    parcel_init(&p);
    ssize_t bytes = recvmsg(s->fd, &p.header, MSG_CMSG_CLOEXEC);
    if (bytes < 0 && errno == EAGAIN)
        return;
    stop_receiving(s);
    const struct cmsghdr *rights = bytes > 0 ? CMSG_FIRSTHDR(&p.header) : NULL;
    if (bytes <= 0) {
        race_again(s);
    } else if (!rights || rights->cmsg_type != SCM_RIGHTS) {
        s->done(s->owner, fail(TUTTI_SYSTEM_ERROR, "no descriptor is left for shared memory: raise ulimit -n"));
    } else {
        int memory;
        memcpy(&memory, CMSG_DATA(rights), sizeof memory);
        s->done(s->owner, kept_arena_open(memory, &s->arena));
    }
}

static void on_dialled(void *owner, dial_outcome outcome, int fd)
{
    share *s = owner;
    s->dial = NULL;
    s->fd = fd;
    s->is_receiving = outcome == DIAL_CONNECTED;
    if (outcome == DIAL_FAILED)
        s->done(s->owner, failure_prefix("cannot get this host's shared memory"));
    else if (outcome != DIAL_CONNECTED)
        race_again(s);
    else if (!descriptor_watch(fd, EPOLLIN, receive, s))
        s->done(s->owner, fail_errno("cannot watch a connection"));
}

static void make_own(void *owner)
{
    share *s = owner;
    s->done(s->owner, kept_arena_open(-1, &s->arena));
}

static void race(void *owner)
{
    share *s = owner;
    uint64_t seed[] = {s->identity, geteuid()};
    dial_target target = {
        .intent = {.name = s->identity, .to = GATE_ARENA},
        .key = s->key,
        .door = derive_word("host door", seed, sizeof seed),
        .settings = s->settings,
    };
    tutti_status status = door_open_named(target.door, &s->door);
    if (status == TUTTI_OK && !s->door)
        status = dial_start(&target, on_dialled, s, &s->dial);
    if (status != TUTTI_OK) {
        s->done(s->owner, status);
    } else if (s->door) {
        s->gate = (gate){.name = s->identity, .to = GATE_ARENA, .key = s->key, .owner = s, .enter = hand_out};
        gate_open(&s->gate);
        make_own(s);
    }
}

void share_start(share *s, bool alone)
{
    timer_set(&s->retry, clock_now_ns(), alone ? make_own : race, s);
}

void share_stop(share *s)
{
    gate_close(&s->gate);
    door_close(s->door);
    dial_cancel(s->dial);
    s->door = NULL;
    s->dial = NULL;
    stop_receiving(s);
    timer_clear(&s->retry);
}
