/* Listening sockets. Jobs and ids share them: whoever comes in by any door is led to the gate that it names. */
#pragma once

#include "boot/address.h"

typedef struct door door;

/* The process's own Unix door, which has a random name. */
tutti_status door_open_own(door **out);

/* A Unix door that one process of a host can hold. `out` is null if it is held already. */
tutti_status door_open_named(uint64_t name, door **out);

/* A TCP door on the interfaces and within the ports that `s` allows. */
tutti_status door_open_tcp(const settings *s, door **out);

uint64_t door_name(const door *d);
const address_list *door_addresses(const door *d);

/* Accepts null. The sockets close with their last user. */
void door_close(door *d);
