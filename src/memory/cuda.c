/* CUDA as a kind of memory. A device is a context: the one that owns a stream or a buffer. */
#include "fold/kernel_list.h"
#include "memory/cuda_api.h"
#include "memory/device.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

typedef struct context {
    device device;
    CUcontext handle;
    int primary_of; /* the ordinal for which Tutti has retained it, or -1 */
    struct context *next;
    pthread_mutex_t lock; /* for loading kernels, and for the trail */
    CUmodule module;
    CUresult module_result;
    _Atomic(CUfunction) kernels[KERNEL_COUNT];
    size_t mapping_count;
    queue trail; /* follows every kernel while there are mappings */
    device_event *trail_event;
} context;

static pthread_mutex_t contexts_lock = PTHREAD_MUTEX_INITIALIZER;
static context *contexts;

/* ---- Calling the driver ---- */

static _Thread_local CUstreamCaptureMode callers_mode;

/* Unless it is relaxed, a thread that polls or allocates ruins a graph that another thread is capturing. */
static CUresult enter(CUcontext handle)
{
    CUresult result = cuda.cuCtxPushCurrent_v2(handle);
    callers_mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    if (result == CUDA_SUCCESS)
        cuda.cuThreadExchangeStreamCaptureMode(&callers_mode);
    return result;
}

static CUresult leave(CUresult result)
{
    CUcontext popped;
    cuda.cuThreadExchangeStreamCaptureMode(&callers_mode);
    cuda.cuCtxPopCurrent_v2(&popped);
    return result;
}

static context *context_of(device *d)
{
    return CONTAINER_OF(d, context, device);
}

/* The result, and the status, of a call of the driver with a device current. */
#define RESULT_IN(d, call)                                                                                             \
    (enter(context_of(d)->handle) == CUDA_SUCCESS ? leave(cuda.call) : (CUresult)CUDA_ERROR_INVALID_CONTEXT)
#define CALL_IN(d, call) cuda_check(RESULT_IN(d, call), #call)
#define CALL(call) cuda_check(cuda.call, #call)

/* ---- Contexts ---- */

static tutti_status identify(context *c)
{
    CUdevice which = 0;
    CUuuid uuid;
    TRY(CALL_IN(&c->device, cuCtxGetDevice(&which)));
    TRY(CALL(cuDeviceGetUuid_v2(&uuid, which)));
    memcpy(c->device.uuid, &uuid, sizeof c->device.uuid);
    return CALL(cuDeviceTotalMem_v2(&c->device.bytes, which));
}

static tutti_status add_context(CUcontext handle, context **out)
{
    for (*out = contexts; *out; *out = (*out)->next)
        if ((*out)->handle == handle)
            return TUTTI_OK;
    context *c = malloc(sizeof *c);
    if (!c)
        return fail_memory();
    *c = (context){.device.driver = &cuda_driver, .handle = handle, .primary_of = -1, .next = contexts};
    tutti_status status = identify(c);
    if (status != TUTTI_OK) {
        free(c);
        return status;
    }
    pthread_mutex_init(&c->lock, NULL);
    *out = contexts = c;
    return TUTTI_OK;
}

static tutti_status add_primary(int ordinal, context **out)
{
    for (*out = contexts; *out; *out = (*out)->next)
        if ((*out)->primary_of == ordinal)
            return TUTTI_OK;
    CUdevice which;
    CUcontext handle;
    TRY(CALL(cuDeviceGet(&which, ordinal)));
    TRY(CALL(cuDevicePrimaryCtxRetain(&handle, which)));
    TRY(add_context(handle, out));
    (*out)->primary_of = ordinal;
    return TUTTI_OK;
}

/* A null `handle` means the context that CUDA's runtime uses on the device `ordinal`. */
static tutti_status find_device(CUcontext handle, int ordinal, device **out)
{
    context *c = NULL;
    pthread_mutex_lock(&contexts_lock);
    tutti_status status = handle ? add_context(handle, &c) : add_primary(ordinal, &c);
    pthread_mutex_unlock(&contexts_lock);
    *out = status == TUTTI_OK ? &c->device : NULL;
    return status;
}

static tutti_status default_to_current(device **d)
{
    CUcontext current;
    if (*d)
        return TUTTI_OK;
    TRY(CALL(cuCtxGetCurrent(&current)));
    return find_device(current, 0, d);
}

/* ---- Memory ---- */

static tutti_status inspect(const void *address, region *out)
{
    /* The driver writes as few bytes as it likes, or none. */
    CUcontext owner = NULL;
    unsigned type = 0;
    unsigned managed = 0;
    unsigned shareable = 0;
    int ordinal = 0;
    CUpointer_attribute names[] = {
        CU_POINTER_ATTRIBUTE_CONTEXT,          CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
        CU_POINTER_ATTRIBUTE_IS_MANAGED,       CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,   CU_POINTER_ATTRIBUTE_BUFFER_ID,
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    void *values[] = {&owner, &type, &managed, &shareable, &ordinal, &out->serial, &out->start, &out->bytes};
    *out = (region){0};
    CUresult result = cuda.cuPointerGetAttributes(COUNT_OF(names), names, values, (uintptr_t)address);
    if (result == CUDA_ERROR_INVALID_VALUE || result == CUDA_ERROR_INVALID_CONTEXT)
        return TUTTI_OK;
    TRY(cuda_check(result, "cuPointerGetAttributes"));
    if (!managed && type != CU_MEMORYTYPE_DEVICE) {
        out->pinned = type == CU_MEMORYTYPE_HOST;
        return TUTTI_OK;
    }
    out->shareable = shareable && !managed;
    /* Memory from a pool, or mapped by hand, belongs to no context. */
    return find_device(owner, ordinal, &out->device);
}

static tutti_status allocate(device *d, size_t bytes, bool pinned, void **out)
{
    TRY(default_to_current(&d));
    if (pinned)
        return CALL_IN(d, cuMemHostAlloc(out, bytes, CU_MEMHOSTALLOC_PORTABLE));
    CUdeviceptr address = 0;
    TRY(CALL_IN(d, cuMemAlloc_v2(&address, bytes)));
    *out = (void *)(uintptr_t)address;
    return TUTTI_OK;
}

static tutti_status release(device *d, void *memory, bool pinned)
{
    return pinned ? CALL_IN(d, cuMemFreeHost(memory)) : CALL_IN(d, cuMemFree_v2((uintptr_t)memory));
}

/* ---- Queues ---- */

static tutti_status find_queue(device *home, void *stream, queue *out)
{
    /* Any thread may advance a call, so the legacy stream stands in for a thread's own, with which it is ordered. */
    bool is_default = (uintptr_t)stream <= (uintptr_t)CU_STREAM_PER_THREAD;
    CUcontext owner = NULL;
    if (!is_default)
        TRY(CALL(cuStreamGetCtx(stream, &owner)));
    TRY(is_default ? default_to_current(&home) : find_device(owner, 0, &home));

    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    CUresult result = RESULT_IN(home, cuStreamIsCapturing(stream, &capture));
    if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT || capture != CU_STREAM_CAPTURE_STATUS_NONE)
        return fail(TUTTI_UNSUPPORTED, "CUDA graph capture is not supported: make the call outside the capture");
    *out = (queue){home, is_default ? NULL : stream};
    return cuda_check(result, "cuStreamIsCapturing");
}

static tutti_status create_queue(device *d, queue *out)
{
    CUstream stream = NULL;
    TRY(CALL_IN(d, cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING)));
    *out = (queue){d, stream};
    return TUTTI_OK;
}

static void destroy_queue(queue q)
{
    (void)RESULT_IN(q.device, cuStreamDestroy_v2(q.stream));
}

static tutti_status drain(queue q)
{
    return CALL_IN(q.device, cuStreamSynchronize(q.stream));
}

/* ---- Order ---- */

static void destroy_event(device *d, device_event *event)
{
    (void)RESULT_IN(d, cuEventDestroy_v2((CUevent)event));
}

static tutti_status create_event(device *d, device_handle *handle, device_event **out)
{
    CUevent event = NULL;
    TRY(CALL_IN(d, cuEventCreate(&event, CU_EVENT_DISABLE_TIMING | (handle ? CU_EVENT_INTERPROCESS : 0))));
    tutti_status status = handle ? CALL_IN(d, cuIpcGetEventHandle((CUipcEventHandle *)handle, event)) : TUTTI_OK;
    if (status == TUTTI_OK)
        *out = (device_event *)event;
    else
        destroy_event(d, (device_event *)event);
    return status;
}

static tutti_status record(queue q, device_event *event)
{
    return CALL_IN(q.device, cuEventRecord((CUevent)event, q.stream));
}

static tutti_status await(queue q, device_event *event)
{
    return CALL_IN(q.device, cuStreamWaitEvent(q.stream, (CUevent)event, 0));
}

static tutti_status poll_event(device *d, device_event *event)
{
    CUresult result = RESULT_IN(d, cuEventQuery((CUevent)event));
    return result == CUDA_ERROR_NOT_READY ? TUTTI_PENDING : cuda_check(result, "cuEventQuery");
}

/* ---- The trail, under the context's lock ---- */

/* A mapping must outlive the kernels that use it. Waiting for the whole context would also wait for the program's own
 * work, and ruin any graph that it is capturing. */
static tutti_status join_trail(context *c)
{
    if (!c->mapping_count) {
        TRY(create_queue(&c->device, &c->trail));
        if (create_event(&c->device, NULL, &c->trail_event) != TUTTI_OK) {
            destroy_queue(c->trail);
            return failure_last()->status;
        }
    }
    c->mapping_count++;
    return TUTTI_OK;
}

static void leave_trail(context *c)
{
    if (--c->mapping_count)
        return;
    destroy_event(&c->device, c->trail_event);
    destroy_queue(c->trail);
}

static tutti_status extend_trail(context *c, queue q)
{
    if (!c->mapping_count)
        return TUTTI_OK;
    TRY(record(q, c->trail_event));
    return await(c->trail, c->trail_event);
}

/* ---- Work ---- */

static tutti_status copy(queue q, const void *src, size_t bytes, void *dst)
{
    return CALL_IN(q.device, cuMemcpyAsync((uintptr_t)dst, (uintptr_t)src, bytes, q.stream));
}

static tutti_status find_kernel(context *c, int kernel)
{
#define KERNEL_NAME(format, name, ...) [KERNEL_##format##_##name] = "tutti_" #format "_" #name,
    static const char *const names[KERNEL_COUNT] = {LANE_KERNELS(KERNEL_NAME) PAIR_KERNELS(KERNEL_NAME)};
    if (!cuda_image())
        return fail(TUTTI_UNSUPPORTED, "this library was built without nvcc, and has no kernels");
    if (!c->module && c->module_result == CUDA_SUCCESS)
        c->module_result = RESULT_IN(&c->device, cuModuleLoadData(&c->module, cuda_image()));
    TRY(cuda_check(c->module_result, "cuModuleLoadData"));
    CUfunction function = NULL;
    TRY(CALL_IN(&c->device, cuModuleGetFunction(&function, c->module, names[kernel])));
    c->kernels[kernel] = function;
    return TUTTI_OK;
}

static tutti_status load_kernel(device *d, int kernel)
{
    context *c = context_of(d);
    if (c->kernels[kernel])
        return TUTTI_OK;
    pthread_mutex_lock(&c->lock);
    tutti_status status = find_kernel(c, kernel);
    pthread_mutex_unlock(&c->lock);
    return status;
}

static tutti_status fold(queue q, int kernel, const batch *work, unsigned strand_count, unsigned block_count)
{
    context *c = context_of(q.device);
    void *arguments[] = {(void *)work};
    TRY(CALL_IN(q.device, cuLaunchKernel(c->kernels[kernel], block_count, strand_count, 1, BATCH_THREADS, 1, 1, 0,
                                         q.stream, arguments, NULL)));
    pthread_mutex_lock(&c->lock);
    tutti_status status = extend_trail(c, q);
    pthread_mutex_unlock(&c->lock);
    return status;
}

/* ---- Sharing ---- */

static tutti_status reach(device *d, device *owner)
{
    CUresult result = RESULT_IN(d, cuCtxEnablePeerAccess(context_of(owner)->handle, 0));
    return result == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED ? TUTTI_OK : cuda_check(result, "cuCtxEnablePeerAccess");
}

static tutti_status export_memory(const void *address, region *r, device_handle *out)
{
    CUdeviceptr start = 0;
    TRY(CALL_IN(r->device, cuMemGetAddressRange_v2(&start, &r->bytes, (uintptr_t)address)));
    r->start = start;
    return CALL_IN(r->device, cuIpcGetMemHandle((CUipcMemHandle *)out, start));
}

static tutti_status open_memory(device *d, const device_handle *handle, uintptr_t *start)
{
    CUipcMemHandle theirs;
    CUdeviceptr address = 0;
    memcpy(&theirs, handle, sizeof theirs);
    TRY(CALL_IN(d, cuIpcOpenMemHandle_v2(&address, theirs, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS)));
    *start = address;
    context *c = context_of(d);
    pthread_mutex_lock(&c->lock);
    tutti_status status = join_trail(c);
    pthread_mutex_unlock(&c->lock);
    if (status != TUTTI_OK)
        (void)RESULT_IN(d, cuIpcCloseMemHandle(address));
    return status;
}

static void close_memory(device *d, uintptr_t start)
{
    context *c = context_of(d);
    (void)RESULT_IN(d, cuStreamSynchronize(c->trail.stream));
    (void)RESULT_IN(d, cuIpcCloseMemHandle(start));
    pthread_mutex_lock(&c->lock);
    leave_trail(c);
    pthread_mutex_unlock(&c->lock);
}

static tutti_status open_event(device *d, const device_handle *handle, device_event **out)
{
    CUipcEventHandle theirs;
    CUevent event = NULL;
    memcpy(&theirs, handle, sizeof theirs);
    TRY(CALL_IN(d, cuIpcOpenEventHandle(&event, theirs)));
    *out = (device_event *)event;
    return TUTTI_OK;
}

const device_driver cuda_driver = {
    .name = "CUDA",
    .start = cuda_start,
    .is_running = cuda_is_running,
    .inspect = inspect,
    .allocate = allocate,
    .release = release,
    .find_queue = find_queue,
    .create_queue = create_queue,
    .destroy_queue = destroy_queue,
    .drain = drain,
    .copy = copy,
    .load_kernel = load_kernel,
    .fold = fold,
    .create_event = create_event,
    .destroy_event = destroy_event,
    .record = record,
    .await = await,
    .poll = poll_event,
    .reach = reach,
    .export_memory = export_memory,
    .open_memory = open_memory,
    .close_memory = close_memory,
    .open_event = open_event,
};
