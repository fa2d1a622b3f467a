/* How the processes of a host come to one arena. They race for a Unix name; the winner makes the arena and hands its
 * descriptor to the others. Whoever cannot see that name, in another network namespace say, is on another host. */
#pragma once

#include "boot/dial.h"
#include "boot/door.h"
#include "boot/gate.h"
#include "memory/arena.h"

/* Starts out as zeros but for the first fields. */
typedef struct {
    uint64_t identity; /* the job's */
    const uint8_t *key;
    const settings *settings;
    /* The arena is there, and the owner's to close after share_stop(), or else the thread's last failure says why not.
     */
    void (*done)(void *owner, tutti_status status);
    void *owner;

    arena *arena;
    door *door;
    gate gate;
    dial *dial;
    bool is_receiving;
    int fd;
    timer retry;
} share;

/* `done` runs later, on the service thread. */
void share_start(share *s, bool alone);

/* Accepts a share that was never started. */
void share_stop(share *s);
