/* Who has come to a join, and the table that is made of them. */
#pragma once

#include "boot/link.h"
#include "boot/rendezvous.h"

/* A process. */
typedef struct guest {
    struct meeting *meeting;
    boot_link *link;
    int rank_count;
    int lowest_rank;
    bool has_card;
    bool awaited; /* in the current step */
    card card;
    address_list addresses;
    struct guest *host_leader; /* the process with the lowest rank of its host */
    int host;
    LIST_ENTRY(guest) entry;
} guest;

/* Starts out as zeros. */
typedef struct {
    int size;
    int claimed;
    int first_rank; /* to claim, whose size and terms the others must match */
    uint64_t terms;
    guest **holders; /* by rank */
    cores *cores;
} roster;

tutti_status roster_claim(roster *r, guest *g, const claim *c);
void roster_free(roster *r);

/* These need all ranks and all cards. The caller frees `block`. */
tutti_status roster_find_hosts(roster *r, int *host_count);
tutti_status roster_make_table(roster *r, int host_count, void **block);

/* Sets the thread's last failure to name the ranks that are missing, or else those that do not answer. */
tutti_status roster_blame_the_late(const roster *r, int64_t waited_ms);
