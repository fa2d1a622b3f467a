/* What a job is made of, and what the files that run it ask of each other. A process is named by its lowest rank.
 *
 * Processes are linked at distances 1, 2, 4... round a ring, and to whomever they write to. A link that closes with
 * no goodbye is a death, which is flooded. Each process keeps a link to its next living neighbour, so the ring holds.
 */
#pragma once

#include "boot/dial.h"
#include "boot/door.h"
#include "boot/gate.h"
#include "boot/link.h"
#include "boot/table.h"

typedef enum { SEAT_HELD, SEAT_LEAVING, SEAT_LEFT } seat_state;

/* A rank of this process. */
typedef struct seat {
    job *job;
    int rank;
    seat_state state;
    bool silenced;
    bool released;
    bool heard_of_exit;
    const job_events *events;
    void *context;
    int running_events;
    bool fate_news;
    STAILQ_HEAD(, mail) mail;
    timer delivery;
    gate gate;
    uint8_t *pairings; /* by rank, from the first data connection on */
    LIST_HEAD(, data_call) data_calls;
    LIST_ENTRY(seat) entry;
} seat;

/* Another process, with which this one has or is making a link. */
typedef struct peer {
    job *job;
    int process;
    boot_link *link;
    dial *dial;
    byte_queue waiting; /* for the link */
    bool proven;        /* the peer knows of the link, and so would say goodbye on it */
    bool checking;      /* the link was reset, and the dial is to find out why */
    bool written_to;    /* since the last flush */
    int flushes_awaited;
    int flushes_owed;
    timer flush_reply;
    timer redial;
    LIST_ENTRY(peer) entry;
} peer;

enum { FLOODS_KEPT = 8 };

struct job {
    shared_table shared;
    int size;
    int process;
    uint64_t identity;
    unsigned generation;
    arena *arena;
    settings settings;
    uint8_t key[KEY_BYTES];
    door *own_door;
    door *tcp_door;

    seat **seat_of; /* by rank */
    LIST_HEAD(, seat) seats;
    peer **peer_of; /* by process */
    LIST_HEAD(, peer) peers;
    uint8_t *routes; /* by host: 1 + the position of the address that has worked */

    /* While joining: called whenever a link is made, or with the failure if one cannot be. */
    void (*linking)(void *owner, tutti_status status);
    void *linking_owner;

    uint8_t *noted; /* by process or host: the news that this process has acted on */
    timer mending;

    uint32_t *floods_seen; /* by process */
    byte_queue floods[FLOODS_KEPT];
    unsigned flood_count;

    atomic_bool lost_mail;
    bool closed; /* the process has left */
    timer leaving;
    int64_t leave_by_ns;
    LIST_ENTRY(job) entry;
};

typedef enum {
    FRAME_OPEN,
    FRAME_MESSAGE, /* an envelope and the message */
    FRAME_FLOOD,   /* a flood_head and the message */
    FRAME_GONE,    /* an obituary */
    FRAME_LEFT,    /* a rank */
    FRAME_FLUSH,
    FRAME_FLUSHED, /* all before the flush has been delivered */
    FRAME_GOODBYE,
} overlay_frame;

typedef struct {
    int32_t from;
    int32_t to;
} envelope;

typedef struct {
    int32_t from;
    uint32_t sequence; /* counts the floods of the sender's process */
} flood_head;

typedef struct {
    int32_t process;
    uint32_t fate;
} obituary;

/* A fate with this added is a guess, which the news of a death corrects. */
enum { FATE_MASK = 3, FATE_GUESSED = 4 };

static inline const job_member *member_of(const job *j, int rank)
{
    return &j->shared.table.members[rank];
}

static inline bool is_rank(const job *j, int rank)
{
    return rank >= 0 && rank < j->size;
}

static inline bool is_on_this_host(const job *j, int rank)
{
    return member_of(j, rank)->host == member_of(j, j->process)->host;
}

static inline bool is_listening(const seat *s)
{
    return s->state == SEAT_HELD && !s->silenced;
}

static inline bool process_lives(const job *j, int process)
{
    return atomic_load(&j->shared.process_fates[process]) == FATE_ALIVE;
}

/* ---- job.c ---- */

/* An arena whose descriptor a forked child drops. `fd` is another process's, or -1 for a new arena. */
tutti_status kept_arena_open(int fd, arena **out);
void kept_arena_close(arena *a);

/* Takes over the arena, which must hold the table. Returns null on failure, and then closes the arena. */
job *job_create(arena *a, int size, int process, uint64_t identity, const settings *s);
tutti_status job_add_seat(job *j, int rank);
void job_free(job *j);

/* ---- seat.c: events for the floors above, which run later and in order ---- */

void seat_post_message(seat *s, int from, const void *data, size_t bytes);

/* With no socket, posts the thread's last failure. */
void seat_post_connection(seat *s, int other, int fd);
void seats_post_fate_news(job *j);

/* A rank that has only just joined may not have attached yet. Whoever waits for its mail looks again after this. */
#define MAIL_RECHECK_NS (5 * MILLISECOND_NS)
bool seats_have_mail(const job *j);
void seat_run_exiting(seat *s);

/* Drops what has not been delivered and all that follows, and waits for events that run on other threads. */
void seat_silence(seat *s);

/* ---- peer.c ---- */

/* Lets the other processes call. `key` is the id's. */
void peers_admit(job *j, const uint8_t *key);
tutti_status peers_link_ring(job *j);
bool peers_are_linked(const job *j);

/* Starts a link unless there is one. Returns null, with a failure, if there is no memory for it. */
peer *peer_reach(job *j, int process);
void peer_send(peer *p, overlay_frame kind, const void *data, size_t bytes);
void peer_drop(peer *p, bool gently);
tutti_status dial_rank(job *j, int from, int to, purpose why, dial_done *done, void *owner, dial **out);

/* ---- fate.c ---- */

void fate_rank_left(job *j, int rank, unsigned how);

/* A loss takes the process's whole host with it. */
void fate_process_gone(job *j, int process, unsigned how);

/* Tells a new link what it has missed. */
void fates_recount(peer *p);

/* ---- message.c ---- */

void message_hear(peer *p, const frame *f);
void flood_hear(peer *p, const frame *f);
void floods_recount(peer *p);

/* ---- pairing.c ---- */

verdict pairing_judge(seat *s, int from);
void pairing_enter(seat *s, int from, int fd);
void pairings_cancel(seat *s);

/* ---- leave.c ---- */

/* From now on, a normal exit leaves the job. */
void job_go_live(job *j);

/* Has the leaving ranks leave soon, if their messages have all arrived. */
void leave_review(job *j);

/* Ends the process's links, with a goodbye or as if it had died. */
void job_close(job *j, bool with_goodbye);
