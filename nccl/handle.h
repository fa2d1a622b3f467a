/* An ncclComm_t. NCCL lets one thread abort, and so free, a communicator that others are using. So whoever uses a
 * handle enters it first, and once it is closed the last to leave destroys what it holds. */
#pragma once

#include "errors.h"

#include <stdatomic.h>
#include <sys/queue.h>

#define HANDLE_CLOSED (1U << 31)

typedef enum {
    HANDLE_UNBORN,
    HANDLE_STILLBORN,
    HANDLE_READY, /* from here on it has a core */
    HANDLE_FINALIZED,
    HANDLE_REVOKED,
} handle_state;

/* The scalar of a pre-multiplied sum. */
typedef struct {
    ncclDataType_t type;
    const void *address; /* where each call reads it, or null if `value` has it */
    uint64_t value;
} factor;

typedef enum { ITEM_OPERATOR, ITEM_REGISTRATION, ITEM_WINDOW } item_kind;

/* Something that a user made on a communicator, and that ends with it. */
typedef struct item {
    LIST_ENTRY(item) link;
    item_kind kind;
    int number; /* names it to the user, and is unique in the process */
    factor factor;
    void *memory;
} item;

typedef struct batch batch;

struct ncclComm {
    _Alignas(128) atomic_uint users; /* and HANDLE_CLOSED; in lines of its own, since ranks may be threads */
    _Atomic handle_state state;
    atomic_bool aborted;
    bool blocking;
    int device;
    tutti_comm *core;

    /* Under the lock. */
    batch *latest; /* the last that a non-blocking communicator took part in; dropped before it closes */
    LIST_HEAD(, item) items;
    STAILQ_ENTRY(ncclComm) retired_link;
};

/* An unborn handle that the caller has entered, or null. */
ncclComm_t handle_create(bool blocking, int device);

COLD void handle_refuse(const char *function, ncclComm_t comm);
COLD ncclResult_t handle_retire(ncclComm_t comm, ncclResult_t result);

static ALWAYS_INLINE ncclResult_t handle_enter(const char *function, ncclComm_t comm)
{
    unsigned users = comm ? atomic_load_explicit(&comm->users, memory_order_relaxed) : HANDLE_CLOSED;
    do {
        if (unlikely(users & HANDLE_CLOSED)) {
            handle_refuse(function, comm);
            return ncclInvalidArgument;
        }
    } while (unlikely(!atomic_compare_exchange_weak(&comm->users, &users, users + 1)));
    return ncclSuccess;
}

/* Returns `result`, or else what destroying the communicator gave. */
static ALWAYS_INLINE ncclResult_t handle_leave(ncclComm_t comm, ncclResult_t result)
{
    return unlikely(atomic_fetch_sub(&comm->users, 1) == HANDLE_CLOSED + 1) ? handle_retire(comm, result) : result;
}

/* Lets nobody else enter. */
void handle_close(ncclComm_t comm);

unsigned handle_users(ncclComm_t comm);

/* Fails with the reason why a handle is not ready. */
ncclResult_t handle_check_ready(const char *function, ncclComm_t comm);

/* Keeps a copy of `made`, and gives it its number. */
ncclResult_t handle_add_item(ncclComm_t comm, item *made);

/* Copies the item with the kind and number of `wanted` over it, and with `remove` drops it. */
ncclResult_t handle_find_item(const char *function, ncclComm_t comm, bool remove, item *wanted);
