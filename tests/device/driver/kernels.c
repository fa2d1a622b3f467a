/* The library's kernels, compiled for the host. One thread of the grid runs after the other. */
#include "inner.h"

#include "fold/batch.h"

#include <dlfcn.h>

typedef struct {
    unsigned strand;
    uint64_t thread;
    uint64_t thread_count;
} position;

static void *aligned(uint64_t address, size_t bytes)
{
    if (address % bytes)
        undefined("a kernel uses a misaligned address");
    return (void *)address;
}

#define LANE_FUNCTION static inline
#define RARE_FUNCTION static
#define KERNEL(name) void name(const batch *given, position me)
#define work (*given)
#define STRAND me.strand
#define THREAD me.thread
#define THREAD_COUNT me.thread_count
#define AT(type, address) (*(type *)aligned(address, sizeof(type)))
#define read_tile(address) AT(tile, address)
#define write_tile(address, t) (AT(tile, address) = (t))
#define UNROLLED
#define ROLLED
#include "fold/tiles.h"
#undef work

struct CUmod_st {
    CUcontext context;
    struct CUfunc_st {
        CUmodule module;
        void (*code)(const batch *given, position me);
    } functions[KERNEL_COUNT];
    atomic_int function_count;
    CUmodule next;
};

/* A fat binary is a heading and then entries, each of them PTX or the machine code for one architecture. */
static bool has_code(const char *image, uint32_t architecture)
{
    struct {
        uint32_t magic;
        uint16_t version, heading_bytes;
        uint64_t bytes;
    } fat;
    struct {
        uint16_t kind, version;
        uint32_t heading_bytes;
        uint64_t bytes;
        uint32_t unused[3], architecture;
    } entry;
    memcpy(&fat, image, sizeof fat);
    for (uint64_t at = 0; fat.magic == 0xba55ed50 && at < fat.bytes; at += entry.heading_bytes + entry.bytes) {
        memcpy(&entry, image + fat.heading_bytes + at, sizeof entry);
        if (entry.kind == 2 ? entry.architecture == architecture : COMPILES_PTX)
            return true;
    }
    return false;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    static _Atomic(CUmodule) modules;
    NEED_CONTEXT();
    NEED(has_code(image, current_context()->ordinal % 2 ? 80 : 90), CUDA_ERROR_NO_BINARY_FOR_GPU);
    *module = duplicate(&(struct CUmod_st){.context = current_context()}, sizeof(struct CUmod_st));
    (*module)->next = atomic_exchange(&modules, *module);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name)
{
    NEED_CONTEXT();
    void *code = dlsym(RTLD_DEFAULT, name);
    NEED(code && hmod->function_count < KERNEL_COUNT, CUDA_ERROR_NOT_FOUND);
    *hfunc = &hmod->functions[hmod->function_count++];
    (*hfunc)->module = hmod;
    *(void **)&(*hfunc)->code = code;
    return CUDA_SUCCESS;
}

typedef struct {
    batch batch;
    CUfunction function;
    unsigned block_count;
    unsigned strand_count;
} grid;

/* Strands run side by side on a GPU, so here they go either way round. */
static void run_grid(void *argument)
{
    static atomic_uint turn;
    grid *g = argument;
    bool backwards = turn++ % 2;
    for (unsigned i = 0; i < g->strand_count; i++) {
        position me = {backwards ? g->strand_count - 1 - i : i, 0, (uint64_t)g->block_count * BATCH_THREADS};
        strand s = g->batch.strands[me.strand];
        for (uint64_t *address = g->batch.addresses + s.first, n = 0; n < s.source_count + s.output_count + 0U; n++)
            address[n] = (uintptr_t)memory_for_kernel(g->function->module->context, address[n], s.bytes);
        for (; me.thread < me.thread_count; me.thread++)
            g->function->code(&g->batch, me);
    }
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ, unsigned blockDimX,
                        unsigned blockDimY, unsigned blockDimZ, unsigned sharedMemBytes, CUstream hStream,
                        void **kernelParams, void **extra)
{
    _Static_assert(sizeof(batch) <= 4096, "a kernel's arguments are too long");
    NEED_CONTEXT();
    NEED(f->module->context == current_context() && context_of_stream(hStream) == current_context(),
         CUDA_ERROR_INVALID_HANDLE);
    NEED(gridDimX && gridDimY && gridDimY <= BATCH_STRANDS && blockDimX == BATCH_THREADS &&
             gridDimZ * blockDimY * blockDimZ == 1 && !sharedMemBytes && !extra,
         CUDA_ERROR_INVALID_VALUE);
    grid g = {*(const batch *)kernelParams[0], f, gridDimX, gridDimY};
    return enqueue(hStream, run_grid, duplicate(&g, sizeof g));
}
