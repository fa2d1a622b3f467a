/* A job is one process's part in one joined world: who the ranks are, where they are, whether they live, and control
 * messages between them. All ranks of a process that joined with one id share it, and so do their splits.
 * Ranks here are those of the joined world. Any thread may call any function, and none waits for a peer. */
#pragma once

#include "base/bell.h"
#include "base/failure.h"
#include "base/settings.h"
#include "memory/arena.h"

typedef struct job job;
typedef struct joining joining;

typedef enum {
    FATE_ALIVE, /* running or stopped, as far as is known */
    FATE_LEFT,  /* it released the job, its process exited normally, or it is gone in a way that nobody saw */
    FATE_DEAD,  /* its process ended without leaving */
    FATE_LOST,  /* its host does not answer; it may still be running */
} fate;

/* What the floors above hear. These run on the service thread, with no lock of this floor held, and must not block.
 * None runs for a rank before job_attach() or after job_release() has returned; what arrives early is kept. */
typedef struct {
    void (*fate_changed)(void *context);
    void (*message)(void *context, int from, const void *data, size_t bytes);
    /* A connection for data, which the callee now owns: non-blocking, authenticated, at most one per pair of ranks,
     * with Nagle's delay off and no timeout. Close it with job_descriptor_close().
     * `fd` is -1, with the thread's last failure set, when job_connect() could not make it. */
    void (*connected)(void *context, int peer, int fd);
    /* The process is exiting normally, and will say that it left once this returns. Runs on the exiting thread. */
    void (*exiting)(void *context);
} job_events;

/* ---- Joining ---- */

tutti_status job_id_create(const settings *s, tutti_id *id);

/* For the creator of `id`, which has seen a rank's process end: fails every join of the id, or of those that
 * job_id_from_env() derives from it, that has not finished. */
void job_id_rank_ended(const tutti_id *id, int rank);

/* The id, rank and size that the launcher gives; size is 1 when there is no launcher, and a size of 1 has no id.
 * The nth call of every rank gives the same id. May block in the launcher's own service, or in name look-up. */
tutti_status job_id_from_env(const settings *s, tutti_id *id, int *rank, int *size);

/* `terms` is a digest of what all ranks must have alike (the forced algorithms); a difference fails the join.
 * `done` rings when joining_poll() has news. The join fails by itself after `timeout_ms`, naming who is missing. */
tutti_status joining_start(const tutti_id *id, int rank, int size, uint64_t terms, int64_t timeout_ms,
                           const settings *s, bell *done, joining **out);

/* TUTTI_PENDING, or the outcome, which frees `j`. On success the rank holds the job until job_release(). */
tutti_status joining_poll(joining *j, job **out);

/* Gives up and frees `j`. The other ranks' joins fail. */
void joining_cancel(joining *j);

/* A job whose ranks are all in this process and each hold it. It opens no socket, whatever the transport setting. */
tutti_status job_create_local(int size, const settings *s, job **out);

/* `events` must outlive the rank's hold on the job. */
void job_attach(job *j, int rank, const job_events *events, void *context);

/* Ends the rank's events, attached or not. Waits for one that is running, so hold no lock that the events take. */
void job_detach(job *j, int rank);

/* The rank counts as left once its messages have arrived, or a second has passed. The process leaves the job with its
 * last rank, for which this waits a moment. Detaches the rank first. */
void job_release(job *j, int rank);

/* ---- Facts agreed at joining ---- */

typedef struct {
    int host;    /* numbered from 0 in the order of their lowest ranks; ranks of one host share an arena */
    int process; /* the lowest rank in its process */
    int pid;
} job_member;

int job_size(const job *j);
const job_member *job_members(const job *j);
const char *job_host_name(const job *j, int host);
const settings *job_settings(const job *j);
arena *job_arena(const job *j);

/* The same on all ranks, different between jobs, and no secret. */
uint64_t job_identity(const job *j);

/* The cores that are left once each rank has one, by affinity and quota; below zero where ranks outnumber them.
 * Counts all ranks under one kernel, also those that are separate hosts to Tutti. */
int job_spare_cores(const job *j);

static inline bool job_is_crowded(const job *j)
{
    return job_spare_cores(j) < 0;
}

/* ---- While it runs ---- */

/* One atomic load. A death or loss reaches every rank; that a rank left reaches its own host, and whoever writes or
 * connects to it. A fate never goes back to FATE_ALIVE. `fate_changed` follows every death and loss, but a leave only
 * where the two have written to each other: a waiter looks at the fates of those it waits for. A flood may arrive a
 * moment after its sender is seen to have left. */
fate job_fate(const job *j, int rank);

enum { JOB_MESSAGE_BYTES = 1024 * 1024 };

/* Queues a copy of a message for `to`, which may be in this process. Messages between two ranks arrive in order, or
 * the receiver's fate changes. */
void job_send(job *j, int from, int to, const void *data, size_t bytes);

/* Queues a copy for every rank of the job, `from` too, over the connections that exist already. For rare news. */
void job_flood(job *j, int from, const void *data, size_t bytes);

/* A process that has had no memory for a message says so, once and for all: nothing that needs every message can end.
 */
void job_note_lost_mail(job *j);
bool job_has_lost_mail(const job *j);

/* Asks for a TCP connection between two ranks on different hosts. Both get `connected`, once, also if both ask. */
void job_connect(job *j, int from, int to);

/* Rings `b` once, as soon as `fd` is readable. Call again to re-arm; job_unwatch() before closing `fd` or freeing `b`.
 * This lets a rank sleep on one bell for shared memory and sockets alike. */
tutti_status job_watch(job *j, int fd, bell *b);
void job_unwatch(job *j, int fd);

/* ---- Descriptors ---- */

/* Has a forked child close `fd`, so that it cannot hide this process's death. On failure, closes `fd`. */
tutti_status job_descriptor_keep(int fd);

/* Closes a descriptor that was kept or that `connected` gave, and stops watching it. */
void job_descriptor_close(int fd);

/* Whether this is a forked child's copy of its parent's job. The child has neither its descriptors nor its memory,
 * and may only call job_release() on it, which does nothing. */
bool job_is_inherited(const job *j);
