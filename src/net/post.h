/* A rank's tagged messages, to any rank of its job, over whichever wire leads there. One post serves all the rank's
 * communicators, which a context keeps apart. Thread-safe, and nothing here blocks. Ranks are the job's. */
#pragma once

#include "boot/job.h"
#include "net/letter.h"

typedef struct post post;

tutti_status post_create(job *j, int rank, post **out);

/* Its letters have all finished or been cancelled. */
void post_destroy(post *p);

void post_send(post *p, letter *l);

/* More of a send's data is there. */
void post_supply(post *p, letter *l, size_t missing_bytes);

/* `take` may be null. It gets only some of the pieces, or none; the others are copied. */
void post_receive(post *p, letter *l, letter_taker *take);

/* Moves what can move now, for all letters. Returns whether anything did. */
bool post_progress(post *p);

/* The same for a caller that polls: it spares the system calls for peers that no letter names, except now and then. */
bool post_progress_awaited(post *p);

/* For a rank that somebody waits for while it is in no call. UCX may report a send as done and still hold its last
 * bytes, for want of room in a socket. */
void post_nudge(post *p);

/* Takes back a letter in any state. Afterwards nothing touches it or its data. */
void post_cancel(post *p, letter *l);

/* Takes back a receive only if no message has matched it, and returns whether it did. */
bool post_cancel_unmatched(post *p, letter *l);

/* How many of the first bytes of a pending letter have surely moved, and its peer so far. */
size_t post_inspect(post *p, const letter *l, int *peer);

/* The job's `connected` event. */
void post_connected(post *p, int peer, int fd);

/* Rings when something may have arrived or left. Call post_prepare_sleep() after arming it. */
bell *post_bell(post *p);
void post_prepare_sleep(post *p);

/* Fails when the way to `peer` could not be made or has closed; for POST_ANY_PEER, when no way in can be made. */
tutti_status post_check(post *p, int peer);

/* Whether all that was sent has left this host, so that closing the post loses nothing. If `ranks` is given, peers
 * with a negative entry do not count. */
bool post_is_flushed(post *p, const int *ranks);

/* Rejects the sends of `context` that are waiting for this rank to receive them. */
void post_return_offers(post *p, uint64_t context);

/* Drops the messages of `context` that nobody received, and those that follow soon. If one was a collective's, tells
 * whose, and returns true. */
bool post_forget(post *p, uint64_t context, int *peer, signature *sig);

/* "shm", "tcp" or "ucx". */
const char *post_transport(const post *p, int peer);
