/* The part of CUDA's driver that Tutti uses. It is declared here and loaded at run time, so that one binary serves
 * every machine and builds on any. After cuda.h, this header takes its types from there, for a test to compare. */
#pragma once

#include "tutti.h"

/* clang-format off */
#define CUDA_CONSTANTS(X)                                                                                              \
    X(CUDA_SUCCESS, 0)                                                                                                 \
    X(CUDA_ERROR_INVALID_VALUE, 1)                                                                                     \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2)                                                                                     \
    X(CUDA_ERROR_INVALID_CONTEXT, 201)                                                                                 \
    X(CUDA_ERROR_NOT_READY, 600)                                                                                       \
    X(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, 704)                                                                     \
    X(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, 906)                                                                         \
    X(CU_POINTER_ATTRIBUTE_CONTEXT, 1)                                                                                 \
    X(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)                                                                             \
    X(CU_POINTER_ATTRIBUTE_BUFFER_ID, 7)                                                                               \
    X(CU_POINTER_ATTRIBUTE_IS_MANAGED, 8)                                                                              \
    X(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)                                                                          \
    X(CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE, 10)                                                             \
    X(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, 11)                                                                       \
    X(CU_POINTER_ATTRIBUTE_RANGE_SIZE, 12)                                                                             \
    X(CU_MEMORYTYPE_HOST, 1)                                                                                           \
    X(CU_MEMORYTYPE_DEVICE, 2)                                                                                         \
    X(CU_MEMHOSTALLOC_PORTABLE, 1)                                                                                     \
    X(CU_STREAM_NON_BLOCKING, 1)                                                                                       \
    X(CU_STREAM_CAPTURE_STATUS_NONE, 0)                                                                                \
    X(CU_STREAM_CAPTURE_MODE_RELAXED, 2)                                                                               \
    X(CU_EVENT_DISABLE_TIMING, 2)                                                                                      \
    X(CU_EVENT_INTERPROCESS, 4)                                                                                        \
    X(CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, 1)

/* By the names that the driver exports. All are in the drivers of CUDA 11.4 and later. */
#define CUDA_FUNCTIONS(X)                                                                                              \
    X(cuInit, unsigned)                                                                                                \
    X(cuGetErrorName, CUresult, const char **)                                                                         \
    X(cuDeviceGet, CUdevice *, int)                                                                                    \
    X(cuDeviceGetUuid_v2, CUuuid *, CUdevice)                                                                          \
    X(cuDeviceTotalMem_v2, size_t *, CUdevice)                                                                         \
    X(cuDevicePrimaryCtxRetain, CUcontext *, CUdevice)                                                                 \
    X(cuCtxGetCurrent, CUcontext *)                                                                                    \
    X(cuCtxGetDevice, CUdevice *)                                                                                      \
    X(cuCtxPushCurrent_v2, CUcontext)                                                                                  \
    X(cuCtxPopCurrent_v2, CUcontext *)                                                                                 \
    X(cuCtxEnablePeerAccess, CUcontext, unsigned)                                                                      \
    X(cuThreadExchangeStreamCaptureMode, CUstreamCaptureMode *)                                                        \
    X(cuPointerGetAttributes, unsigned, CUpointer_attribute *, void **, CUdeviceptr)                                   \
    X(cuMemGetAddressRange_v2, CUdeviceptr *, size_t *, CUdeviceptr)                                                   \
    X(cuMemAlloc_v2, CUdeviceptr *, size_t)                                                                            \
    X(cuMemFree_v2, CUdeviceptr)                                                                                       \
    X(cuMemHostAlloc, void **, size_t, unsigned)                                                                       \
    X(cuMemFreeHost, void *)                                                                                           \
    X(cuMemcpyAsync, CUdeviceptr, CUdeviceptr, size_t, CUstream)                                                       \
    X(cuStreamCreate, CUstream *, unsigned)                                                                            \
    X(cuStreamDestroy_v2, CUstream)                                                                                    \
    X(cuStreamGetCtx, CUstream, CUcontext *)                                                                           \
    X(cuStreamIsCapturing, CUstream, CUstreamCaptureStatus *)                                                          \
    X(cuStreamSynchronize, CUstream)                                                                                   \
    X(cuStreamWaitEvent, CUstream, CUevent, unsigned)                                                                  \
    X(cuEventCreate, CUevent *, unsigned)                                                                              \
    X(cuEventDestroy_v2, CUevent)                                                                                      \
    X(cuEventRecord, CUevent, CUstream)                                                                                \
    X(cuEventQuery, CUevent)                                                                                           \
    X(cuIpcGetEventHandle, CUipcEventHandle *, CUevent)                                                                \
    X(cuIpcOpenEventHandle, CUevent *, CUipcEventHandle)                                                               \
    X(cuIpcGetMemHandle, CUipcMemHandle *, CUdeviceptr)                                                                \
    X(cuIpcOpenMemHandle_v2, CUdeviceptr *, CUipcMemHandle, unsigned)                                                  \
    X(cuIpcCloseMemHandle, CUdeviceptr)                                                                                \
    X(cuModuleLoadData, CUmodule *, const void *)                                                                      \
    X(cuModuleGetFunction, CUfunction *, CUmodule, const char *)                                                       \
    X(cuLaunchKernel, CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, CUstream,      \
      void **, void **)
/* clang-format on */

#ifndef CUDA_VERSION
#define CUDA_ENUMERATOR(name, value) name = (value),
enum { CUDA_CONSTANTS(CUDA_ENUMERATOR) };
#define CU_STREAM_PER_THREAD ((CUstream)2)

typedef unsigned CUresult, CUpointer_attribute, CUstreamCaptureStatus, CUstreamCaptureMode;
typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUstream_st *CUstream;
typedef struct CUevent_st *CUevent;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef struct {
    char bytes[16];
} CUuuid;
typedef struct {
    char reserved[64];
} CUipcEventHandle, CUipcMemHandle;
#endif

#define CUDA_POINTER(name, ...) CUresult (*(name))(__VA_ARGS__);
typedef struct {
    CUDA_FUNCTIONS(CUDA_POINTER)
} cuda_api;

/* Filled once either of the next two has succeeded. */
extern cuda_api cuda;

/* Loads and initialises the driver. */
tutti_status cuda_start(void);

/* Whether the process has done that already. */
bool cuda_is_running(void);

/* Fails, unless `result` is a success, with the text of `call` up to its arguments. */
tutti_status cuda_check(CUresult result, const char *call);

/* The kernels, for cuModuleLoadData(); null in a build without them. */
const void *cuda_image(void);
