/* A rank's tagged messages, to any rank of its job, over whichever wire leads there. One post serves all the rank's
 * communicators, which a context keeps apart. Thread-safe, and nothing here blocks. Ranks are the job's. */
#pragma once

#include "boot/job.h"
#include "plan/call.h"

typedef struct post post;

enum { POST_ANY_PEER = -1 };

typedef enum {
    LETTER_PENDING,
    LETTER_DONE,
    LETTER_REJECTED, /* a receive matched a message that was too long or had another label, and dropped it */
} letter_state;

/* One send or receive. It stays where it is from posting until it has finished or been cancelled. */
typedef struct letter {
    /* Set by the caller. Messages with one context, sender and tag match in the order they were posted. */
    uint64_t context;
    uint64_t tag;
    int peer; /* a receive from POST_ANY_PEER learns it here when it matches */
    uint8_t type;
    const signature *sig; /* for a collective's message, else null; with `type` it makes the label */
    void *data;
    size_t bytes;

    /* What a finished receive matched. */
    size_t sent_bytes;
    uint8_t sent_type;
    signature sent_sig;

    /* The post's own. */
    _Atomic int state;
    uint8_t stage;
    uint32_t ticket;
    size_t moved_bytes;
    struct letter *next;
} letter;

void post_send(post *p, letter *l);
void post_receive(post *p, letter *l);

/* Moves what can move now, for all letters. Returns whether anything did. */
bool post_progress(post *p);

/* Takes back a letter in any state. Afterwards nothing touches it or its data. */
void post_cancel(post *p, letter *l);

static inline letter_state letter_poll(const letter *l)
{
    /* Pairs with the release in letter_finish(). */
    return (letter_state)atomic_load_explicit(&l->state, memory_order_acquire);
}
