#include "gpu.h"

#include <stdlib.h>
#include <string.h>

static _Thread_local unsigned buffer_kinds;
static _Thread_local uint64_t buffer_random;

int gpu_count(void)
{
    int count = 0;
    CHECK_CUDA(cuInit(0));
    CHECK_CUDA(cuDeviceGetCount(&count));
    return count;
}

void gpu_select(int rank)
{
    CUdevice device;
    CUcontext context;
    CHECK_CUDA(cuDeviceGet(&device, rank % gpu_count()));
    CHECK_CUDA(cuDevicePrimaryCtxRetain(&context, device));
    CHECK_CUDA(cuCtxSetCurrent(context));
}

void gpu_open(const member *me, bool own_stream)
{
    CUstream stream = NULL;
    gpu_select(me->rank);
    if (own_stream)
        CHECK_CUDA(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    call_stream = stream;
}

bool gpu_are_peers(int size)
{
    int used = size < gpu_count() ? size : gpu_count();
    int reaches = true;
    for (int pair = 0; reaches && pair < used * used; pair++)
        if (pair / used != pair % used)
            CHECK_CUDA(cuDeviceCanAccessPeer(&reaches, pair / used, pair % used));
    return reaches;
}

void *gpu_allocate(storage kind, size_t bytes)
{
    CUdeviceptr address = 0;
    void *pinned = NULL;
    if (kind == PAGEABLE)
        return zeroed(bytes);
    CHECK_CUDA(kind == PINNED   ? cuMemHostAlloc(&pinned, bytes, 0)
               : kind == PLAIN  ? cuMemAlloc(&address, bytes)
               : kind == POOLED ? cuMemAllocAsync(&address, bytes, call_stream)
                                : cuMemAllocManaged(&address, bytes, CU_MEM_ATTACH_GLOBAL));
    return pinned ? pinned : (void *)address;
}

void gpu_free(storage kind, void *memory)
{
    gpu_drain();
    if (kind == PAGEABLE)
        free(memory);
    else
        CHECK_CUDA(kind == PINNED ? cuMemFreeHost(memory) : cuMemFree((CUdeviceptr)memory));
}

void gpu_copy(const void *src, size_t bytes, void *dst)
{
    CHECK_CUDA(cuMemcpyAsync((CUdeviceptr)dst, (CUdeviceptr)src, bytes, call_stream));
}

void gpu_drain(void)
{
    CHECK_CUDA(cuStreamSynchronize(call_stream));
}

/* ---- The oracle's buffers ---- */

static void create(buffer *b)
{
    do
        b->twin_kind = (int)random_below(&buffer_random, STORAGE_KINDS);
    while (!(buffer_kinds >> b->twin_kind & 1));
    b->twin = b->twin_kind == PAGEABLE ? NULL : gpu_allocate(b->twin_kind, b->total_bytes);
}

static void destroy(const buffer *b)
{
    gpu_free(b->twin_kind, b->twin);
}

static void upload(const buffer *b)
{
    gpu_copy(b->base, b->total_bytes, b->twin);
    /* Without a stream it counts as the host's. */
    if (b->twin_kind == PINNED && !call_stream)
        gpu_drain();
}

static void download(const buffer *b)
{
    gpu_copy(b->twin, b->total_bytes, b->base);
    gpu_drain();
}

void gpu_keep_buffers_in(unsigned kinds, uint64_t seed)
{
    static const twin_keeper keeper = {create, destroy, upload, download};
    buffer_twins = &keeper;
    buffer_kinds = kinds;
    buffer_random = seed;
}

/* ---- Small things ---- */

int *gpu_ints(storage kind, size_t count, int value)
{
    int *host = zeroed(count * sizeof(int));
    *host = value;
    for (size_t done = 1; done < count; done *= 2)
        memcpy(host + done, host, (done < count - done ? done : count - done) * sizeof(int));
    if (kind == PAGEABLE)
        return host;
    int *ints = gpu_allocate(kind, count * sizeof(int));
    gpu_copy(host, count * sizeof(int), ints);
    gpu_free(PAGEABLE, host);
    return ints;
}

void gpu_check_ints(const int *ints, size_t count, int value)
{
    int *host = zeroed(count * sizeof(int));
    gpu_copy(ints, count * sizeof(int), host);
    gpu_drain();
    bool all_alike = count && memcmp(host, host + 1, (count - 1) * sizeof(int)) == 0;
    for (size_t i = 0; i < (all_alike ? 1 : count); i++)
        if (host[i] != value)
            FAIL("element %zu of %zu is %d, not %d", i, count, host[i], value);
    free(host);
}

/* A real driver may make any other stream wait for a host function, so there a gate also opens by itself. */
static void await_opening(void *gate)
{
    int64_t deadline_ms = ON_HARDWARE ? now_ms() + 10000 : INT64_MAX;
    while (!*(atomic_bool *)gate && now_ms() < deadline_ms)
        sleep_us(200);
}

void gate_close(atomic_bool *gate)
{
    *gate = false;
    CHECK_CUDA(cuLaunchHostFunc(call_stream, await_opening, gate));
}

void gate_open(atomic_bool *gate)
{
    *gate = true;
}

tutti_request *gpu_request(tutti_mode mode)
{
    tutti_request *request = request_of(NULL, mode);
    CHECK_OK(tutti_request_set_stream(request, TUTTI_MEMORY_DETECT, call_stream));
    return request;
}

bool ran_as_kernel(tutti_comm *comm)
{
    tutti_stats stats;
    CHECK_OK(tutti_comm_stats(comm, &stats));
    return strcmp(stats.algorithm, "kernel") == 0;
}
