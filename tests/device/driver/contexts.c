#include "inner.h"

#include <stdio.h>

_Atomic int64_t counts[COUNTED_KINDS];

static struct CUctx_st contexts[MOST_DEVICES];
static atomic_int device_count; /* 0 until cuInit() */
static const char *refused;
static _Thread_local CUcontext stack[8];
static _Thread_local size_t depth;

int64_t stand_in_count(counted what)
{
    return counts[what];
}

void undefined(const char *what)
{
    fprintf(stderr, "the stand-in for CUDA's driver: %s\n", what);
    abort();
}

void *duplicate(const void *value, size_t bytes)
{
    void *copy = malloc(bytes);
    if (!copy)
        undefined("out of memory");
    return memcpy(copy, value, bytes);
}

CUcontext current_context(void)
{
    return depth ? stack[depth - 1] : NULL;
}

CUresult admit(const char *function, bool needs_context)
{
    NEED(device_count, CUDA_ERROR_NOT_INITIALIZED);
    NEED(!needs_context || current_context(), CUDA_ERROR_INVALID_CONTEXT);
    return refused && strstr(refused, function) ? CUDA_ERROR_NOT_SUPPORTED : CUDA_SUCCESS;
}

static void initialise(void)
{
    const char *typed = getenv("STAND_IN_DEVICES");
    refused = getenv("STAND_IN_REFUSES");
    for (int i = 0; i < MOST_DEVICES; i++)
        contexts[i].ordinal = i;
    device_count = typed ? (int)strtol(typed, NULL, 10) % (MOST_DEVICES + 1) : 1;
}

CUresult cuInit(unsigned Flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    NEED(Flags == 0, CUDA_ERROR_INVALID_VALUE);
    pthread_once(&once, initialise);
    return device_count ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuGetErrorName(CUresult error, const char **pStr)
{
    *pStr = error == CUDA_ERROR_NO_DEVICE       ? "CUDA_ERROR_NO_DEVICE"
            : error == CUDA_ERROR_NOT_SUPPORTED ? "CUDA_ERROR_NOT_SUPPORTED"
                                                : NULL;
    return *pStr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetCount(int *count)
{
    NEED_DRIVER();
    *count = device_count;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    NEED_DRIVER();
    NEED(ordinal >= 0 && ordinal < device_count, CUDA_ERROR_INVALID_DEVICE);
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice dev)
{
    NEED_DRIVER();
    *uuid = (CUuuid){{[15] = (char)(dev + 1)}};
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice dev)
{
    NEED_DRIVER();
    NEED(dev >= 0 && dev < device_count, CUDA_ERROR_INVALID_DEVICE);
    *bytes = CLAIMED_BYTES;
    return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int *canAccessPeer, CUdevice dev, CUdevice peerDev)
{
    NEED_DRIVER();
    *canAccessPeer = dev != peerDev && admit("cuCtxEnablePeerAccess", false) == CUDA_SUCCESS;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
    NEED_DRIVER();
    NEED(dev >= 0 && dev < device_count, CUDA_ERROR_INVALID_DEVICE);
    *pctx = &contexts[dev];
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *pctx)
{
    NEED_DRIVER();
    *pctx = current_context();
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    NEED_CONTEXT();
    *device = current_context()->ordinal;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext ctx)
{
    NEED_DRIVER();
    NEED(ctx, CUDA_ERROR_INVALID_VALUE);
    if (depth == sizeof stack / sizeof(CUcontext))
        undefined("contexts are pushed and never popped");
    stack[depth++] = ctx;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *pctx)
{
    NEED_CONTEXT();
    *pctx = stack[--depth];
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx)
{
    NEED_DRIVER();
    depth -= depth > 0;
    return ctx ? cuCtxPushCurrent(ctx) : CUDA_SUCCESS;
}

CUresult cuCtxEnablePeerAccess(CUcontext peerContext, unsigned Flags)
{
    NEED_CONTEXT();
    NEED(peerContext != current_context(), CUDA_ERROR_INVALID_CONTEXT);
    NEED(Flags == 0, CUDA_ERROR_INVALID_VALUE);
    bool before = atomic_exchange(&current_context()->reaches[peerContext->ordinal], true);
    return before ? CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED : CUDA_SUCCESS;
}
