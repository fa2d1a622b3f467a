#include "boot/root.h"

#include "base/log.h"
#include "base/text.h"
#include "boot/derive.h"
#include "boot/invitation.h"
#include "boot/launcher.h"
#include "boot/service.h"

#include <ctype.h>
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

#define WARN_OF_NAME_NS (5 * SECOND_NS)

/* Splits "node:29500", "10.0.0.1:29500" or "[fd00::1]:29500", with or without "tcp://", in place. */
static bool parse(char *text, char **host, uint16_t *port)
{
    for (char *c = text; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    if (strncmp(text, "tcp://", strlen("tcp://")) == 0)
        text += strlen("tcp://");
    char *colon = strrchr(text, ':');
    int64_t number;
    if (!colon || colon == text || !text_to_integer(colon + 1, 1, UINT16_MAX, &number))
        return false;
    *port = (uint16_t)number;
    *colon = '\0';
    bool bracketed = *text == '[' && colon[-1] == ']';
    if (bracketed)
        colon[-1] = '\0';
    *host = text_trim(text + bracketed);
    return **host && (bracketed || !strpbrk(*host, ":[]/ "));
}

/* A cluster may learn rank 0's name only once rank 0 has started. */
static tutti_status resolve(const char *host, int64_t timeout_ms, address_list *list)
{
    int64_t start_ns = clock_now_ns();
    int64_t warn_ns = start_ns + WARN_OF_NAME_NS;
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    struct addrinfo *found;
    for (int code; (code = getaddrinfo(host, NULL, &hints, &found)) != 0;) {
        fail_rank(TUTTI_TIMEOUT, 0, "cannot find rank 0's host \"%s\" of TUTTI_ROOT: %s", host, gai_strerror(code));
        if (clock_now_ns() >= clock_after(start_ns, timeout_ms))
            return TUTTI_TIMEOUT;
        if (clock_now_ns() >= warn_ns) {
            log_line("%s; still trying", failure_last()->text);
            warn_ns = NEVER_NS;
        }
        nanosleep(&(struct timespec){.tv_nsec = 250 * MILLISECOND_NS}, NULL);
    }
    for (const struct addrinfo *a = found; a; a = a->ai_next)
        address_list_add(list, a->ai_addr);
    freeaddrinfo(found);
    return TUTTI_OK;
}

tutti_status root_make_id(const settings *s, int rank, id_fields *id)
{
    char text[sizeof s->root];
    char *host;
    *id = id_blank();
    memcpy(text, s->root, sizeof text);
    if (!parse(text, &host, &id->addresses.port))
        return fail(TUTTI_INVALID_ARGUMENT,
                    "TUTTI_ROOT=\"%s\": expected a host and a port, such as node-a:29500 or [fd00::1]:29500", s->root);

    /* Two jobs on one host may have their roots on different hosts, at the same port. */
    char place[sizeof text + 32];
    snprintf(place, sizeof place, "%u %u %s", geteuid(), id->addresses.port, host);
    id->door = derive_word("root door", place, strlen(place));
    id->flags = ID_FIXED | (*s->secret ? 0 : ID_NO_TCP);
    derive("root key", s->secret, strlen(s->secret), id->key, sizeof id->key);
    if (rank != 0)
        return *s->secret && s->transport != TRANSPORT_SHM ? resolve(host, launcher_limit_ms(s), &id->addresses)
                                                           : TUTTI_OK;
    service_lock();
    tutti_status status = invitation_open_fixed(id, s);
    service_unlock();
    return status == TUTTI_OK ? TUTTI_OK : failure_prefix("TUTTI_ROOT=\"%s\"", s->root);
}
