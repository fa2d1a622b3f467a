#include "chaos/faults.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>

static atomic_int countdown;
static _Atomic(const char *) fired;

void faults_arm(int nth)
{
    countdown = nth;
}

const char *faults_fired(void)
{
    return fired;
}

/* A call with no `error` cannot fail. */
static bool is_due(const char *name, int error)
{
    if (!error || countdown <= 0 || --countdown != 0)
        return false;
    fired = name;
    errno = error;
    return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*,bugprone-macro-parentheses) */
#define WRAP(name, type, failure, error, parameters, arguments)                                                        \
    type __real_##name parameters;                                                                                     \
    __attribute__((used)) type __wrap_##name parameters                                                                \
    {                                                                                                                  \
        return is_due(#name, error) ? failure : __real_##name arguments;                                               \
    }

/* clang-format off */
WRAP(malloc, void *, NULL, ENOMEM, (size_t a), (a))
WRAP(calloc, void *, NULL, ENOMEM, (size_t a, size_t b), (a, b))
WRAP(realloc, void *, NULL, ENOMEM, (void *a, size_t b), (a, b))
WRAP(reallocarray, void *, NULL, ENOMEM, (void *a, size_t b, size_t c), (a, b, c))
WRAP(tsearch, void *, NULL, ENOMEM, (const void *a, void **b, void *c), (a, b, c))
WRAP(aligned_alloc, void *, NULL, ENOMEM, (size_t a, size_t b), (a, b))
WRAP(strdup, char *, NULL, ENOMEM, (const char *a), (a))
WRAP(mmap, void *, MAP_FAILED, ENOMEM, (void *a, size_t b, int c, int d, int e, off_t f), (a, b, c, d, e, f))
WRAP(memfd_create, int, -1, EMFILE, (const char *a, unsigned b), (a, b))
WRAP(ftruncate, int, -1, ENOSPC, (int a, off_t b), (a, b))
WRAP(pthread_create, int, EAGAIN, EAGAIN, (pthread_t *a, void *b, void *(*c)(void *), void *d), (a, b, c, d))
WRAP(eventfd, int, -1, EMFILE, (unsigned a, int b), (a, b))
WRAP(epoll_create1, int, -1, EMFILE, (int a), (a))
WRAP(epoll_ctl, int, -1, b == EPOLL_CTL_ADD ? ENOSPC : 0, (int a, int b, int c, void *d), (a, b, c, d))
WRAP(sendmsg, ssize_t, -1, ENOBUFS, (int a, const void *b, int c), (a, b, c))
WRAP(socket, int, -1, EMFILE, (int a, int b, int c), (a, b, c))
WRAP(bind, int, -1, ENOMEM, (int a, const void *b, socklen_t c), (a, b, c))
WRAP(listen, int, -1, ENOMEM, (int a, int b), (a, b))
WRAP(connect, int, -1, EADDRNOTAVAIL, (int a, const void *b, socklen_t c), (a, b, c))
WRAP(accept4, int, -1, EMFILE, (int a, void *b, socklen_t *c, int d), (a, b, c, d))
WRAP(getsockname, int, -1, ENOBUFS, (int a, void *b, socklen_t *c), (a, b, c))
WRAP(getifaddrs, int, -1, ENOMEM, (void *a), (a))
/* clang-format on */
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*,bugprone-macro-parentheses) */
