#include "boot/service.h"

#include "base/thread.h"

#include <errno.h>
#include <pthread.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

typedef struct {
    handler *ready;
    void *owner;
    bool kept;
} descriptor;

/* The linker's names for the ends of the section. */
extern char process_state_start[] __asm__("__start_tutti_process") __attribute__((visibility("hidden")));
extern char process_state_stop[] __asm__("__stop_tutti_process") __attribute__((visibility("hidden")));

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t change = PTHREAD_COND_INITIALIZER;
static unsigned generation;
static descriptor *descriptors; /* by number */
static size_t descriptor_count;
static _Thread_local bool is_service_thread;

static PROCESS_STATE struct {
    bool running;
    int poller;
    int waker;
    LIST_HEAD(, timer) timers; /* the earliest first */
} service;

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

void service_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

static void start_afresh_in_child(void)
{
    for (size_t fd = 0; fd < descriptor_count; fd++) {
        if (descriptors[fd].kept)
            close((int)fd);
        descriptors[fd] = (descriptor){0};
    }
    memset(process_state_start, 0, (uintptr_t)process_state_stop - (uintptr_t)process_state_start);
    generation++;
    pthread_cond_init(&change, NULL);
    service_unlock();
}

static void prepare_for_forks(void)
{
    pthread_atfork(take_lock, service_unlock, start_afresh_in_child);
}

void service_lock(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_for_forks);
    take_lock();
}

bool service_is_this_thread(void)
{
    return is_service_thread;
}

unsigned service_generation(void)
{
    return generation;
}

bool service_wait(int64_t until_ns)
{
    struct timespec until = {until_ns / SECOND_NS, until_ns % SECOND_NS};
    return pthread_cond_clockwait(&change, &lock, CLOCK_MONOTONIC, &until) == 0;
}

void service_notify(void)
{
    pthread_cond_broadcast(&change);
}

void timer_clear(timer *t)
{
    if (timer_is_set(t))
        LIST_REMOVE(t, entry);
    t->fire = NULL;
}

void timer_set(timer *t, int64_t due_ns, handler *fire, void *owner)
{
    timer_clear(t);
    *t = (timer){.due_ns = due_ns, .fire = fire, .owner = owner};
    timer *before = NULL;
    for (timer *next = LIST_FIRST(&service.timers); next && next->due_ns <= due_ns; next = LIST_NEXT(next, entry))
        before = next;
    if (before) {
        LIST_INSERT_AFTER(before, t, entry);
        return;
    }
    LIST_INSERT_HEAD(&service.timers, t, entry);
    if (!is_service_thread)
        eventfd_write(service.waker, 1);
}

static bool make_room_for(int fd)
{
    if ((size_t)fd < descriptor_count)
        return true;
    size_t count = 2 * (size_t)fd + 64;
    descriptor *grown = realloc(descriptors, count * sizeof *grown);
    if (!grown)
        return false;
    memset(grown + descriptor_count, 0, (count - descriptor_count) * sizeof *grown);
    descriptors = grown;
    descriptor_count = count;
    return true;
}

bool descriptor_note(int fd)
{
    if (!make_room_for(fd))
        return false;
    descriptors[fd].kept = true;
    return true;
}

int descriptor_keep(int fd)
{
    if (fd < 0 || descriptor_note(fd))
        return fd;
    close(fd);
    errno = ENOMEM;
    return -1;
}

void descriptor_forget(int fd)
{
    descriptor_unwatch(fd);
    if ((size_t)fd < descriptor_count)
        descriptors[fd].kept = false;
}

void descriptor_close(int fd)
{
    if (fd < 0)
        return;
    int code = errno;
    descriptor_forget(fd);
    close(fd);
    errno = code;
}

bool descriptor_watch(int fd, uint32_t events, handler *ready, void *owner)
{
    struct epoll_event event = {.events = events, .data.fd = fd};
    if (!make_room_for(fd) ||
        epoll_ctl(service.poller, descriptors[fd].ready ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, fd, &event) != 0)
        return false;
    descriptors[fd].ready = ready;
    descriptors[fd].owner = owner;
    return true;
}

void descriptor_unwatch(int fd)
{
    if ((size_t)fd >= descriptor_count || !descriptors[fd].ready)
        return;
    epoll_ctl(service.poller, EPOLL_CTL_DEL, fd, NULL);
    descriptors[fd].ready = NULL;
}

/* Fires the timers that are due, and returns the milliseconds that the thread may sleep. */
static int fire_timers(void)
{
    int64_t now_ns = clock_now_ns();
    timer *t;
    while ((t = LIST_FIRST(&service.timers)) && t->due_ns <= now_ns) {
        handler *fire = t->fire;
        timer_clear(t);
        fire(t->owner);
    }
    if (!t)
        return -1;
    int64_t left_ns = t->due_ns - clock_now_ns();
    return left_ns <= 0 ? 0 : (int)size_min((size_t)(left_ns / MILLISECOND_NS) + 1, INT32_MAX);
}

static void *serve(void *unused)
{
    is_service_thread = true;
    take_lock();
    for (;;) {
        int sleep_ms = fire_timers();
        service_unlock();
        struct epoll_event events[64];
        int count = epoll_wait(service.poller, events, COUNT_OF(events), sleep_ms);
        take_lock();
        for (int i = 0; i < count; i++) {
            descriptor d = descriptors[events[i].data.fd];
            if (d.ready)
                d.ready(d.owner);
        }
    }
    return unused;
}

static void silence_waker(void *unused)
{
    (void)unused;
    eventfd_t count;
    eventfd_read(service.waker, &count);
}

tutti_status service_start(void)
{
    if (service.running)
        return TUTTI_OK;
    if (sodium_init() < 0)
        return fail(TUTTI_SYSTEM_ERROR, "cannot initialise libsodium");
    service.poller = descriptor_keep(epoll_create1(EPOLL_CLOEXEC));
    service.waker = service.poller < 0 ? -1 : descriptor_keep(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    tutti_status status = service.waker >= 0 && descriptor_watch(service.waker, EPOLLIN, silence_waker, NULL)
                              ? thread_start("tutti-service", serve, NULL)
                              : fail_errno("cannot set up the service thread");
    service.running = status == TUTTI_OK;
    if (!service.running) {
        descriptor_close(service.waker);
        descriptor_close(service.poller);
    }
    return status;
}
