/* The socket calls and options that listening, dialling and links share. */
#pragma once

#include "boot/address.h"

/* Non-blocking, and kept from forked children. Returns -1 with errno set. */
int socket_open(int family);

/* Whether a Unix socket's peer runs as this process's user. `pid` may be null. */
bool socket_peer_is_owner(int fd, int *pid);

/* How long a silence on one connection may last if a lost host is to be known within the host timeout; 0 for ever.
 * It is under half of that, since a write during the silence starts the kernel's count again. */
int socket_patience_ms(const settings *s);

/* Makes a TCP connection fail when the peer's kernel is silent for `patience_ms`, or never for 0. */
void socket_set_patience(int fd, int patience_ms);

/* Makes closing a TCP socket reset its connection, which the peer can tell from the end of a process. */
void socket_reset_on_close(int fd);
