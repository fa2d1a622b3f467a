/* A task is one call in progress. It advances without blocking, so the same code serves a blocking call, which keeps
 * its task on the stack, and a request, a group and the background thread, which find it in a lane. */
#pragma once

#include "comm/comm.h"

typedef struct transit transit;

typedef struct {
    char text[160];
} task_text;

typedef struct {
    /* Start advances once too. After PROGRESS_FAILED from either, the task is cancelled. */
    progress (*start)(task *t);
    progress (*advance)(task *t);
    /* Lets go of buffers and whatever else it holds. May replace the thread's last failure with a deeper cause. */
    void (*cancel)(task *t);
    /* Looks for the reason why it waits. A failure ends it. */
    tutti_status (*watch)(task *t, int64_t now_ns);
    /* Where to sleep for it. */
    bell *(*bell)(task *t);
    /* "allreduce #41". */
    task_text (*describe)(const task *t);
    bool is_message;    /* it lies outside the communicator's order, and needs the post to be driven */
    bool is_collective; /* it takes a number, also when it is refused */
    bool repeats;       /* it can be persistent */
    bool needs_lane;    /* it cannot run on the stack */
    bool is_urgent;     /* the background is woken for it at once */
} task_kind;

/* Since when a task has made no progress, and what has come of that. */
typedef struct {
    int64_t since_ns; /* 0 until somebody has looked */
    int64_t next_look_ns;
    int64_t timeout_ms;
    int64_t doubted_ns; /* since when `doubted_rank` is known to have left, or to be in another call; or 0 */
    int doubted_rank;
    int left_count; /* in a receive from anyone: the ranks after this one that are known to have left */
    bool warned;
} stall;

typedef struct {
    letter letter;
    int peer;
    bool sends;
    bool withdrawn;
    bool held; /* back, and not yet posted */
    tutti_envelope *envelope;
    size_t seen_bytes;
} message_state;

/* Tasks that make a communicator, or agree. */
typedef struct {
    tutti_comm **out;
    int64_t *value;
    int color;
    agreement *agreement;
    int exclude_count;
} life_state;

struct task {
    const task_kind *kind;
    tutti_comm *comm;
    union {
        struct {
            call call;
            uint64_t number;
            algorithm algorithm;
        };
        message_state message;
    };
    tally tally;
    const char *algorithm_name;
    const char *transport;
    int64_t timeout_ms;
    int64_t started_ns; /* if the communicator is observed */
    stall stall;
    void *storage; /* freed with the task */
    life_state life;

    /* Only off the stack. */
    fold fold;
    bool started;
    TAILQ_ENTRY(task) link;
    task *deferred;         /* the next in an open group */
    task *sibling;          /* the next that its request owns */
    tutti_request *request; /* who hears of its end; with neither, the task owns itself */
    tutti_request *group;
    tutti_memory memory; /* these three only in the kinds of transit.h */
    void *stream;
    transit *transit;
};

extern const task_kind collective_kind;
extern const task_kind refusal_kind;
extern const task_kind message_kind;
extern const task_kind destroy_kind;

/* The rest of `t` is for its kind to fill. */
static inline void task_init(task *t, const task_kind *kind, tutti_comm *comm)
{
    t->kind = kind;
    t->comm = comm;
    t->timeout_ms = comm->options.timeout_ms;
    t->storage = NULL;
}

/* ---- task.c ---- */

/* Moves a task off the stack, with all that its call points to. */
tutti_status task_keep(task *from, task *to);

/* These return PROGRESS_DONE or PROGRESS_FAILED once, having counted, traced or cancelled the task. */
progress task_start(task *t);
progress task_advance(task *t);
progress task_watch(task *t, int64_t timeout_ms);

/* Runs a task to its end on this thread. Its lane must hold nothing that it has to follow. */
tutti_status task_run(task *t);

/* The same for a task that is not observed, and whose kind's start has just returned `made`. */
tutti_status task_resume(task *t, progress made, waiter *w);

bell *task_post_bell(task *t);

/* ---- collective.c ---- */

/* task_run() for a collective, with nothing done that a call which never waits long does not need. */
tutti_status collective_run(task *t);

/* A collective's start in two parts: taking its number, and running an algorithm. Without the second, whoever has
 * finished the call counts it. */
tutti_status collective_enter(task *t);
progress collective_begin(task *t);
void collective_count(task *t);
bool collective_is_doomed(const task *t);

/* ---- watch.c ---- */

/* What a stalled task waits for. */
typedef struct {
    int rank;               /* or -1 for any */
    const signature *sig;   /* of a collective, else null */
    const signature *stray; /* the other call whose message `rank` sent in its place, or null */
    bool outlives_ranks;    /* it goes on when ranks fail or leave */
} awaited;

/* Fails when ranks disagree, when one that is needed has left, and at the timeout. Warns of a late rank. */
tutti_status watch_wait(task *t, awaited what, int64_t now_ns);

/* Fails if a rank on this host made an earlier call differently, or has refused the collective that `t` runs. */
tutti_status watch_origin(const task *t);

/* Fails if a rank on this host made one of this rank's recent calls, up to number `last`, differently; `found` is then
 * that call. */
tutti_status watch_history(tutti_comm *comm, uint64_t last, bool with_own_refusals, signature *found);

/* ---- message.c ---- */

/* Makes a receive that nothing has matched fail at its next advance. */
void message_withdraw(task *t);

/* ---- join.c ---- */

/* Sets up a task that joins, on a communicator of its own, which the caller holds. */
tutti_status join_prepare(task *t, const tutti_id *id, int rank, int size, const comm_options *options,
                          const settings *s, tutti_comm **out);
tutti_status join_local(int size, const comm_options *options, const settings *s, tutti_comm *comms[]);

/* ---- offspring.c ---- */

/* These set up `t` far enough to be refused, even when they fail. */
tutti_status split_prepare(task *t, tutti_comm *comm, int color, int key, tutti_comm **out);
tutti_status shrink_prepare(task *t, tutti_comm *comm, const int *exclude, int exclude_count, tutti_comm **out);
void agree_prepare(task *t, tutti_comm *comm, int64_t *value);
