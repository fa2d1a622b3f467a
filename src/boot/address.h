/* Where a process can be reached. */
#pragma once

#include "base/settings.h"

#include <netinet/in.h>
#include <sys/un.h>

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
} address;

/* A host's IP addresses, the best first, in a form that travels. */
typedef struct {
    uint64_t network; /* tells network namespaces apart; 0 if unknown */
    uint16_t port;
    uint8_t packed[86]; /* for each address its length and its bytes, then zeros */
} address_list;

enum { ADDRESS_LIST_MOST = 17, ADDRESS_TEXT_BYTES = 64 };

/* The abstract Unix address for `name`. */
address address_local(uint64_t name);
socklen_t address_bytes(const address *a);
void address_set_port(address *a, uint16_t port);
const char *address_text(const address *a, char text[ADDRESS_TEXT_BYTES]);

/* Leaves out an address that is there already, or that does not fit. */
void address_list_add(address_list *list, const struct sockaddr *a);

/* Returns how many it stored. Any bytes make a valid list. */
int address_list_unpack(const address_list *list, address out[ADDRESS_LIST_MOST]);

/* The position in `list` of the address that `fd` is connected to, or -1. */
int address_list_find_peer(const address_list *list, int fd);

/* Keeps only the address at `position`. */
void address_list_narrow(address_list *list, int position);

/* The addresses of the interfaces that `s` chooses, or else of all that are up. */
tutti_status address_list_own(const settings *s, address_list *out);

/* Those of a peer's addresses that are worth trying from here. */
tutti_status address_list_candidates(const address_list *peer, const settings *s, address out[ADDRESS_LIST_MOST],
                                     int *count);
