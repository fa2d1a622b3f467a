/* NCCL's host interface, as Tutti's libnccl.so.2 serves it. The names, values and layouts are those of NCCL 2.32.7, so
 * a program built with either header runs on either library. This one needs no CUDA.
 *
 * Buffers are host or CUDA memory. A call on host buffers ignores its stream, and is complete when it succeeds.
 * Counts are in elements. ncclGetLastError() describes each failure.
 *
 * SPDX-License-Identifier: Apache-2.0 */
#ifndef NCCL_H_
#define NCCL_H_

#include <limits.h>
#include <stddef.h>
#include <stdint.h>

#define NCCL_MAJOR 2
#define NCCL_MINOR 32
#define NCCL_PATCH 7
#define NCCL_SUFFIX ""
#define NCCL_VERSION_CODE 23207
#define NCCL_VERSION(major, minor, patch)                                                                              \
    ((major) * ((major) <= 2 && (minor) <= 8 ? 1000 : 10000) + 100 * (minor) + (patch))

#ifdef __cplusplus
extern "C" {
#endif

/* CUDA's headers may come before or after these. */
typedef struct CUstream_st *cudaStream_t;
typedef struct CUevent_st *cudaEvent_t;

/* ---- Errors ---- */

typedef enum {
    ncclSuccess,
    ncclUnhandledCudaError,
    ncclSystemError,
    ncclInternalError,
    ncclInvalidArgument,
    ncclInvalidUsage, /* also ranks whose calls disagree, and what Tutti does not serve */
    ncclRemoteError,  /* a rank died, left or aborted */
    ncclInProgress,   /* not an error: poll ncclCommGetAsyncError() */
    ncclTimeout,
    ncclNumResults
} ncclResult_t;

typedef struct ncclComm *ncclComm_t;
#define NCCL_COMM_NULL NULL

ncclResult_t ncclGetVersion(int *version);
const char *ncclGetErrorString(ncclResult_t result);

/* This thread's last failure or, if it has had none, the process's. `comm` is not read. */
const char *ncclGetLastError(ncclComm_t comm);

/* Has nothing to do: NCCL_DEBUG, which prints failures, is read at each. */
void ncclResetDebugInit(void);

/* ---- Configurations ----
 *
 * Each starts from its initializer. Fields without a comment tune NCCL's own kernels and networks, and do nothing. */

#define NCCL_API_MAGIC 0xcafebeef
#define NCCL_CONFIG_UNDEF_INT INT_MIN
#define NCCL_CONFIG_UNDEF_PTR NULL
#define NCCL_UNDEF_FLOAT (-1.0f)

#define NCCL_CTA_POLICY_DEFAULT 0
#define NCCL_CTA_POLICY_EFFICIENCY 1
#define NCCL_CTA_POLICY_ZERO 2

typedef enum {
    ncclHostCftDefault = INT_MIN,
    ncclHostCftEnable = 1,
    ncclHostCftDisable,
    ncclHostCftFallback
} ncclHostCftMode_t;

typedef enum {
    ncclNvlsHostModeDefault = INT_MIN,
    ncclNvlsHostModeEnable = 0,
    ncclNvlsHostModeDisableTransport,
    ncclNvlsHostModeDisableSymmetricMultimem,
    ncclNvlsHostModeDisable = INT_MAX
} ncclNvlsHostMode_t;

typedef struct ncclConfig_v23100 {
    size_t size;
    unsigned magic, version;
    int blocking; /* with 0, calls may return ncclInProgress; an offspring takes its parent's by default */
    int cgaClusterSize, minCTAs, maxCTAs;
    const char *netName;
    int splitShare, trafficClass;
    const char *commName; /* shown in messages; a split or shrink is named after its parent instead */
    int collnetEnable, CTAPolicy, shrinkShare, nvlsCTAs, nChannelsPerNetPeer, nvlinkCentricSched, graphUsageMode;
    int numRmaCtx, maxP2pPeers, graphStreamOrdering, launchOrderImplicit, numRmaSig, rmaEagerInit, hostCftMode;
    int nvlsHostMode;
} ncclConfig_t;

#define NCCL_CONFIG_INITIALIZER                                                                                        \
    {                                                                                                                  \
        sizeof(ncclConfig_t), NCCL_API_MAGIC, NCCL_VERSION_CODE, INT_MIN, INT_MIN, INT_MIN, INT_MIN, NULL, INT_MIN,    \
            INT_MIN, NULL, INT_MIN, INT_MIN, INT_MIN, INT_MIN, INT_MIN, INT_MIN, INT_MIN, INT_MIN, INT_MIN, INT_MIN,   \
            INT_MIN, INT_MIN, INT_MIN, INT_MIN, INT_MIN                                                                \
    }

typedef struct ncclConfigExt {
    struct ncclConfigExt *next;
    struct {
        int vendorId, optionId;
    } key;
    union {
        int i;
        const char *s;
        void *raw;
    } val;
} ncclConfigExt_t;

typedef struct ncclCollConfig_v23200 {
    size_t size;
    unsigned magic, version;
    ncclConfigExt_t *ext;
    int minCTAs, maxCTAs, nvlsCTAs, cgaClusterSize;
    const char *algSelection; /* refused, unless it is empty or `forceAlgSelection` is 0 */
    int forceAlgSelection, CTAPolicy;
    uint64_t userProfilerTag;
    cudaEvent_t launchCompletionEvent; /* refused, unless it is null */
} ncclCollConfig_t;

#define NCCL_COLLCONFIG_INITIALIZER                                                                                    \
    {                                                                                                                  \
        sizeof(ncclCollConfig_t), NCCL_API_MAGIC, NCCL_VERSION_CODE, NULL, INT_MIN, INT_MIN, INT_MIN, INT_MIN, NULL,   \
            1, INT_MIN, 0, NULL                                                                                        \
    }

/* ---- Making communicators ----
 *
 * A null `config` means the defaults. Any number of ranks may share a device, or have none. */

#define NCCL_UNIQUE_ID_BYTES 128
#define NCCL_SPLIT_NOCOLOR (-1)
#define NCCL_SHRINK_DEFAULT 0
#define NCCL_SHRINK_ABORT 1 /* first ends the calls that are running */

/* Plain bytes that serve one join. They hold a secret, and whoever has them can join. */
typedef struct {
    char internal[NCCL_UNIQUE_ID_BYTES];
} ncclUniqueId;

ncclResult_t ncclGetUniqueId(ncclUniqueId *id);
ncclResult_t ncclCommInitRank(ncclComm_t *comm, int size, ncclUniqueId id, int rank);
ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int size, ncclUniqueId id, int rank, ncclConfig_t *config);
ncclResult_t ncclCommInitRankScalable(ncclComm_t *comm, int size, int rank, int id_count, ncclUniqueId *ids,
                                      ncclConfig_t *config);

/* Makes all ranks in this process. Null `devices` count up from 0. */
ncclResult_t ncclCommInitAll(ncclComm_t *comms, int size, const int *devices);

/* Ranks of one colour form a part, ordered by key and then by rank. NCCL_SPLIT_NOCOLOR gives a null part. */
ncclResult_t ncclCommSplit(ncclComm_t comm, int color, int key, ncclComm_t *part, ncclConfig_t *config);

/* Called by the ranks that stay. Leaves out the dead too, and revokes `comm`. */
ncclResult_t ncclCommShrink(ncclComm_t comm, int *excluded, int excluded_count, ncclComm_t *survivors,
                            ncclConfig_t *config, int flags);

/* One old rank makes the id and passes it. Old ranks pass rank -1; new ones pass the id, their rank and no `comm`. */
ncclResult_t ncclCommGetUniqueId(ncclComm_t comm, ncclUniqueId *id);
ncclResult_t ncclCommGrow(ncclComm_t comm, int size, const ncclUniqueId *id, int rank, ncclComm_t *grown,
                          ncclConfig_t *config);

/* ---- Asking and ending communicators ---- */

#define NCCL_REVOKE_DEFAULT 0

ncclResult_t ncclCommCount(ncclComm_t comm, int *size);
ncclResult_t ncclCommUserRank(ncclComm_t comm, int *rank);
ncclResult_t ncclCommCuDevice(ncclComm_t comm, int *device);

/* These three may be called from any thread, at any time. After a revoke, only split, shrink and destroy work. */
ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *state);
ncclResult_t ncclCommRevoke(ncclComm_t comm, int flags);
ncclResult_t ncclCommAbort(ncclComm_t comm); /* ends the calls that are running, and frees `comm` */

/* Neither waits for other ranks to do the same. */
ncclResult_t ncclCommFinalize(ncclComm_t comm);
ncclResult_t ncclCommDestroy(ncclComm_t comm);

/* ---- Memory ---- */

typedef struct ncclWindow_vidmem *ncclWindow_t;
#define NCCL_WIN_DEFAULT 0
#define NCCL_WIN_COLL_SYMMETRIC 1
#define NCCL_WIN_STRICT_ORDERING 2
#define NCCL_WIN_GIN_ONLY 4
#define NCCL_WIN_CFT_COUNTED 8
#define NCCL_WIN_REQUIRED_ALIGNMENT 4096

/* CUDA memory on the current device, or host memory where there is no GPU. */
ncclResult_t ncclMemAlloc(void **memory, size_t bytes);
ncclResult_t ncclMemFree(void *memory);

/* Calls treat registered memory like any other. */
ncclResult_t ncclCommRegister(ncclComm_t comm, void *memory, size_t bytes, void **handle);
ncclResult_t ncclCommDeregister(ncclComm_t comm, void *handle);
ncclResult_t ncclCommWindowRegister(ncclComm_t comm, void *memory, size_t bytes, ncclWindow_t *window, int flags);
ncclResult_t ncclCommWindowDeregister(ncclComm_t comm, ncclWindow_t window);
ncclResult_t ncclWinGetUserPtr(ncclComm_t comm, ncclWindow_t window, void **memory);

/* ---- Types and operators ---- */

typedef enum {
    ncclInt8,
    ncclUint8,
    ncclInt32,
    ncclUint32,
    ncclInt64,
    ncclUint64,
    ncclFloat16,
    ncclFloat32,
    ncclFloat64,
    ncclBfloat16,
    ncclFloat8e4m3,
    ncclFloat8e5m2,
    ncclNumTypes,
    ncclChar = ncclInt8,
    ncclInt = ncclInt32,
    ncclHalf = ncclFloat16,
    ncclFloat = ncclFloat32,
    ncclDouble = ncclFloat64
} ncclDataType_t;

typedef enum { ncclSum, ncclProd, ncclMax, ncclMin, ncclAvg, ncclNumOps, ncclMaxRedOp = INT_MAX } ncclRedOp_t;
typedef enum { ncclNumOps_dummy = ncclNumOps } ncclRedOp_dummy_t;

typedef enum {
    ncclScalarDevice,       /* read by each call, after the work on its stream; host memory will do */
    ncclScalarHostImmediate /* read at once */
} ncclScalarResidence_t;

/* Sums after multiplying this rank's elements by `*scalar`. Calls that were already made outlive the operator. */
ncclResult_t ncclRedOpCreatePreMulSum(ncclRedOp_t *op, void *scalar, ncclDataType_t type,
                                      ncclScalarResidence_t residence, ncclComm_t comm);
ncclResult_t ncclRedOpDestroy(ncclRedOp_t op, ncclComm_t comm);

/* ---- Collectives ----
 *
 * Where a buffer holds a block per rank, `count` is that of one block. A call is in place when its buffers are the
 * same, or when the smaller is this rank's block of the larger. */

ncclResult_t ncclAllReduce(const void *src, void *dst, size_t count, ncclDataType_t type, ncclRedOp_t op,
                           ncclComm_t comm, cudaStream_t stream);
ncclResult_t ncclAllReduceConfig(const void *src, void *dst, size_t count, ncclDataType_t type, ncclRedOp_t op,
                                 ncclComm_t comm, cudaStream_t stream, const ncclCollConfig_t *config);

ncclResult_t ncclReduce(const void *src, void *dst, size_t count, ncclDataType_t type, ncclRedOp_t op, int root,
                        ncclComm_t comm, cudaStream_t stream);
ncclResult_t ncclReduceConfig(const void *src, void *dst, size_t count, ncclDataType_t type, ncclRedOp_t op, int root,
                              ncclComm_t comm, cudaStream_t stream, const ncclCollConfig_t *config);

ncclResult_t ncclReduceScatter(const void *src, void *dst, size_t count, ncclDataType_t type, ncclRedOp_t op,
                               ncclComm_t comm, cudaStream_t stream);
ncclResult_t ncclReduceScatterConfig(const void *src, void *dst, size_t count, ncclDataType_t type, ncclRedOp_t op,
                                     ncclComm_t comm, cudaStream_t stream, const ncclCollConfig_t *config);

ncclResult_t ncclBroadcast(const void *src, void *dst, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                           cudaStream_t stream);
ncclResult_t ncclBroadcastConfig(const void *src, void *dst, size_t count, ncclDataType_t type, int root,
                                 ncclComm_t comm, cudaStream_t stream, const ncclCollConfig_t *config);
ncclResult_t ncclBcast(void *buffer, size_t count, ncclDataType_t type, int root, ncclComm_t comm, cudaStream_t stream);

ncclResult_t ncclAllGather(const void *src, void *dst, size_t count, ncclDataType_t type, ncclComm_t comm,
                           cudaStream_t stream);
ncclResult_t ncclAllGatherConfig(const void *src, void *dst, size_t count, ncclDataType_t type, ncclComm_t comm,
                                 cudaStream_t stream, const ncclCollConfig_t *config);

ncclResult_t ncclAlltoAll(const void *src, void *dst, size_t count, ncclDataType_t type, ncclComm_t comm,
                          cudaStream_t stream);
ncclResult_t ncclAlltoAllConfig(const void *src, void *dst, size_t count, ncclDataType_t type, ncclComm_t comm,
                                cudaStream_t stream, const ncclCollConfig_t *config);

ncclResult_t ncclGather(const void *src, void *dst, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                        cudaStream_t stream);
ncclResult_t ncclGatherConfig(const void *src, void *dst, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                              cudaStream_t stream, const ncclCollConfig_t *config);

ncclResult_t ncclScatter(const void *src, void *dst, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                         cudaStream_t stream);
ncclResult_t ncclScatterConfig(const void *src, void *dst, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                               cudaStream_t stream, const ncclCollConfig_t *config);

/* ---- Messages and groups ---- */

/* The two sides agree on count and type. A send may wait for its receive, so ranks that swap data use a group. */
ncclResult_t ncclSend(const void *src, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream);
ncclResult_t ncclRecv(void *dst, size_t count, ncclDataType_t type, int peer, ncclComm_t comm, cudaStream_t stream);

/* Calls between these start together at the outermost end, which reports their first failure. */
ncclResult_t ncclGroupStart(void);
ncclResult_t ncclGroupEnd(void);

/* ---- Not served: these fail, and say why ---- */

typedef struct ncclSimInfo_v22200 {
    size_t size;
    unsigned magic, version;
    float estimatedTime;
} ncclSimInfo_t;

#define NCCL_SIM_INFO_INITIALIZER                                                                                      \
    {                                                                                                                  \
        sizeof(ncclSimInfo_t), 0x74685283, NCCL_VERSION_CODE, NCCL_UNDEF_FLOAT                                         \
    }

/* Still ends the group, and drops its calls. */
ncclResult_t ncclGroupSimulateEnd(ncclSimInfo_t *info);

#define NCCL_SUSPEND_MEM 1
typedef enum {
    ncclStatGpuMemSuspend,
    ncclStatGpuMemSuspended,
    ncclStatGpuMemPersist,
    ncclStatGpuMemTotal
} ncclCommMemStat_t;

ncclResult_t ncclCommSuspend(ncclComm_t comm, int flags);
ncclResult_t ncclCommResume(ncclComm_t comm);
ncclResult_t ncclCommMemStats(ncclComm_t comm, ncclCommMemStat_t stat, uint64_t *value);

typedef struct {
    int opCnt, peer, sigIdx, ctx;
} ncclWaitSignalDesc_t;

ncclResult_t ncclPutSignal(const void *src, size_t count, ncclDataType_t type, int peer, ncclWindow_t window,
                           size_t offset, int signal, int context, unsigned flags, ncclComm_t comm,
                           cudaStream_t stream);
ncclResult_t ncclSignal(int peer, int signal, int context, unsigned flags, ncclComm_t comm, cudaStream_t stream);
ncclResult_t ncclWaitSignal(int count, ncclWaitSignalDesc_t *signals, ncclComm_t comm, cudaStream_t stream);

typedef enum { NCCL_ENCRYPTION_MODE_NONE, NCCL_ENCRYPTION_MODE_PSK } ncclEncryptionMode_t;

typedef struct ncclEncryptionConfig_v23200 {
    size_t size;
    unsigned magic, version;
    int mode;
    const char *psk;
} ncclEncryptionConfig_t;

#define NCCL_ENCRYPTION_CONFIG_INITIALIZER                                                                             \
    {                                                                                                                  \
        sizeof(ncclEncryptionConfig_t), NCCL_API_MAGIC, NCCL_VERSION_CODE, NCCL_ENCRYPTION_MODE_NONE, NULL             \
    }

/* Succeeds for NCCL_ENCRYPTION_MODE_NONE alone. */
ncclResult_t ncclSetEncryption(const ncclEncryptionConfig_t *config);

/* There are no parameters: the list of keys is empty, and every key is unknown. */
typedef struct ncclParamHandle *ncclParamHandle_t;

ncclResult_t ncclParamGetAllParameterKeys(const char ***keys, int *count);
ncclResult_t ncclParamGetParameter(const char *key, const char **value, int *bytes);
ncclResult_t ncclParamBind(ncclParamHandle_t *parameter, const char *key);
ncclResult_t ncclParamGet(ncclParamHandle_t parameter, void *value, int capacity, int *bytes);
ncclResult_t ncclParamGetStr(ncclParamHandle_t parameter, const char **value);
ncclResult_t ncclParamGetI8(ncclParamHandle_t parameter, int8_t *value);
ncclResult_t ncclParamGetI16(ncclParamHandle_t parameter, int16_t *value);
ncclResult_t ncclParamGetI32(ncclParamHandle_t parameter, int32_t *value);
ncclResult_t ncclParamGetI64(ncclParamHandle_t parameter, int64_t *value);
ncclResult_t ncclParamGetU8(ncclParamHandle_t parameter, uint8_t *value);
ncclResult_t ncclParamGetU16(ncclParamHandle_t parameter, uint16_t *value);
ncclResult_t ncclParamGetU32(ncclParamHandle_t parameter, uint32_t *value);
ncclResult_t ncclParamGetU64(ncclParamHandle_t parameter, uint64_t *value);
void ncclParamDumpAll(void);

/* ---- For profilers: each function again, as pncclName ---- */

/* clang-format off */
#define PNCCL_(name) extern __typeof__(nccl##name) pnccl##name;
PNCCL_(GetVersion) PNCCL_(GetErrorString) PNCCL_(GetLastError) PNCCL_(ResetDebugInit) PNCCL_(GetUniqueId)
PNCCL_(CommInitRank) PNCCL_(CommInitRankConfig) PNCCL_(CommInitRankScalable) PNCCL_(CommInitAll) PNCCL_(CommSplit)
PNCCL_(CommShrink) PNCCL_(CommGetUniqueId) PNCCL_(CommGrow) PNCCL_(CommCount) PNCCL_(CommUserRank) PNCCL_(CommCuDevice)
PNCCL_(CommGetAsyncError) PNCCL_(CommRevoke) PNCCL_(CommAbort) PNCCL_(CommFinalize) PNCCL_(CommDestroy) PNCCL_(MemAlloc)
PNCCL_(MemFree) PNCCL_(CommRegister) PNCCL_(CommDeregister) PNCCL_(CommWindowRegister) PNCCL_(CommWindowDeregister)
PNCCL_(WinGetUserPtr) PNCCL_(RedOpCreatePreMulSum) PNCCL_(RedOpDestroy) PNCCL_(AllReduce) PNCCL_(AllReduceConfig)
PNCCL_(Reduce) PNCCL_(ReduceConfig) PNCCL_(ReduceScatter) PNCCL_(ReduceScatterConfig) PNCCL_(Broadcast)
PNCCL_(BroadcastConfig) PNCCL_(Bcast) PNCCL_(AllGather) PNCCL_(AllGatherConfig) PNCCL_(AlltoAll) PNCCL_(AlltoAllConfig)
PNCCL_(Gather) PNCCL_(GatherConfig) PNCCL_(Scatter) PNCCL_(ScatterConfig) PNCCL_(Send) PNCCL_(Recv) PNCCL_(GroupStart)
PNCCL_(GroupEnd) PNCCL_(GroupSimulateEnd) PNCCL_(CommSuspend) PNCCL_(CommResume) PNCCL_(CommMemStats) PNCCL_(PutSignal)
PNCCL_(Signal) PNCCL_(WaitSignal) PNCCL_(SetEncryption) PNCCL_(ParamGetAllParameterKeys) PNCCL_(ParamGetParameter)
PNCCL_(ParamBind) PNCCL_(ParamGet) PNCCL_(ParamGetStr) PNCCL_(ParamGetI8) PNCCL_(ParamGetI16) PNCCL_(ParamGetI32)
PNCCL_(ParamGetI64) PNCCL_(ParamGetU8) PNCCL_(ParamGetU16) PNCCL_(ParamGetU32) PNCCL_(ParamGetU64) PNCCL_(ParamDumpAll)
#undef PNCCL_
/* clang-format on */

#ifdef __cplusplus
}
#endif
#endif
