/* What users make besides communicators: operators, memory, registrations and windows. */
#include "handle.h"

#include <string.h>

static ncclResult_t add(const char *function, ncclComm_t comm, item *made)
{
    TRY(handle_enter(function, comm));
    return handle_leave(comm, handle_add_item(comm, made));
}

static ncclResult_t find(const char *function, ncclComm_t comm, bool remove, item *wanted)
{
    TRY(handle_enter(function, comm));
    return handle_leave(comm, handle_find_item(function, comm, remove, wanted));
}

/* ---- Operators ---- */

EXPORT(ncclRedOpCreatePreMulSum, ncclRedOp_t *op, void *scalar, ncclDataType_t type, ncclScalarResidence_t residence,
       ncclComm_t comm)
{
    TRY(check_given(__func__, op, "the place for the operator"));
    TRY(check_given(__func__, scalar, "the scalar"));
    if ((unsigned)type >= ncclNumTypes)
        return fail(ncclInvalidArgument, "%s: %d is not a type", __func__, (int)type);
    item made = {.kind = ITEM_OPERATOR, .factor.type = type};
    if (residence == ncclScalarDevice)
        made.factor.address = scalar;
    else if (residence == ncclScalarHostImmediate)
        memcpy(&made.factor.value, scalar, tutti_type_bytes((tutti_type)type));
    else
        return fail(ncclInvalidArgument, "%s: %d is not a residence", __func__, (int)residence);
    TRY(add(__func__, comm, &made));
    *op = (ncclRedOp_t)made.number;
    return ncclSuccess;
}

EXPORT(ncclRedOpDestroy, ncclRedOp_t op, ncclComm_t comm)
{
    if ((unsigned)op < ncclNumOps)
        return fail(ncclInvalidArgument, "%s: operator %d is built in", __func__, (int)op);
    return find(__func__, comm, true, &(item){.kind = ITEM_OPERATOR, .number = (int)op});
}

/* ---- Memory ---- */

EXPORT(ncclMemAlloc, void **memory, size_t bytes)
{
    return result_of(tutti_memory_alloc(TUTTI_MEMORY_DETECT, bytes, memory));
}

EXPORT(ncclMemFree, void *memory)
{
    return result_of(tutti_memory_free(memory));
}

/* Tutti needs no registration, so one is only a record. Its handle is its number. */
static ncclResult_t enrol(const char *function, ncclComm_t comm, item_kind kind, void *memory, size_t bytes,
                          void *handle)
{
    TRY(check_given(function, handle, "the place for the handle"));
    if (bytes)
        TRY(check_given(function, memory, "the buffer"));
    item made = {.kind = kind, .memory = memory};
    TRY(add(function, comm, &made));
    memcpy(handle, &(intptr_t){made.number}, sizeof(intptr_t));
    return ncclSuccess;
}

static item item_of(item_kind kind, const void *handle)
{
    return (item){.kind = kind, .number = (uintptr_t)handle <= INT_MAX ? (int)(uintptr_t)handle : -1};
}

static ncclResult_t withdraw(const char *function, ncclComm_t comm, item_kind kind, const void *handle)
{
    item wanted = item_of(kind, handle);
    return handle ? find(function, comm, true, &wanted) : ncclSuccess;
}

EXPORT(ncclCommRegister, ncclComm_t comm, void *memory, size_t bytes, void **handle)
{
    return enrol(__func__, comm, ITEM_REGISTRATION, memory, bytes, handle);
}

EXPORT(ncclCommDeregister, ncclComm_t comm, void *handle)
{
    return withdraw(__func__, comm, ITEM_REGISTRATION, handle);
}

EXPORT(ncclCommWindowRegister, ncclComm_t comm, void *memory, size_t bytes, ncclWindow_t *window, int flags)
{
    (void)flags;
    return enrol(__func__, comm, ITEM_WINDOW, memory, bytes, window);
}

EXPORT(ncclCommWindowDeregister, ncclComm_t comm, ncclWindow_t window)
{
    return withdraw(__func__, comm, ITEM_WINDOW, window);
}

EXPORT(ncclWinGetUserPtr, ncclComm_t comm, ncclWindow_t window, void **memory)
{
    TRY(check_given(__func__, memory, "the place for the pointer"));
    item wanted = item_of(ITEM_WINDOW, window);
    TRY(find(__func__, comm, false, &wanted));
    *memory = wanted.memory;
    return ncclSuccess;
}
