/* One send or receive, as the post and its callers share it. */
#pragma once

#include "plan/call.h"

#include <stdatomic.h>
#include <sys/queue.h>

enum { POST_ANY_PEER = -1 };

/* The longest body of a frame, so the longest that another message waits behind one. */
#define BODY_BYTES MIB

typedef enum {
    LETTER_PENDING,
    LETTER_DONE,
    LETTER_REJECTED, /* a receive dropped a message that was too long or had another label; a send was returned */
} letter_state;

/* Of letters that are done. Written under the post's lock. */
typedef struct {
    _Atomic uint64_t count;
    _Atomic uint64_t bytes;
} letter_totals;

struct letter;

/* Takes a piece that a wire shows in place, which would else be copied to the letter's `data` at `offset`. It runs
 * under the post's lock, on any thread. */
typedef void letter_taker(struct letter *l, const void *piece, size_t offset, size_t bytes);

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
    size_t missing_bytes;  /* at the end of a send's data, beyond its first body, until post_supply() */
    letter_totals *totals; /* or null */

    /* What a finished receive matched. A send has the first too. */
    size_t sent_bytes;
    uint8_t sent_type;
    signature sent_sig;

    /* The post's own. */
    _Atomic int state;
    uint8_t stage;
    uint32_t ticket;
    uint64_t order;
    size_t moved_bytes;
    letter_taker *take;
    TAILQ_ENTRY(letter) link;
} letter;

static inline letter_state letter_poll(const letter *l)
{
    /* Pairs with the release in letter_finish(). */
    return (letter_state)atomic_load_explicit(&l->state, memory_order_acquire);
}
