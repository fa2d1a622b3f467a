/* A team is a Tutti communicator for one group of MPI's ranks. It serves one MPI communicator at a time, and then
 * waits for the next with the same group: joining takes milliseconds, and taking over one small vote. */
#pragma once

#include "call.h"
#include "tutti.h"

typedef struct team {
    tutti_comm *comm;
    int rank;
    int size;
    atomic_int users; /* the communicator that it serves, and that one's requests */
    _Atomic(MPI_Comm) served;
    MPI_Group group;
    int64_t serial; /* from its rank 0, so no other team of the group has it */
    struct team *next;
    size_t scratch[]; /* four for each rank */
} team;

/* Opening is collective over the world. */
void teams_open(void);
void teams_close(void);

/* Collective over an intracommunicator. With NOT_SET_UP the ranks may ask again; one that has `proved` long-lived is
 * worth joining for when others are not. */
reason team_acquire(MPI_Comm comm, bool proved, team **out);

static inline void team_hold(team *t)
{
    t->users++;
}

/* Calls neither MPI nor Tutti. */
static inline void team_release(team *t)
{
    t->users--;
}
