/* A communicator, as one of its ranks holds it. */
#pragma once

#include "base/latch.h"
#include "base/wait.h"
#include "comm/endpoint.h"
#include "comm/ledger.h"
#include "host/team.h"
#include "net/run.h"

#include <pthread.h>

typedef struct task task;
typedef struct booth booth;
typedef TAILQ_HEAD(task_list, task) task_list;

/* The calls that were started without blocking. */
typedef struct {
    latch lock;
    task_list ordered; /* only the first runs */
    task_list messages;
    atomic_int ordered_count;
    atomic_int task_count;
    atomic_int driver_count; /* callers' threads that are advancing it, so that the background need not */
    bell *sleeper;           /* where a driver last slept */
    unsigned passes;
    int64_t watched_ns; /* when its tasks were last looked into */
    atomic_bool in_background;
    TAILQ_ENTRY(tutti_comm) background_link;
} lane;

/* What a splitting rank hands down. */
typedef struct {
    char name[64];
    int64_t timeout_ms;
    bool (*idle)(void *context);
    void *idle_context;
    bool restless;
    tutti_memory memory;
    tune tune;
} comm_options;

typedef struct {
    tutti_op handle;
    fold fold;
} comm_op;

/* What was last heard from a rank that the ledger does not show. Under the endpoint's lock. */
typedef struct {
    int64_t asked_ns;
    int64_t answered_ns;
    sighting sighting;
} answer;

struct tutti_comm {
    _Alignas(APART_BYTES) int rank;
    int size;
    unsigned generation; /* of the process; see comm_is_inherited() */
    bool closed;         /* destroy was called */
    atomic_bool crowded;
    bool has_spare_core;
    bool observed;         /* calls are logged or traced */
    bool suspects_devices; /* its own kind of memory is not the host's */
    atomic_bool uses_devices;
    ledger *ledger;
    ledger_entry *entry;
    team *team;      /* null when it spans hosts */
    uint64_t number; /* of the last collective to start */

    /* Totals. One thread at a time writes those of collectives. */
    struct {
        _Atomic uint64_t calls;
        _Atomic uint64_t steps;
        _Atomic uint64_t bytes_sent;
        _Atomic uint64_t bytes_received;
        _Atomic uint64_t folds;
    } collective_totals;
    letter_totals sent_totals;
    letter_totals received_totals;
    _Atomic(const char *) last_algorithm;
    _Atomic(const char *) last_transport;

    lane lane;
    atomic_int references;
    uint64_t serial; /* unique in the process */
    comm_options options;

    endpoint *endpoint;
    uint64_t context; /* of its collectives' messages; the next is that of its users' */
    int *members;     /* the job's rank for each */
    int *ranks;       /* the reverse, with -1 for outsiders */
    int *entry_of;    /* in the ledger; -1 on another host */
    int *locals;      /* the reverse */
    int local_count;
    int host_count;
    uint64_t shared_offset;
    const char *transport;
    runner *runner; /* made when first needed */
    booth *booth;   /* likewise */
    block *blocks;  /* room for the two sides of a `v` form */
    answer *answers;
    LIST_ENTRY(tutti_comm) endpoint_link;
    bool leaving; /* under the endpoint's lock: so of several that go at once, one knows that it is the last */

    comm_op *ops;
    int op_count;
    uint16_t persistent_count;
    uint32_t agreement_count;
    atomic_bool interrupted;
    atomic_bool aborted; /* by this rank */
    atomic_bool failure_reported;
    atomic_bool established;
    bell joined;
};

/* Where a new communicator's ranks are. */
typedef struct {
    endpoint *endpoint;
    uint64_t context;
    int rank;
    int size;
    const int *members;
    uint64_t shared_offset; /* a range of comm_shared_bytes() for the ranks on this host, or more */
} comm_layout;

size_t comm_shared_bytes(int local_count);

/* A communicator is made in two steps, so that joining can be one of its tasks. The caller holds one reference. */
tutti_status comm_create(const comm_options *options, tutti_comm **out);
tutti_status comm_establish(tutti_comm *comm, const comm_layout *layout);

/* Tells the others that this rank makes no more calls. */
void comm_leave(tutti_comm *comm);

void comm_hold(tutti_comm *comm);
void comm_release(tutti_comm *comm);

/* waiter_sleep() for a task of `comm`, unless the rank's messages can move. `b` may be null. */
void comm_sleep(tutti_comm *comm, waiter *w, bell *b, int64_t deadline_ns);

/* A context is even, and never 0. */
static inline uint64_t comm_context(uint64_t digest)
{
    return (digest | 2) & ~UINT64_C(1);
}

extern unsigned comm_generation;

/* Whether it came through a fork, which leaves its memory and connections behind. */
static inline bool comm_is_inherited(const tutti_comm *comm)
{
    return comm->generation != comm_generation;
}

bool comm_is_one_process(const tutti_comm *comm);

/* Whether a call with no request could be on device buffers. */
bool comm_finds_devices(const tutti_comm *comm);

static inline bool comm_may_use_devices(const tutti_comm *comm)
{
    bool uses = atomic_load_explicit(&comm->uses_devices, memory_order_relaxed);
    return unlikely(comm->suspects_devices | uses) && (uses || comm_finds_devices(comm));
}

static inline post *comm_post(const tutti_comm *comm)
{
    return comm->endpoint->post;
}

/* ---- fate.c ---- */

/* "rank 3 (pid 4121 on node-b)". */
typedef struct {
    char text[128];
} rank_text;
rank_text comm_describe_rank(const tutti_comm *comm, int rank);

/* Fails the communicator everywhere with the thread's last failure, found in the call `sig` (or null), unless it has
 * failed already. Collectives before `number` may still finish. */
void comm_fail(tutti_comm *comm, uint64_t number, const signature *sig);

/* The same on this host alone, for a cause that all hosts hear of. */
bool comm_fail_here(tutti_comm *comm, uint64_t number, const cause *c);

/* Raises a failed communicator's first cause, as seen from the call `sig` (or null). */
COLD tutti_status comm_raise(tutti_comm *comm, const signature *sig);

/* Fails the communicator if one of its ranks has died or is lost. */
void comm_review_fates(tutti_comm *comm);

/* Runs the user's idle callback, and returns whether that asks for comm_interrupt(). */
static inline bool comm_idle(const tutti_comm *comm)
{
    return comm->options.idle && comm->options.idle(comm->options.idle_context);
}

/* Ends what the communicator waits for. */
void comm_interrupt(tutti_comm *comm);
