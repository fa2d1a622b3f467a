/* The listener's side of the handshake. A gate stands for an id or a rank that callers may ask for. Until a caller has
 * proved the key it is a stranger, and strangers get little room and little time. */
#pragma once

#include "boot/handshake.h"
#include "boot/service.h"

/* What `intent.to` holds where it is no rank. */
enum { GATE_CREATOR = -1, GATE_ARENA = -2 };

typedef struct gate {
    uint64_t name;
    int to;
    const uint8_t *key;
    void *owner;
    /* Both run once the caller has proved the key. `judge` may be null. `enter` takes over the socket. */
    verdict (*judge)(void *owner, const intent *wish);
    void (*enter)(void *owner, const intent *wish, int fd);
    /* May be null. The process has no descriptor for a caller, as the thread's last failure says. */
    handler *starved;
    LIST_ENTRY(gate) entry;
} gate;

void gate_open(gate *g);

/* Accepts a gate that is not open, if it started out as zeros. */
void gate_close(gate *g);
gate *gate_find(uint64_t name, int to);

/* ---- For the doors ---- */

/* Whether there is room for one more stranger, if need be at the cost of one that has had its chance. */
bool gates_make_room(void);
bool gates_have_strangers(void);

/* Takes over a socket that was just accepted. */
void gates_receive(int fd);
void gates_starve(void);
