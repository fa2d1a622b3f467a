/* The library's own threads. */
#pragma once

#include "tutti.h"

#include <signal.h>

/* For the threads that this one starts next, which inherit its mask. Returns the mask to put back. */
sigset_t thread_block_signals(void);

/* Starts a detached thread that takes none of the program's signals. `name` has at most 15 characters. */
tutti_status thread_start(const char *name, void *(*body)(void *), void *argument);
