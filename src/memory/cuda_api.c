#include "memory/cuda_api.h"

#include "base/failure.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

cuda_api cuda;
static atomic_bool loaded;

static bool load(int flags)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    cuda_api found;
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL | flags);
    bool whole = library;
#define CUDA_FIND(name, ...) whole = whole && (*(void **)&found.name = dlsym(library, #name));
    CUDA_FUNCTIONS(CUDA_FIND)
    if (!whole)
        return false;
    pthread_mutex_lock(&lock);
    if (!loaded)
        cuda = found;
    loaded = true;
    pthread_mutex_unlock(&lock);
    return true;
}

tutti_status cuda_check(CUresult result, const char *call)
{
    if (likely(result == CUDA_SUCCESS))
        return TUTTI_OK;
    const char *name = NULL;
    cuda.cuGetErrorName(result, &name);
    return fail(result == CUDA_ERROR_OUT_OF_MEMORY ? TUTTI_NO_MEMORY : TUTTI_SYSTEM_ERROR, "%.*s failed with %s (%u)",
                (int)strcspn(call, "_("), call, name ? name : "an unknown error", result);
}

static bool has_device(void)
{
    CUdevice first;
    return cuda.cuDeviceGet(&first, 0) == CUDA_SUCCESS;
}

tutti_status cuda_start(void)
{
    if (!loaded && !load(0))
        return fail(TUTTI_UNSUPPORTED, "CUDA memory needs a driver for CUDA 11.4 or later: %s", dlerror());
    if (has_device() || cuda_check(cuda.cuInit(0), "cuInit") == TUTTI_OK)
        return TUTTI_OK;
    return fail(TUTTI_UNSUPPORTED, "CUDA memory needs a device, but %s", failure_last()->text);
}

static int count_loads(struct dl_phdr_info *library, size_t bytes, void *count)
{
    (void)bytes;
    *(unsigned long long *)count = library->dlpi_adds;
    return 1;
}

bool cuda_is_running(void)
{
    /* Asking for a library that is not loaded searches the disk, so ask only after something has been loaded. */
    static _Atomic unsigned long long asked_at;
    if (!loaded) {
        unsigned long long loads = 0;
        dl_iterate_phdr(count_loads, &loads);
        if (loads != asked_at && !load(RTLD_NOLOAD))
            asked_at = loads;
    }
    return loaded && has_device();
}
