/* The library's own threads. */
#pragma once

#include "tutti.h"

/* Starts a detached thread that takes none of the program's signals. `name` has at most 15 characters. */
tutti_status thread_start(const char *name, void *(*body)(void *), void *argument);
