#include "boot/address.h"

#include "base/failure.h"
#include "base/text.h"
#include "boot/machine.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <inttypes.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

address address_local(uint64_t name)
{
    address a = {.local.sun_family = AF_UNIX};
    snprintf(a.local.sun_path + 1, sizeof a.local.sun_path - 1, "tutti-%016" PRIx64, name);
    return a;
}

socklen_t address_bytes(const address *a)
{
    if (a->any.sa_family == AF_UNIX)
        return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(a->local.sun_path + 1));
    return a->any.sa_family == AF_INET ? sizeof a->v4 : sizeof a->v6;
}

void address_set_port(address *a, uint16_t port)
{
    *(a->any.sa_family == AF_INET ? &a->v4.sin_port : &a->v6.sin6_port) = htons(port);
}

/* Returns the length of the IP address in `a`, or 0 if it has none. */
static size_t find_ip(const struct sockaddr *a, const void **ip)
{
    if (a && a->sa_family == AF_INET) {
        *ip = &((const struct sockaddr_in *)a)->sin_addr;
        return sizeof(struct in_addr);
    }
    if (a && a->sa_family == AF_INET6) {
        *ip = &((const struct sockaddr_in6 *)a)->sin6_addr;
        return sizeof(struct in6_addr);
    }
    return 0;
}

static bool same_ip(const struct sockaddr *a, const struct sockaddr *b)
{
    const void *left;
    const void *right;
    size_t bytes = find_ip(a, &left);
    return bytes && bytes == find_ip(b, &right) && memcmp(left, right, bytes) == 0;
}

static bool is_loopback(const address *a)
{
    return a->any.sa_family == AF_INET ? ntohl(a->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET
                                       : IN6_IS_ADDR_LOOPBACK(&a->v6.sin6_addr);
}

const char *address_text(const address *a, char text[ADDRESS_TEXT_BYTES])
{
    const void *ip;
    if (!find_ip(&a->any, &ip))
        return "a Unix socket";
    char number[INET6_ADDRSTRLEN];
    inet_ntop(a->any.sa_family, ip, number, sizeof number);
    if (a->any.sa_family == AF_INET)
        snprintf(text, ADDRESS_TEXT_BYTES, "%s:%u", number, ntohs(a->v4.sin_port));
    else
        snprintf(text, ADDRESS_TEXT_BYTES, "[%s]:%u", number, ntohs(a->v6.sin6_port));
    return text;
}

int address_list_unpack(const address_list *list, address out[ADDRESS_LIST_MOST])
{
    int count = 0;
    for (size_t at = 0; at < sizeof list->packed; at += 1 + list->packed[at]) {
        size_t bytes = list->packed[at];
        bool v4 = bytes == sizeof(struct in_addr);
        if ((!v4 && bytes != sizeof(struct in6_addr)) || at + 1 + bytes > sizeof list->packed)
            break;
        address *a = &out[count++];
        memset(a, 0, sizeof *a);
        a->any.sa_family = v4 ? AF_INET : AF_INET6;
        memcpy(v4 ? (void *)&a->v4.sin_addr : (void *)&a->v6.sin6_addr, &list->packed[at + 1], bytes);
        address_set_port(a, list->port);
    }
    return count;
}

void address_list_add(address_list *list, const struct sockaddr *a)
{
    address known[ADDRESS_LIST_MOST];
    int count = address_list_unpack(list, known);
    size_t at = 0;
    for (int i = 0; i < count; i++) {
        if (same_ip(&known[i].any, a))
            return;
        at += 1 + list->packed[at];
    }
    const void *ip;
    size_t bytes = find_ip(a, &ip);
    if (!bytes || at + 1 + bytes > sizeof list->packed)
        return;
    list->packed[at] = (uint8_t)bytes;
    memcpy(&list->packed[at + 1], ip, bytes);
}

int address_list_find_peer(const address_list *list, int fd)
{
    address peer = {0};
    getpeername(fd, &peer.any, &(socklen_t){sizeof peer});
    if (peer.any.sa_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&peer.v6.sin6_addr))
        peer = (address){.v4 = {.sin_family = AF_INET, .sin_addr = {peer.v6.sin6_addr.s6_addr32[3]}}};
    address known[ADDRESS_LIST_MOST];
    int position = address_list_unpack(list, known) - 1;
    while (position >= 0 && !same_ip(&known[position].any, &peer.any))
        position--;
    return position;
}

void address_list_narrow(address_list *list, int position)
{
    address known[ADDRESS_LIST_MOST];
    address_list_unpack(list, known);
    memset(list->packed, 0, sizeof list->packed);
    address_list_add(list, &known[position].any);
}

/* The position of `name` among the interfaces that `s` chooses: 0 if it chooses none, and -1 if others. */
static int chosen_position(const settings *s, const char *name)
{
    if (!*s->interface)
        return 0;
    char names[sizeof s->interface];
    memcpy(names, s->interface, sizeof names);
    char *rest = names;
    for (int position = 0; rest; position++)
        if (strcmp(text_trim(strsep(&rest, ", ")), name) == 0)
            return position;
    return -1;
}

static bool is_usable(const struct ifaddrs *i, const settings *s)
{
    const void *ip;
    size_t bytes = find_ip(i->ifa_addr, &ip);
    return bytes && (i->ifa_flags & IFF_UP) && chosen_position(s, i->ifa_name) >= 0 &&
           !(bytes == sizeof(struct in6_addr) && IN6_IS_ADDR_LINKLOCAL((const struct in6_addr *)ip));
}

typedef struct {
    const struct sockaddr *at;
    int64_t merit;
} choice;

/* The user's order decides; then hardware comes before bridges and those before loopback, the faster link before the
 * slower, and IPv4 before IPv6. */
static int64_t merit_of(const struct ifaddrs *i, const settings *s)
{
    int64_t merit = -chosen_position(s, i->ifa_name);
    merit = 2 * merit + !(i->ifa_flags & IFF_LOOPBACK);
    merit = 2 * merit + !!(i->ifa_flags & IFF_RUNNING);
    merit = merit * INT32_MAX + machine_link_speed(i->ifa_name);
    return 2 * merit + (i->ifa_addr->sa_family == AF_INET);
}

static int by_falling_merit(const void *left, const void *right)
{
    const choice *a = left;
    const choice *b = right;
    return (a->merit < b->merit) - (a->merit > b->merit);
}

tutti_status address_list_own(const settings *s, address_list *out)
{
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) != 0)
        return fail_errno("cannot list the network interfaces");
    choice choices[256];
    size_t count = 0;
    for (const struct ifaddrs *i = interfaces; i && count < COUNT_OF(choices); i = i->ifa_next)
        if (is_usable(i, s))
            choices[count++] = (choice){i->ifa_addr, merit_of(i, s)};
    qsort(choices, count, sizeof *choices, by_falling_merit);
    *out = (address_list){.network = machine_network()};
    for (size_t i = 0; i < count; i++)
        address_list_add(out, choices[i].at);
    freeifaddrs(interfaces);
    if (!count && *s->interface)
        return fail(TUTTI_INVALID_ARGUMENT,
                    "TUTTI_INTERFACE=\"%s\": no such interface is up with an address; `ip -brief address` lists them",
                    s->interface);
    return TUTTI_OK;
}

tutti_status address_list_candidates(const address_list *peer, const settings *s, address out[ADDRESS_LIST_MOST],
                                     int *count)
{
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) != 0)
        return fail_errno("cannot list the network interfaces");
    uint64_t network = machine_network();
    bool elsewhere = peer->network && network && peer->network != network;
    bool only_loopback = *s->interface;
    for (const struct ifaddrs *i = interfaces; i; i = i->ifa_next)
        only_loopback &= !is_usable(i, s) || (i->ifa_flags & IFF_LOOPBACK);

    int all = address_list_unpack(peer, out);
    *count = 0;
    for (int a = 0; a < all; a++) {
        /* Many hosts have a bridge with the same address, which from here leads back to this one. */
        bool own = is_loopback(&out[a]);
        for (const struct ifaddrs *i = interfaces; i; i = i->ifa_next)
            own |= same_ip(i->ifa_addr, &out[a].any);
        if (!(own && elsewhere) && (!only_loopback || is_loopback(&out[a])))
            out[(*count)++] = out[a];
    }
    freeifaddrs(interfaces);
    return TUTTI_OK;
}
