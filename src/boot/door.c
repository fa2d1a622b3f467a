#include "boot/door.h"

#include "base/log.h"
#include "boot/gate.h"
#include "boot/socket.h"

#include <errno.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#define PAUSE_NS (20 * MILLISECOND_NS)

typedef enum { DOOR_OWN, DOOR_NAMED, DOOR_TCP } door_kind;

struct door {
    door_kind kind;
    int users;
    uint64_t name;
    char interface[sizeof((settings){0}.interface)];
    int ports[2];
    address_list addresses;
    int fd_count;
    int fds[ADDRESS_LIST_MOST];
    bool warned;
    timer pause;
    LIST_ENTRY(door) entry;
};

static PROCESS_STATE LIST_HEAD(, door) doors;

static void accept_callers(void *owner);

static bool watch(door *d, uint32_t events)
{
    bool watched = true;
    for (int i = 0; i < d->fd_count; i++)
        watched &= descriptor_watch(d->fds[i], events, accept_callers, d);
    return watched;
}

static void resume(void *owner)
{
    watch(owner, EPOLLIN);
}

/* Leaves callers in the kernel's queue for a while. */
static void pause_door(door *d)
{
    watch(d, 0);
    timer_set(&d->pause, clock_now_ns() + PAUSE_NS, resume, d);
}

static void starve(door *d)
{
    bool out_of_descriptors = errno == EMFILE;
    fail_errno("cannot accept a connection%s", out_of_descriptors ? " (raise ulimit -n)" : "");
    pause_door(d);
    if (gates_have_strangers())
        return;
    if (!d->warned)
        log_line("%s", failure_last()->text);
    d->warned = true;
    gates_starve();
}

static void accept_callers(void *owner)
{
    door *d = owner;
    for (int i = 0; i < d->fd_count; i++) {
        if (!gates_make_room()) {
            pause_door(d);
            return;
        }
        int fd = descriptor_keep(accept4(d->fds[i], NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
        if (fd < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS)) {
            starve(d);
            return;
        }
        if (fd >= 0 && (d->kind == DOOR_TCP || socket_peer_is_owner(fd, NULL)))
            gates_receive(fd);
        else
            descriptor_close(fd);
    }
}

static void close_sockets(door *d)
{
    while (d->fd_count)
        descriptor_close(d->fds[--d->fd_count]);
}

/* Returns false with errno set. Fills in the port that the kernel chose. */
static bool listen_at(door *d, address *a)
{
    int fd = socket_open(a->any.sa_family);
    socklen_t bytes = sizeof *a;
    if (fd < 0 || bind(fd, &a->any, address_bytes(a)) != 0 || listen(fd, INT32_MAX) != 0 ||
        getsockname(fd, &a->any, &bytes) != 0 || !descriptor_watch(fd, EPOLLIN, accept_callers, d)) {
        descriptor_close(fd);
        return false;
    }
    d->fds[d->fd_count++] = fd;
    return true;
}

static bool listen_on_port(door *d, uint16_t port)
{
    address places[ADDRESS_LIST_MOST] = {{.v6.sin6_family = AF_INET6}, {.v4.sin_family = AF_INET}};
    int count = *d->interface ? address_list_unpack(&d->addresses, places) : 2;
    for (int i = 0; i < count && (*d->interface || !d->fd_count); i++) {
        address_set_port(&places[i], port);
        if (listen_at(d, &places[i])) {
            port = ntohs(places[i].any.sa_family == AF_INET ? places[i].v4.sin_port : places[i].v6.sin6_port);
        } else if (errno != EAFNOSUPPORT && errno != EADDRNOTAVAIL) {
            close_sockets(d);
            break;
        }
    }
    d->addresses.port = port;
    return d->fd_count > 0;
}

static tutti_status listen_in_range(door *d)
{
    /* The kernel's choice for one address may be taken at another, so that too gets several tries. */
    uint32_t count = d->ports[0] ? (uint32_t)(d->ports[1] - d->ports[0] + 1) : 8;
    uint32_t start = randombytes_uniform(count);
    for (uint32_t i = 0; i < count; i++) {
        if (listen_on_port(d, (uint16_t)(d->ports[0] ? d->ports[0] + (int)((start + i) % count) : 0)))
            return TUTTI_OK;
        if (errno != EADDRINUSE)
            break;
    }
    if (!d->ports[0])
        return fail_errno("cannot listen on a TCP port");
    if (count == 1)
        return fail_errno("cannot listen on TCP port %d", d->ports[0]);
    return fail_errno("cannot listen within TUTTI_PORTS=%d-%d, of which each process of a host needs one", d->ports[0],
                      d->ports[1]);
}

static bool share(door_kind kind, const settings *s, door **out)
{
    LIST_FOREACH (*out, &doors, entry) {
        door *d = *out;
        if (d->kind == kind &&
            (!s || (strcmp(d->interface, s->interface) == 0 && memcmp(d->ports, s->ports, sizeof d->ports) == 0))) {
            d->users++;
            return true;
        }
    }
    return false;
}

static door *create(door_kind kind)
{
    door *d = calloc(1, sizeof *d);
    if (d) {
        d->kind = kind;
        d->users = 1;
        LIST_INSERT_HEAD(&doors, d, entry);
    }
    return d;
}

static tutti_status open_unix(door_kind kind, uint64_t name, door **out)
{
    *out = NULL;
    door *d = create(kind);
    if (!d)
        return fail_memory();
    d->name = name;
    address a = address_local(name);
    if (listen_at(d, &a)) {
        *out = d;
        return TUTTI_OK;
    }
    bool is_held = errno == EADDRINUSE && kind == DOOR_NAMED;
    tutti_status status = is_held ? TUTTI_OK : fail_errno("cannot listen on a Unix socket");
    door_close(d);
    return status;
}

tutti_status door_open_own(door **out)
{
    if (share(DOOR_OWN, NULL, out))
        return TUTTI_OK;
    uint64_t name;
    randombytes_buf(&name, sizeof name);
    return open_unix(DOOR_OWN, name, out);
}

tutti_status door_open_named(uint64_t name, door **out)
{
    return open_unix(DOOR_NAMED, name, out);
}

tutti_status door_open_tcp(const settings *s, door **out)
{
    if (share(DOOR_TCP, s, out))
        return TUTTI_OK;
    door *d = create(DOOR_TCP);
    if (!d)
        return fail_memory();
    memcpy(d->interface, s->interface, sizeof d->interface);
    memcpy(d->ports, s->ports, sizeof d->ports);
    tutti_status status = address_list_own(s, &d->addresses);
    if (status == TUTTI_OK)
        status = listen_in_range(d);
    if (status != TUTTI_OK) {
        door_close(d);
        return status;
    }
    if (s->log)
        log_line("listening on TCP port %u of %s", d->addresses.port, *s->interface ? s->interface : "all interfaces");
    *out = d;
    return TUTTI_OK;
}

uint64_t door_name(const door *d)
{
    return d->name;
}

const address_list *door_addresses(const door *d)
{
    return &d->addresses;
}

void door_close(door *d)
{
    if (!d || --d->users)
        return;
    close_sockets(d);
    timer_clear(&d->pause);
    LIST_REMOVE(d, entry);
    free(d);
}
