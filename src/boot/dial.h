/* The caller's side of the handshake. A dial tries a peer's Unix door, then races its IP addresses with a head start
 * for the better ones, and tries again for as long as a failure may pass. It waits for a stopped peer for ever. */
#pragma once

#include "boot/address.h"
#include "boot/handshake.h"

typedef struct dial dial;

typedef enum {
    DIAL_CONNECTED,
    DIAL_GONE,   /* its host answers, but the peer is not there */
    DIAL_LOST,   /* its host does not answer, or counts this one as lost */
    DIAL_FAILED, /* a fault on this side, or the peer has another secret or wire version */
} dial_outcome;

/* The dial is freed by then. Either `fd` is the callee's, or the thread's last failure says why there is none. */
typedef void dial_done(void *owner, dial_outcome outcome, int fd);

typedef struct {
    intent intent;
    const uint8_t *key;
    uint64_t door;          /* 0 for none */
    address_list addresses; /* no port for none */
    bool patient;           /* the peer may not have started yet */
    const settings *settings;
} dial_target;

/* `done` runs later, on the service thread. */
tutti_status dial_start(const dial_target *target, dial_done *done, void *owner, dial **out);

/* Sets the thread's last failure to what has become of each address so far. */
tutti_status dial_describe(const dial *d);

/* Accepts null. */
void dial_cancel(dial *d);
