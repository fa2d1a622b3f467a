/* The creator's side of joining. */
#pragma once

#include "boot/service.h"

/* The joins that run under one id. */
typedef struct agenda {
    int patience_ms;
    int ended_rank;                /* -1, or a rank that will never come */
    void (*idle)(struct agenda *); /* a join is over, and no other runs */
    LIST_HEAD(, meeting) meetings;
} agenda;

/* Takes over the socket of a process that has proved the id's key. */
void agenda_receive(agenda *a, uint32_t serial, int fd);

/* Fails the joins that run with the thread's last failure. */
void agenda_fail(agenda *a);
void agenda_rank_ended(agenda *a, int rank);
