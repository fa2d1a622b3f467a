/* Which of the allowed processors each rank of a job on this host gets. A null binding leaves ranks unbound. */
#pragma once

#include <hwloc.h>
#include <stdbool.h>

typedef struct binding binding;

/* This machine, without the processors that this process may not use. The caller destroys it. */
hwloc_topology_t topology_load(void);

/* Equal shares of the cores, or failing that of the hardware threads, with consecutive ranks as neighbours.
 * Null if the ranks do not fit. */
binding *binding_create(int size);
void binding_destroy(binding *b);

/* Binds the calling process. Returns false with errno set. */
bool binding_apply(const binding *b, int rank);
void binding_show(const binding *b, int rank);
