#include "handle.h"

#include "lock.h"

#include <stdlib.h>
#include <string.h>

/* A thread may be about to enter a handle that another aborts. So a handle's memory is never freed, and serves again
 * only after this many others have retired. */
enum { QUARANTINE = 1024 };

/* How long an aborted communicator's last messages may take to leave the host. */
enum { ABORT_GRACE_MS = 500 };

static STAILQ_HEAD(, ncclComm) retired = STAILQ_HEAD_INITIALIZER(retired);
static int retired_count;

ncclComm_t handle_create(bool blocking, int device)
{
    lock();
    ncclComm_t comm = retired_count > QUARANTINE ? STAILQ_FIRST(&retired) : NULL;
    if (comm) {
        STAILQ_REMOVE_HEAD(&retired, retired_link);
        retired_count--;
    }
    unlock();
    if (comm || (comm = aligned_alloc(_Alignof(struct ncclComm), sizeof *comm)))
        *comm = (struct ncclComm){.users = 1, .state = HANDLE_UNBORN, .blocking = blocking, .device = device};
    return comm;
}

void handle_refuse(const char *function, ncclComm_t comm)
{
    fail(ncclInvalidArgument, "%s: the communicator %s", function, comm ? "was destroyed or aborted" : "is null");
}

void handle_close(ncclComm_t comm)
{
    atomic_fetch_or(&comm->users, HANDLE_CLOSED);
}

unsigned handle_users(ncclComm_t comm)
{
    return comm->users & ~HANDLE_CLOSED;
}

/* A destroy takes no request, but a group does. */
static void destroy_in_haste(tutti_comm *core)
{
    tutti_request_options options = TUTTI_REQUEST_OPTIONS_INIT;
    options.mode = TUTTI_BLOCKING;
    options.timeout_ms = ABORT_GRACE_MS;
    tutti_request *request;
    if (tutti_request_create(NULL, &options, &request) != TUTTI_OK)
        tutti_comm_abort(core, "ncclCommAbort");
    tutti_group_start();
    tutti_comm_destroy(core);
    tutti_group_end(request);
    tutti_request_destroy(request);
}

ncclResult_t handle_retire(ncclComm_t comm, ncclResult_t result)
{
    tutti_status status = TUTTI_OK;
    if (comm->aborted && comm->core)
        destroy_in_haste(comm->core);
    else
        status = tutti_comm_destroy(comm->core);
    for (item *i = LIST_FIRST(&comm->items), *next; i; i = next) {
        next = LIST_NEXT(i, link);
        free(i);
    }
    lock();
    STAILQ_INSERT_TAIL(&retired, comm, retired_link);
    retired_count++;
    unlock();
    return result == ncclSuccess ? result_of(status) : result;
}

ncclResult_t handle_check_ready(const char *function, ncclComm_t comm)
{
    static const char *const reasons[] = {
        [HANDLE_UNBORN] = "is still being made: end its group first",
        [HANDLE_STILLBORN] = "could not be made",
        [HANDLE_FINALIZED] = "was finalized",
        [HANDLE_REVOKED] = "was revoked or shrunk",
    };
    const char *reason = reasons[comm->state];
    return reason ? fail(ncclInvalidUsage, "%s: the communicator %s", function, reason) : ncclSuccess;
}

ncclResult_t handle_add_item(ncclComm_t comm, item *made)
{
    static unsigned made_count;
    item *kept = malloc(sizeof *kept);
    if (!kept)
        return fail_memory();
    lock();
    made->number = ncclNumOps + (int)(made_count++ % (ncclMaxRedOp - ncclNumOps));
    *kept = *made;
    LIST_INSERT_HEAD(&comm->items, kept, link);
    unlock();
    return ncclSuccess;
}

ncclResult_t handle_find_item(const char *function, ncclComm_t comm, bool remove, item *wanted)
{
    static const char *const names[] = {
        [ITEM_OPERATOR] = "an operator", [ITEM_REGISTRATION] = "a registration", [ITEM_WINDOW] = "a window"};
    lock();
    item *found = LIST_FIRST(&comm->items);
    while (found && (found->kind != wanted->kind || found->number != wanted->number))
        found = LIST_NEXT(found, link);
    if (found)
        *wanted = *found;
    if (found && remove)
        LIST_REMOVE(found, link);
    unlock();
    if (!found)
        return fail(ncclInvalidArgument, "%s: %d is not %s of this communicator", function, wanted->number,
                    names[wanted->kind]);
    if (remove)
        free(found);
    return ncclSuccess;
}
