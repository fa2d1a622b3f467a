#include "native.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#ifdef OPEN_MPI
#define OWN_ABI "openmpi"
#else
#define OWN_ABI "mpich"
#endif

/* A poll costs more than most waits should, and in some MPIs it gives up the core. */
enum { CALLS_PER_POLL = 16 };

native_mpi native;
static void *library;

/* The program may have loaded its MPI privately, as Python does, where no global search finds it. */
static const char *find_library(void)
{
    for (const struct link_map *loaded = _r_debug.r_map; loaded; loaded = loaded->l_next) {
        void *object = dlopen(loaded->l_name, RTLD_LAZY | RTLD_NOLOAD);
        if (!object)
            continue;
        void *function = dlsym(object, "PMPI_Comm_rank");
        dlclose(object);
        Dl_info owner;
        if (function && dladdr(function, &owner) && (library = dlopen(owner.dli_fname, RTLD_LAZY | RTLD_NOLOAD)))
            return owner.dli_fname;
    }
    return NULL;
}

static const char *abi_of(const char *path)
{
    return strstr(path, "libmpi_abi") ? "standard" : dlsym(library, "ompi_mpi_comm_world") ? "openmpi" : "mpich";
}

/* With handles of another shape not even forwarding works. Before MPI_Init, MPI's errors are fatal. */
static void require_own_abi(const char *path)
{
    if (path && strcmp(abi_of(path), OWN_ABI) == 0)
        return;
    if (path)
        fprintf(stderr,
                "tutti: libtutti-mpi-" OWN_ABI ".so does not fit %s, which has the %s ABI; see --abi in "
                "`tutti mpi --help`\n",
                path, abi_of(path));
    else
        fprintf(stderr, "tutti: the program called MPI, but has loaded no MPI library\n");
    _exit(1);
}

static void bind_all(void)
{
    require_own_abi(find_library());
#define BIND(name) native.name = dlsym(library, "PMPI_" #name);
    EACH_NATIVE_FUNCTION(BIND)
    BIND(Type_get_envelope_c)
    BIND(Type_get_contents_c)
    native.comm_null = MPI_COMM_NULL;
    native.datatype_null = MPI_DATATYPE_NULL;
    native.request_null = MPI_REQUEST_NULL;
    native.int64 = MPI_INT64_T;
    native.bor = MPI_BOR;
    /* Pairs with the acquire in native_bind(). */
    atomic_store_explicit(&native.bound, true, memory_order_release);
}

APART void native_bind_once(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, bind_all);
}

void *native_symbol(const char *name)
{
    void *global = dlsym(RTLD_DEFAULT, name);
    return global ? global : dlsym(library, name);
}

APART void *native_optional(const char *name, void *_Atomic *cache)
{
    static const char *const prefixes[] = {"PMPI", "PMPIX"};
    void *function = atomic_load_explicit(cache, memory_order_relaxed);
    for (size_t i = 0; !function && i < COUNT_OF(prefixes); i++) {
        char symbol[64];
        snprintf(symbol, sizeof symbol, "%s_%s", prefixes[i], name);
        native_bind();
        function = dlsym(library, symbol);
        atomic_store_explicit(cache, function, memory_order_relaxed);
    }
    return function;
}

void native_progress(void)
{
    static _Thread_local unsigned calls;
    int found;
    if (++calls % CALLS_PER_POLL == 0)
        native.Iprobe(0, 0, native.silent, &found, MPI_STATUS_IGNORE);
}
