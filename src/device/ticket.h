/* Tickets let one rank use another's device memory and events, in this process or in another on the host. */
#pragma once

#include "device/exports.h"

/* Plain bytes. */
typedef struct {
    uint64_t process;
    region region; /* of an event, only the device and the serial; the device means nothing in another process */
    bool exported;
    device_handle handle;
    withdrawals withdrawn; /* of its process */
} ticket;

/* A rank's view of something that a ticket stands for. The process has one for each, however many ranks hold it. */
typedef struct view view;

/* What cannot be `exported` gets a ticket that works in this process alone. */
void ticket_for_memory(const void *address, const region *r, bool exported, ticket *out);

/* Makes an event, which lives as long as anybody in the process holds it. */
tutti_status ticket_for_new_event(device *d, bool exported, ticket *out, view **held);

/* Turns its owner's `address` into one that `d` can use while it holds the view, which may be null. */
tutti_status ticket_open_memory(device *d, const ticket *t, uintptr_t *address, view **held);

/* Replaces `*held`, unless that is the event already. */
tutti_status ticket_open_event(device *d, const ticket *t, view **held);

device_event *view_event(const view *v);

/* Sets `*held`, which may be so already, to null. Mapping is slow, so memory stays mapped until its owner withdraws it,
 * or until no event of that process is held any more. */
void view_release(view **held);
