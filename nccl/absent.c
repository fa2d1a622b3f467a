/* What has no meaning on Tutti. It is here so that linked programs load, and each function says why it fails. */
#include "errors.h"

#include <stdio.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

#define ABSENT(result, reason, name, ...)                                                                              \
    EXPORT(name, __VA_ARGS__)                                                                                          \
    {                                                                                                                  \
        return fail(result, #name ": " reason);                                                                        \
    }

#define ONE_SIDED(...) ABSENT(ncclInvalidUsage, "Tutti has no one-sided calls: use ncclSend and ncclRecv", __VA_ARGS__)
ONE_SIDED(ncclPutSignal, const void *src, size_t count, ncclDataType_t type, int peer, ncclWindow_t window,
          size_t offset, int signal, int context, unsigned flags, ncclComm_t comm, cudaStream_t stream)
ONE_SIDED(ncclSignal, int peer, int signal, int context, unsigned flags, ncclComm_t comm, cudaStream_t stream)
ONE_SIDED(ncclWaitSignal, int count, ncclWaitSignalDesc_t *signals, ncclComm_t comm, cudaStream_t stream)

#define SUSPENSION(...)                                                                                                \
    ABSENT(ncclInvalidUsage, "Tutti neither suspends nor counts a communicator's memory", __VA_ARGS__)
SUSPENSION(ncclCommSuspend, ncclComm_t comm, int flags)
SUSPENSION(ncclCommResume, ncclComm_t comm)
SUSPENSION(ncclCommMemStats, ncclComm_t comm, ncclCommMemStat_t stat, uint64_t *value)

EXPORT(ncclSetEncryption, const ncclEncryptionConfig_t *config)
{
    TRY(check_given(__func__, config, "the configuration"));
    TRY(check_initialized(__func__, config->size, config->magic, "NCCL_ENCRYPTION_CONFIG_INITIALIZER"));
    if (config->mode != NCCL_ENCRYPTION_MODE_NONE)
        return fail(ncclInvalidUsage, "%s: Tutti authenticates its connections, but does not encrypt them", __func__);
    return ncclSuccess;
}

/* ---- Parameters ---- */

#define NO_PARAMETERS "Tutti has none of NCCL's parameters: `tutti info` shows its settings"
#define PARAMETER(...) ABSENT(ncclInvalidArgument, NO_PARAMETERS, __VA_ARGS__)
PARAMETER(ncclParamBind, ncclParamHandle_t *parameter, const char *key)
PARAMETER(ncclParamGetParameter, const char *key, const char **value, int *bytes)
PARAMETER(ncclParamGet, ncclParamHandle_t parameter, void *value, int capacity, int *bytes)
PARAMETER(ncclParamGetStr, ncclParamHandle_t parameter, const char **value)
PARAMETER(ncclParamGetI8, ncclParamHandle_t parameter, int8_t *value)
PARAMETER(ncclParamGetI16, ncclParamHandle_t parameter, int16_t *value)
PARAMETER(ncclParamGetI32, ncclParamHandle_t parameter, int32_t *value)
PARAMETER(ncclParamGetI64, ncclParamHandle_t parameter, int64_t *value)
PARAMETER(ncclParamGetU8, ncclParamHandle_t parameter, uint8_t *value)
PARAMETER(ncclParamGetU16, ncclParamHandle_t parameter, uint16_t *value)
PARAMETER(ncclParamGetU32, ncclParamHandle_t parameter, uint32_t *value)
PARAMETER(ncclParamGetU64, ncclParamHandle_t parameter, uint64_t *value)

EXPORT(ncclParamGetAllParameterKeys, const char ***keys, int *count)
{
    static const char *none;
    TRY(check_given(__func__, keys, "the place for the keys"));
    TRY(check_given(__func__, count, "the place for their number"));
    *keys = &none;
    *count = 0;
    return ncclSuccess;
}

EXPORT_AS(void, ncclParamDumpAll, void)
{
    fputs("tutti: " NO_PARAMETERS "\n", stderr);
}

/* ---- The host's side of nccl_device.h ----
 *
 * These read no argument, and in C the caller cleans up after its own, so they need none of that header's types. */

#define NO_DEVICE_API "Tutti does not serve NCCL's device interface"
#define DEVICE_API(name) ABSENT(ncclInvalidUsage, NO_DEVICE_API, name, void)
DEVICE_API(ncclCommQueryProperties)
DEVICE_API(ncclDevCommCreate)
DEVICE_API(ncclDevCommDestroy)
DEVICE_API(ncclGetCftDeviceLeInfo)
DEVICE_API(ncclGetLsaDevicePointer)
DEVICE_API(ncclGetLsaMultimemDevicePointer)
DEVICE_API(ncclGetMultimemDeviceLeInfo)
DEVICE_API(ncclGetMultimemDevicePointer)
DEVICE_API(ncclGetPeerDeviceLeInfo)
DEVICE_API(ncclGetPeerDevicePointer)
DEVICE_API(ncclGinBarrierCreateRequirement)
DEVICE_API(ncclGinInboxA2ACreateRequirement)
DEVICE_API(ncclGinOutboxCreateRequirement)
DEVICE_API(ncclLLA2ACreateRequirement)
DEVICE_API(ncclLsaBarrierCreateRequirement)

typedef struct {
    int size;
    int rank;
    int stride;
} team;

/* These have no result to fail with. They give a team of nobody, or -1. */
#define DEVICE_QUERY(type, name, nothing)                                                                              \
    EXPORT_AS(type, name, void)                                                                                        \
    {                                                                                                                  \
        fail(ncclInvalidUsage, #name ": " NO_DEVICE_API);                                                              \
        return nothing;                                                                                                \
    }
DEVICE_QUERY(team, ncclTeamWorld, (team){0})
DEVICE_QUERY(team, ncclTeamLsa, (team){0})
DEVICE_QUERY(team, ncclTeamRail, (team){0})
DEVICE_QUERY(team, ncclTeamCft, (team){0})
DEVICE_QUERY(team, ncclTeamCftMultimem, (team){0})
DEVICE_QUERY(int, ncclTeamRankToWorld, -1)
DEVICE_QUERY(int, ncclTeamRankToLsa, -1)
DEVICE_QUERY(int, ncclLLA2ACalcSlots, -1)

/* NOLINTEND(misc-unused-parameters) */
