/* Starts the ranks of a job on this host, and sees all their processes to their end. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { LAUNCH_MOST_RANKS = 4096, LAUNCH_GRACE_MS = 3000 };

typedef struct {
    int size;
    char **argv;
    bool unbound;
    bool show_binding;
    bool tag;
    bool keep_going;
    int64_t grace_ms; /* from SIGTERM to SIGKILL, when a job is stopped */
} launch_options;

/* Returns the first failing rank's status as a shell gives it, or 0. Call it before starting any thread. */
int launch(const launch_options *options);
