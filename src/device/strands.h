/* Turns a direct collective into the strands of one of its workers. */
#pragma once

#include "device/direct.h"
#include "device/launch.h"

typedef struct {
    const offer *offers;
    int size;
    int worker; /* this one, counted among the workers */
    int worker_count;
    int worker_of[DIRECT_MOST_RANKS]; /* the one on each rank's accelerator; -1 for an idle rank */
    uintptr_t src[DIRECT_MOST_RANKS]; /* where this worker sees each rank's buffers */
    uintptr_t dst[DIRECT_MOST_RANKS];
    launch launch;
} crew;

tutti_status strands_launch(crew *w, const call *c);
