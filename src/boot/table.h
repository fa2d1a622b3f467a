/* The facts agreed at joining. The id's creator sends them once to each host, where they lie in the arena beside the
 * fates, so that neither costs a process anything that grows with the job. */
#pragma once

#include "boot/address.h"
#include "boot/job.h"
#include "boot/machine.h"

/* Where a process listens. */
typedef struct {
    uint64_t door;
    uint64_t port;
} table_place;

typedef struct {
    char name[HOST_NAME_BYTES];
    address_list addresses;
    int64_t spare_core_count;
} table_host;

/* A view of one block of bytes. */
typedef struct {
    job_member *members;
    table_place *places; /* by a process's lowest rank */
    table_host *hosts;
} table;

size_t table_bytes(int size, int host_count);
table table_view(void *block, int size);

/* A host's copy. */
typedef struct {
    void *mapping;
    size_t bytes;
    table table;
    _Atomic uint8_t *rank_fates;
    _Atomic uint8_t *process_fates; /* by a process's lowest rank */
} shared_table;

/* Checks `block`, which may have any alignment, and puts it in the arena. */
tutti_status table_store(arena *a, int size, const void *block, size_t bytes);
tutti_status table_map(arena *a, int size, shared_table *out);
void table_unmap(shared_table *t);
