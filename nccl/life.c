#include "life.h"

#include <unistd.h>

/* ---- Asking ---- */

ncclResult_t life_await_core(const char *function, ncclComm_t comm)
{
    if (comm->state < HANDLE_READY)
        TRY(batch_settle(comm, true));
    return comm->state < HANDLE_READY ? handle_check_ready(function, comm) : ncclSuccess;
}

static ncclResult_t ask(const char *function, ncclComm_t comm, int (*question)(const tutti_comm *), int *answer)
{
    TRY(check_given(function, answer, "the place for the answer"));
    TRY(handle_enter(function, comm));
    ncclResult_t result = life_await_core(function, comm);
    if (result == ncclSuccess)
        *answer = question(comm->core);
    return handle_leave(comm, result);
}

EXPORT(ncclCommCount, ncclComm_t comm, int *size)
{
    return ask(__func__, comm, tutti_size, size);
}

EXPORT(ncclCommUserRank, ncclComm_t comm, int *rank)
{
    return ask(__func__, comm, tutti_rank, rank);
}

EXPORT(ncclCommCuDevice, ncclComm_t comm, int *device)
{
    TRY(check_given(__func__, device, "the place for the answer"));
    TRY(handle_enter(__func__, comm));
    *device = comm->device;
    return handle_leave(comm, ncclSuccess);
}

static ncclResult_t health(const char *function, ncclComm_t comm)
{
    TRY(batch_settle(comm, false));
    handle_state state = comm->state;
    switch (state) {
    case HANDLE_UNBORN:
        return ncclInProgress;
    case HANDLE_STILLBORN:
        return handle_check_ready(function, comm);
    case HANDLE_READY:
        return result_of(tutti_comm_check(comm->core));
    default:
        return ncclSuccess;
    }
}

EXPORT(ncclCommGetAsyncError, ncclComm_t comm, ncclResult_t *state)
{
    TRY(check_given(__func__, state, "the place for the answer"));
    TRY(handle_enter(__func__, comm));
    *state = health(__func__, comm);
    return handle_leave(comm, ncclSuccess);
}

/* ---- Ending ---- */

ncclResult_t life_revoke(const char *function, ncclComm_t comm, bool interrupt)
{
    TRY(life_await_core(function, comm));
    handle_state before = HANDLE_READY;
    bool first = atomic_compare_exchange_strong(&comm->state, &before, HANDLE_REVOKED);
    if (before == HANDLE_FINALIZED)
        return handle_check_ready(function, comm);
    if (interrupt)
        tutti_comm_abort(comm->core, function);
    /* Two threads that both waited for the other to leave would wait for ever. */
    while (first && interrupt && handle_users(comm) > 1 + batch_entries(comm)) {
        batch_drop(comm);
        usleep(100);
    }
    batch_drop(comm);
    return ncclSuccess;
}

EXPORT(ncclCommRevoke, ncclComm_t comm, int flags)
{
    if (flags != NCCL_REVOKE_DEFAULT)
        return fail(ncclInvalidArgument, "%s: the flags are %d, not NCCL_REVOKE_DEFAULT", __func__, flags);
    if (!comm)
        return ncclSuccess;
    TRY(handle_enter(__func__, comm));
    return handle_leave(comm, life_revoke(__func__, comm, true));
}

static ncclResult_t finalize(const char *function, ncclComm_t comm)
{
    TRY(batch_settle(comm, true));
    handle_state ready = HANDLE_READY;
    return atomic_compare_exchange_strong(&comm->state, &ready, HANDLE_FINALIZED) ? ncclSuccess
                                                                                  : handle_check_ready(function, comm);
}

EXPORT(ncclCommFinalize, ncclComm_t comm)
{
    if (!comm)
        return ncclSuccess;
    TRY(handle_enter(__func__, comm));
    return handle_leave(comm, finalize(__func__, comm));
}

EXPORT(ncclCommDestroy, ncclComm_t comm)
{
    if (!comm)
        return ncclSuccess;
    TRY(handle_enter(__func__, comm));
    batch_drop(comm);
    handle_close(comm);
    return handle_leave(comm, ncclSuccess);
}

/* Programs also end sound communicators this way, one rank after another. So a rank that is in no call only leaves,
 * and fails just those calls of the others that need it. */
EXPORT(ncclCommAbort, ncclComm_t comm)
{
    if (!comm)
        return ncclSuccess;
    TRY(handle_enter(__func__, comm));
    batch_settle(comm, false);
    comm->aborted = true;
    handle_close(comm);
    if (handle_users(comm) > 1 && comm->state >= HANDLE_READY)
        tutti_comm_abort(comm->core, __func__);
    batch_drop(comm);
    return handle_leave(comm, ncclSuccess);
}
