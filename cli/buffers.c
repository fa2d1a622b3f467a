#include "buffers.h"

#include "command.h"

#include "base/clock.h"
#include "memory/cuda_api.h"
#include "memory/device.h"

enum { TIMED_COPIES = 16 };

const char *buffers_memory_name(int memory)
{
    static const char *const names[MEMORY_COUNT] = {"malloc", "heap", "cuda"};
    return names[memory];
}

static void choose_gpu(int rank)
{
    CUdevice chosen;
    CUcontext context;
    int count = 1;
    must(cuda_start());
    while (cuda.cuDeviceGet(&chosen, count) == CUDA_SUCCESS)
        count++;
    must(cuda_check(cuda.cuDeviceGet(&chosen, rank % count), "cuDeviceGet"));
    must(cuda_check(cuda.cuDevicePrimaryCtxRetain(&context, chosen), "cuDevicePrimaryCtxRetain"));
    must(cuda_check(cuda.cuCtxPushCurrent_v2(context), "cuCtxPushCurrent"));
}

buffers buffers_create(tutti_comm *comm, buffer_memory memory, size_t bytes)
{
    buffers b = {memory, bytes, {NULL}, {NULL}};
    if (memory == MEMORY_CUDA)
        choose_gpu(tutti_rank(comm));
    for (int i = 0; i < 2; i++) {
        void *special = NULL;
        if (memory != MEMORY_MALLOC)
            must(memory == MEMORY_HEAP ? tutti_alloc(comm, bytes, &special)
                                       : tutti_memory_alloc(TUTTI_MEMORY_CUDA, bytes, &special));
        b.shown[i] = memory == MEMORY_HEAP ? special : must_allocate(bytes, 1);
        b.used[i] = special ? special : b.shown[i];
    }
    return b;
}

void buffers_destroy(buffers *b)
{
    for (int i = 0; i < 2; i++) {
        if (b->memory != MEMORY_MALLOC)
            must(b->memory == MEMORY_HEAP ? tutti_free(b->used[i]) : tutti_memory_free(b->used[i]));
        if (b->memory != MEMORY_HEAP)
            free(b->shown[i]);
    }
}

void buffers_upload(const buffers *b, size_t bytes)
{
    for (int i = 0; b->memory == MEMORY_CUDA && i < 2; i++)
        must(tutti_memory_copy(b->shown[i], b->used[i], bytes, NULL));
}

void buffers_download(const buffers *b, size_t bytes)
{
    for (int i = 0; b->memory == MEMORY_CUDA && i < 2; i++)
        must(tutti_memory_copy(b->used[i], b->shown[i], bytes, NULL));
}

static queue default_queue(void)
{
    queue q;
    must(cuda_driver.find_queue(NULL, NULL, &q));
    return q;
}

void buffers_drain(const buffers *b)
{
    if (b->memory == MEMORY_CUDA)
        must(cuda_driver.drain(default_queue()));
}

static double copy_rate(queue q, const void *src, size_t bytes, void *dst)
{
    must(cuda_driver.copy(q, src, bytes, dst));
    must(cuda_driver.drain(q));
    int64_t start_ns = clock_now_ns();
    for (int i = 0; i < TIMED_COPIES; i++)
        must(cuda_driver.copy(q, src, bytes, dst));
    must(cuda_driver.drain(q));
    return (double)bytes * TIMED_COPIES / (double)(clock_now_ns() - start_ns);
}

copy_rates buffers_time_copies(const buffers *b)
{
    queue q = default_queue();
    void *pinned;
    must(cuda_driver.allocate(q.device, b->bytes, true, &pinned));
    copy_rates rates;
    rates.within = copy_rate(q, b->used[0], b->bytes, b->used[1]);
    rates.down = copy_rate(q, b->used[0], b->bytes, pinned);
    rates.up = copy_rate(q, pinned, b->bytes, b->used[0]);
    must(cuda_driver.release(q.device, pinned, true));
    return rates;
}
