/* Wires between the ranks of one host, through its arena. A rank's wire to itself is one too. */
#pragma once

#include "net/wire.h"

typedef struct shm_port shm_port;

/* The host's `count` ranks are numbered from 0 here, in the order of the job. */
tutti_status shm_port_create(arena *a, int index, int count, shm_port **out);
void shm_port_destroy(shm_port *port);

/* Rings when a wire of this rank can be read or written. */
bell *shm_port_bell(shm_port *port);

/* Opens this rank's end of the wire to `peer`, and knocks at the other. */
tutti_status shm_port_open(shm_port *port, int peer, wire **out);

/* The next peer that has knocked, each once, or -1. */
int shm_port_next_knock(shm_port *port);
