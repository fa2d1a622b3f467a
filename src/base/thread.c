#include "base/thread.h"

#include "base/failure.h"

#include <errno.h>
#include <pthread.h>

sigset_t thread_block_signals(void)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    return before;
}

tutti_status thread_start(const char *name, void *(*body)(void *), void *argument)
{
    sigset_t before = thread_block_signals();
    pthread_t thread;
    int code = pthread_create(&thread, NULL, body, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (code) {
        errno = code;
        return fail_errno("cannot start the thread %s", name);
    }
    pthread_setname_np(thread, name);
    pthread_detach(thread);
    return TUTTI_OK;
}
