/* What ranks and the id's creator say to each other.
 *
 * Each process links to the creator and claims its ranks. The creator welcomes it with the job's identity, from which
 * it finds its host's arena and sends its card. When all are there the creator leads them through the steps, each of
 * which all finish before the next begins. A link that closes before the last step fails the join for all. */
#pragma once

#include "boot/address.h"
#include "boot/cores.h"
#include "boot/machine.h"

typedef enum {
    /* To the creator. */
    JOIN_CLAIM,   /* a claim */
    JOIN_CARD,    /* a card */
    JOIN_DONE,    /* with a step; after STEP_LISTEN, an address_list */
    JOIN_EXPIRED, /* the milliseconds that a rank has waited */
    /* Either way. */
    JOIN_FAILED, /* a failure */
    /* From the creator. */
    JOIN_WELCOME, /* the job's identity */
    STEP_LISTEN,  /* only in a job that spans hosts: open a TCP door */
    STEP_STORE,   /* only to the first process of each host: the table */
    STEP_ADMIT,   /* read the table, and let the others call */
    STEP_LINK,
    STEP_GO,
} join_frame;

typedef struct {
    int32_t size;
    int32_t rank;
    uint64_t terms;
    cores cores;
} claim;

typedef struct {
    uint64_t arena;
    uint64_t door;
    int64_t pid;
    char host[HOST_NAME_BYTES];
} card;
