/* A request follows one task, or a group of them, from their start to their end. */
#pragma once

#include "comm/task.h"

typedef enum { REQUEST_IDLE, REQUEST_DEFERRED /* until its group ends */, REQUEST_RUNNING } request_state;

struct tutti_request {
    tutti_request_options options;
    uint64_t comm_serial; /* the only communicator that it takes calls on, or 0 */
    _Atomic int state;
    atomic_int remaining;

    /* What it carries. Only its user's thread touches these. */
    task *tasks;        /* those that it owns, by `sibling` */
    bool recorded;      /* it can be started, even with no task */
    tutti_comm **comms; /* held, to be driven */
    int comm_count;
    int comm_capacity;
    tutti_comm *only_comm;

    /* The outcome. */
    latch lock;              /* for a group's tasks, which may end on several threads */
    tutti_request *next_due; /* among those whose callback waits for the one that is running */
    tutti_stats stats;
    failure failure;
    task own;
};

void request_init(tutti_request *r, const tutti_request_options *options);

/* Drops what an idle request carries. */
void request_clear(tutti_request *r);

/* Fails unless `r` is idle and takes calls on `comm`, if that is given. */
tutti_status request_check(const tutti_request *r, const tutti_comm *comm);

/* Has the request hold `comm` and drive it, with the background's help if it will not block. */
tutti_status request_cover(tutti_request *r, tutti_comm *comm);

/* Resets the outcome. The run finishes at the last of `count` calls of request_count_down() or, if the request carries
 * a single call, at the first. */
void request_expect(tutti_request *r, int count);
void request_count_down(tutti_request *r);

/* Its tasks are in their lanes: waits, in the blocking mode, or leaves them to run. */
tutti_status request_launch(tutti_request *r);

/* Drives the request until it has finished, or until `deadline_ns`, which may have passed. */
tutti_status request_wait(tutti_request *r, int64_t deadline_ns);

/* For lanes: notes the outcome of a task, which is in the thread's last failure unless it `succeeded`; and then, with
 * no lock held, tells its requests. After that the task is gone. */
void request_record(task *t, bool succeeded);
void request_announce(task *t);
