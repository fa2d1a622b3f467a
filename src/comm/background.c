#include "comm/background.h"

#include "base/clock.h"
#include "base/thread.h"
#include "base/wait.h"
#include "comm/lane.h"

/* After a notice the thread keeps looking by itself for a while, so that the next ones need not wake it. */
#define TICK_NS MILLISECOND_NS
enum { TICKS = 100 };

/* While it sleeps on one lane's bell, the others wait this long at most. */
#define NAP_NS (10 * MILLISECOND_NS)

static struct {
    pthread_mutex_t lock;
    TAILQ_HEAD(, tutti_comm) comms;
    bool running;
    _Alignas(APART_BYTES) bell bell;
    atomic_bool ticking;
    atomic_bool noticed;
} background = {.lock = PTHREAD_MUTEX_INITIALIZER, .comms = TAILQ_HEAD_INITIALIZER(background.comms)};

static bool hold_if_neglected(tutti_comm *comm)
{
    if (!comm->lane.task_count || comm->lane.driver_count)
        return false;
    int references = comm->references;
    while (references && !atomic_compare_exchange_weak(&comm->references, &references, references + 1))
        continue;
    return references != 0;
}

/* The next communicator with tasks and no driver, held. */
static tutti_comm *next_neglected(tutti_comm *after)
{
    pthread_mutex_lock(&background.lock);
    tutti_comm *comm = after ? TAILQ_NEXT(after, lane.background_link) : TAILQ_FIRST(&background.comms);
    while (comm && !hold_if_neglected(comm))
        comm = TAILQ_NEXT(comm, lane.background_link);
    pthread_mutex_unlock(&background.lock);
    return comm;
}

/* Passes over all neglected lanes, and waits a little if none moved. Returns false if there were none. */
static bool serve(waiter *w, wait_stage *stage)
{
    bool moved = false;
    tutti_comm *comm = next_neglected(NULL);
    if (!comm)
        return false;
    for (tutti_comm *next; moved |= lane_advance(comm, *stage == WAIT_TIRED), (next = next_neglected(comm));
         comm = next)
        comm_release(comm);
    if (moved)
        waiter_refresh(w);
    *stage = moved ? WAIT_SPUN : waiter_pause(w);
    if (*stage == WAIT_TIRED)
        comm_sleep(comm, w, lane_bell(comm), clock_now_ns() + NAP_NS);
    comm_release(comm);
    return true;
}

static void *run(void *unused)
{
    (void)unused;
    for (int idle_ticks = 0;; idle_ticks++) {
        background.ticking = idle_ticks < TICKS;
        uint32_t ticket = bell_arm(&background.bell);
        bool noticed = atomic_exchange(&background.noticed, false);
        waiter w = waiter_start(true);
        wait_stage stage = WAIT_SPUN;
        while (serve(&w, &stage))
            noticed = true;
        if (noticed)
            idle_ticks = 0;
        bell_sleep(&background.bell, ticket, idle_ticks < TICKS ? TICK_NS : SECOND_NS);
    }
    return NULL;
}

void background_notify(bool urgent)
{
    if (!background.noticed)
        background.noticed = true;
    if (urgent || !background.ticking)
        bell_wake(&background.bell);
}

static void start_afresh(void)
{
    pthread_mutex_init(&background.lock, NULL);
    TAILQ_INIT(&background.comms);
    background.running = false;
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, start_afresh);
}

tutti_status background_adopt(tutti_comm *comm)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (likely(comm->lane.in_background))
        return TUTTI_OK;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&background.lock);
    tutti_status status = background.running ? TUTTI_OK : thread_start("tutti-progress", run, NULL);
    background.running = status == TUTTI_OK;
    if (background.running && !atomic_exchange(&comm->lane.in_background, true))
        TAILQ_INSERT_TAIL(&background.comms, comm, lane.background_link);
    pthread_mutex_unlock(&background.lock);
    return status;
}

void background_forget(tutti_comm *comm)
{
    if (!comm->lane.in_background)
        return;
    pthread_mutex_lock(&background.lock);
    TAILQ_REMOVE(&background.comms, comm, lane.background_link);
    pthread_mutex_unlock(&background.lock);
}
