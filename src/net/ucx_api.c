#include "net/ucx_api.h"

#include "base/failure.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>

ucx_api ucx;
static failure outcome;

/* Loading UCX installs handlers for these, which are the program's to choose. */
static void *open_without_handlers(void)
{
    static const int signals[] = {SIGILL, SIGSEGV, SIGBUS, SIGFPE, SIGHUP};
    struct sigaction actions[COUNT_OF(signals)];
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaction(signals[i], NULL, &actions[i]);
    void *library = dlopen("libucp.so.0", RTLD_NOW | RTLD_LOCAL);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaction(signals[i], &actions[i], NULL);
    return library;
}

static void load(void)
{
    void *library = open_without_handlers();
    bool found = library;
#define UCX_FIND(name) found = found && (*(void **)&ucx.name = dlsym(library, #name));
    UCX_FUNCTIONS(UCX_FIND)
    if (!found) {
        fail(TUTTI_UNSUPPORTED, "TUTTI_TRANSPORT=ucx needs UCX 1.10 or later: %s", dlerror());
        outcome = *failure_last();
    }
}

tutti_status ucx_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return outcome.status == TUTTI_OK ? TUTTI_OK : failure_raise(&outcome);
}
