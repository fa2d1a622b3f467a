/* Device memory is a range that faults, followed by the file that holds its bytes. */
#include "inner.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <unistd.h>

/* Long copies to the host are slow, so that the host would get ahead of them. Now and then one back is slower yet, so
 * that other streams would. */
enum { SLOW_BYTES = 256 * 1024, SLOW_US = 1000, STALL_PERIOD = 7, STALL_US = 20000 };
enum { FRESH_BYTE = 0xcd, FRESH_BYTES = 4096 };

typedef enum { PAGEABLE, PLAIN, POOLED, MANAGED, PINNED, MAPPED } allocation_kind;

/* Also its handle. */
typedef struct {
    shared_file file;
    CUdeviceptr start;
    size_t bytes;
    int ordinal;
} origin;

typedef struct allocation {
    allocation_kind kind;
    CUcontext context;
    CUdeviceptr start;
    char *content;
    uint64_t id;
    origin origin;
    LIST_ENTRY(allocation) link;
} allocation;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, allocation) allocations;
static _Atomic int64_t allowed_bytes = INT64_MAX;

shared_file file_create(size_t bytes)
{
    struct stat status;
    int fd = memfd_create("device", MFD_CLOEXEC);
    if (ftruncate(fd, (off_t)bytes) != 0 || fstat(fd, &status) != 0)
        undefined("out of files");
    return (shared_file){getpid(), fd, status.st_ino};
}

void *file_map(shared_file file, size_t bytes, void *at)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", file.pid, file.fd);
    bool is_own = file.pid == getpid();
    int fd = is_own ? file.fd : open(path, O_RDWR | O_CLOEXEC);
    struct stat status;
    void *mapped = MAP_FAILED;
    if (fstat(fd, &status) == 0 && status.st_ino == file.inode)
        mapped = mmap(at, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | (at ? MAP_FIXED : 0), fd, 0);
    if (!is_own && fd >= 0)
        close(fd);
    return mapped == MAP_FAILED ? NULL : mapped;
}

static size_t pages_of(size_t bytes)
{
    size_t page = (size_t)getpagesize();
    return (bytes / page + 1) * page;
}

/* A copy of what holds `address`. */
static allocation find(CUdeviceptr address)
{
    allocation found = {.kind = PAGEABLE, .start = address, .content = (char *)address, .origin.bytes = SIZE_MAX};
    pthread_mutex_lock(&lock);
    for (const allocation *a = LIST_FIRST(&allocations); a; a = LIST_NEXT(a, link))
        if (address - a->start < a->origin.bytes)
            found = *a;
    pthread_mutex_unlock(&lock);
    return found;
}

static char *content_of(const allocation *a, CUdeviceptr address, size_t bytes)
{
    return bytes <= a->origin.bytes - (address - a->start) ? a->content + (address - a->start) : NULL;
}

static CUresult add(allocation_kind kind, origin from, CUdeviceptr *out)
{
    static _Atomic uint64_t id;
    size_t half = pages_of(from.bytes);
    char *range = mmap(NULL, 2 * half, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    NEED(range != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
    char *content = file_map(from.file, from.bytes, kind == MANAGED || kind == PINNED ? range : range + half);
    if (!content) {
        munmap(range, 2 * half);
        return CUDA_ERROR_INVALID_HANDLE;
    }
    *out = (CUdeviceptr)range;
    from.start = kind == MAPPED ? from.start : *out;
    if (kind != MAPPED)
        memset(content, FRESH_BYTE, from.bytes < FRESH_BYTES ? from.bytes : FRESH_BYTES);
    allocation *a = duplicate(&(allocation){kind, current_context(), *out, content, ++id, .origin = from}, sizeof *a);
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&allocations, a, link);
    pthread_mutex_unlock(&lock);
    counts[COUNTED_PINNED] += kind == PINNED;
    counts[COUNTED_MAPPINGS] += kind == MAPPED;
    counts[COUNTED_OPENINGS] += kind == MAPPED;
    return CUDA_SUCCESS;
}

static CUresult allocate(allocation_kind kind, size_t bytes, CUdeviceptr *out)
{
    disturb_captures();
    NEED(bytes, CUDA_ERROR_INVALID_VALUE);
    NEED(bytes <= (size_t)80 << 30, CUDA_ERROR_OUT_OF_MEMORY);
    return add(kind, (origin){file_create(bytes), .bytes = bytes, .ordinal = current_context()->ordinal}, out);
}

/* Freeing waits for the device, but closing a mapping is not promised to. */
static CUresult release(CUdeviceptr start, unsigned kinds)
{
    allocation found = find(start);
    NEED(found.start == start && kinds >> found.kind & 1, CUDA_ERROR_INVALID_VALUE);
    disturb_captures();
    if (found.kind != MAPPED) {
        drain_context(found.context);
        close(found.origin.file.fd);
    }
    pthread_mutex_lock(&lock);
    allocation *a = LIST_FIRST(&allocations);
    while (a->id != found.id)
        a = LIST_NEXT(a, link);
    LIST_REMOVE(a, link);
    pthread_mutex_unlock(&lock);
    free(a);
    munmap((void *)start, 2 * pages_of(found.origin.bytes));
    counts[COUNTED_PINNED] -= found.kind == PINNED;
    counts[COUNTED_MAPPINGS] -= found.kind == MAPPED;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize)
{
    NEED_CONTEXT();
    return allocate(PLAIN, bytesize, dptr);
}

CUresult cuMemAllocAsync(CUdeviceptr *dptr, size_t bytesize, CUstream hStream)
{
    NEED_CONTEXT();
    NEED(context_of_stream(hStream) == current_context(), CUDA_ERROR_INVALID_CONTEXT);
    return allocate(POOLED, bytesize, dptr);
}

CUresult cuMemAllocManaged(CUdeviceptr *dptr, size_t bytesize, unsigned flags)
{
    NEED_CONTEXT();
    NEED(flags == CU_MEM_ATTACH_GLOBAL, CUDA_ERROR_INVALID_VALUE);
    return allocate(MANAGED, bytesize, dptr);
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned Flags)
{
    NEED_CONTEXT();
    NEED(Flags <= CU_MEMHOSTALLOC_PORTABLE, CUDA_ERROR_INVALID_VALUE);
    CUdeviceptr start = 0;
    CUresult result = allocate(PINNED, bytesize, &start);
    *pp = (void *)start;
    return result;
}

CUresult cuMemFree(CUdeviceptr dptr)
{
    NEED_CONTEXT();
    return release(dptr, 1 << PLAIN | 1 << POOLED | 1 << MANAGED);
}

CUresult cuMemFreeHost(void *p)
{
    NEED_CONTEXT();
    return release((CUdeviceptr)p, 1 << PINNED);
}

/* ---- Asking ---- */

CUresult cuMemGetAddressRange(CUdeviceptr *pbase, size_t *psize, CUdeviceptr dptr)
{
    NEED_CONTEXT();
    allocation a = find(dptr);
    NEED(a.kind != PAGEABLE, CUDA_ERROR_NOT_FOUND);
    *pbase = a.start;
    *psize = a.origin.bytes;
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttributes(unsigned numAttributes, CUpointer_attribute *attributes, void **data, CUdeviceptr ptr)
{
    NEED_DRIVER();
    allocation a = find(ptr);
    const struct {
        uint64_t value;
        size_t bytes;
    } answers[] = {
        [CU_POINTER_ATTRIBUTE_CONTEXT] = {a.kind == POOLED ? 0 : (uintptr_t)a.context, sizeof(CUcontext)},
        [CU_POINTER_ATTRIBUTE_MEMORY_TYPE] = {a.kind == PINNED ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE, 4},
        [CU_POINTER_ATTRIBUTE_BUFFER_ID] = {a.id, 8},
        [CU_POINTER_ATTRIBUTE_IS_MANAGED] = {a.kind == MANAGED, 4},
        [CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL] = {(uint64_t)a.origin.ordinal, 4},
        [CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE] = {a.kind == PLAIN, 4},
        [CU_POINTER_ATTRIBUTE_RANGE_START_ADDR] = {a.start, 8},
        [CU_POINTER_ATTRIBUTE_RANGE_SIZE] = {a.origin.bytes, 8},
    };
    for (unsigned i = 0; i < numAttributes; i++) {
        NEED(attributes[i] < sizeof answers / sizeof *answers && answers[attributes[i]].bytes,
             CUDA_ERROR_INVALID_VALUE);
        memcpy(data[i], &(uint64_t){a.kind == PAGEABLE ? 0 : answers[attributes[i]].value},
               answers[attributes[i]].bytes);
    }
    return CUDA_SUCCESS;
}

void *memory_for_kernel(CUcontext context, CUdeviceptr address, size_t bytes)
{
    allocation a = find(address);
    bool allowed = a.context == context || a.kind == MANAGED || a.kind == PINNED ||
                   (a.kind == PLAIN && context->reaches[a.context->ordinal]);
    if (!allowed || !content_of(&a, address, bytes))
        undefined("a kernel touches memory that its context has not mapped");
    return content_of(&a, address, bytes);
}

/* ---- Other processes ---- */

CUresult cuIpcGetMemHandle(CUipcMemHandle *pHandle, CUdeviceptr dptr)
{
    NEED_CONTEXT();
    allocation a = find(dptr);
    NEED(a.kind == PLAIN && a.start == dptr, CUDA_ERROR_INVALID_VALUE);
    *pHandle = (CUipcMemHandle){0};
    memcpy(pHandle, &a.origin, sizeof a.origin);
    return CUDA_SUCCESS;
}

/* As if the owner's allocations shared large pages. */
static bool is_in_the_way(const origin *old, const origin *from)
{
    const CUdeviceptr near = 16384;
    return old->file.pid == from->file.pid && old->start < from->start + from->bytes + near &&
           from->start < old->start + old->bytes + near && old->file.inode != from->file.inode;
}

static bool is_freed(const origin *old)
{
    void *mapped = file_map(old->file, 1, NULL);
    return !mapped || munmap(mapped, 1) != 0;
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *pdptr, CUipcMemHandle handle, unsigned Flags)
{
    NEED_CONTEXT();
    origin from;
    memcpy(&from, &handle, sizeof from);
    NEED(Flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, CUDA_ERROR_INVALID_VALUE);
    NEED(from.file.pid != getpid(), CUDA_ERROR_INVALID_CONTEXT);
    NEED(from.ordinal == current_context()->ordinal || admit("cuCtxEnablePeerAccess", true) == CUDA_SUCCESS,
         CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
    bool stale = false;
    pthread_mutex_lock(&lock);
    for (const allocation *a = LIST_FIRST(&allocations); a; a = LIST_NEXT(a, link))
        stale |= a->kind == MAPPED && is_in_the_way(&a->origin, &from) && is_freed(&a->origin);
    pthread_mutex_unlock(&lock);
    return stale ? CUDA_ERROR_ALREADY_MAPPED : add(MAPPED, from, pdptr);
}

CUresult cuIpcCloseMemHandle(CUdeviceptr dptr)
{
    NEED_CONTEXT();
    return release(dptr, 1 << MAPPED);
}

/* ---- Copies ---- */

typedef struct {
    char *dst;
    const char *src;
    size_t bytes;
    bool downloads;
    bool uploads;
    char held[]; /* a pageable source is read before the call returns */
} transfer;

void stand_in_allow_downloads(int64_t bytes)
{
    allowed_bytes = bytes;
}

static void run_transfer(void *argument)
{
    static atomic_uint long_uploads;
    const transfer *t = argument;
    if (t->uploads && t->bytes >= SLOW_BYTES && long_uploads++ % STALL_PERIOD == 0)
        usleep(STALL_US);
    if (t->downloads && t->bytes >= SLOW_BYTES)
        usleep(SLOW_US);
    while (t->downloads && allowed_bytes <= 0)
        usleep(SLOW_US);
    allowed_bytes -= t->downloads ? (int64_t)t->bytes : 0;
    memcpy(t->dst, t->src, t->bytes);
    counts[COUNTED_UPLOADED_BYTES] += t->uploads ? (int64_t)t->bytes : 0;
}

CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount, CUstream hStream)
{
    NEED_CONTEXT();
    allocation from = find(src);
    allocation to = find(dst);
    transfer plan = {content_of(&to, dst, ByteCount), content_of(&from, src, ByteCount), ByteCount, to.kind == PINNED,
                     from.kind == PINNED};
    NEED(plan.dst && plan.src, CUDA_ERROR_INVALID_VALUE);
    transfer *t = malloc(sizeof plan + (from.kind == PAGEABLE ? ByteCount : 0));
    NEED(t, CUDA_ERROR_OUT_OF_MEMORY);
    *t = plan;
    if (from.kind == PAGEABLE)
        t->src = memcpy(t->held, plan.src, ByteCount);
    return enqueue(hStream, run_transfer, t);
}

CUresult cuMemcpy(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount)
{
    CUresult result = cuMemcpyAsync(dst, src, ByteCount, NULL);
    return result == CUDA_SUCCESS ? cuStreamSynchronize(NULL) : result;
}
