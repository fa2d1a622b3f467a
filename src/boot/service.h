/* The process's one sleeping thread, which serves descriptors and timers for this floor.
 *
 * One lock guards all of the floor's state. Every function of the floor's inner headers expects it to be held, and
 * every handler is called with it held. A descriptor's handler may be called when nothing is ready. */
#pragma once

#include "base/clock.h"
#include "base/failure.h"

#include <sys/epoll.h>
#include <sys/queue.h>

/* Marks a variable that is zero again in a forked child, which so forgets all that its parent was doing. */
#define PROCESS_STATE __attribute__((section("tutti_process")))

typedef void handler(void *owner);

void service_lock(void);
void service_unlock(void);

/* Starts the thread unless it runs. Comes before any timer or watch. */
tutti_status service_start(void);
bool service_is_this_thread(void);

/* Differs between a process and its forked child. */
unsigned service_generation(void);

/* Lets go of the lock until service_notify() or `until_ns`. Returns false when the time has come. */
bool service_wait(int64_t until_ns);
void service_notify(void);

/* Starts out as zeros. Timers that are due at the same time fire in the order they were set. */
typedef struct timer {
    int64_t due_ns;
    handler *fire;
    void *owner;
    LIST_ENTRY(timer) entry;
} timer;

void timer_set(timer *t, int64_t due_ns, handler *fire, void *owner);
void timer_clear(timer *t);

static inline bool timer_is_set(const timer *t)
{
    return t->fire != NULL;
}

/* Has a forked child close `fd`. Returns false when there is no memory. */
bool descriptor_note(int fd);
void descriptor_forget(int fd);

/* Notes `fd` and returns it, or else returns -1 with errno set: it was -1, or had to be closed. */
int descriptor_keep(int fd);

/* Forgets, unwatches and closes. Accepts -1. */
void descriptor_close(int fd);

/* Replaces an earlier watch. Returns false with errno set. */
bool descriptor_watch(int fd, uint32_t events, handler *ready, void *owner);
void descriptor_unwatch(int fd);
