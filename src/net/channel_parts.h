/* What a channel's writing and reading halves share. */
#pragma once

#include "net/channel.h"

/* Where a pending letter is. */
typedef enum {
    STAGE_POSTED,
    STAGE_SEND, /* these four are in `outgoing`, for the frame that they name */
    STAGE_PIECES,
    STAGE_ACCEPT,
    STAGE_DECLINE,
    STAGE_WRITING, /* `out.letter` */
    STAGE_STARVED, /* its next piece is missing */
    STAGE_OFFERED,
    STAGE_ACCEPTING,
    STAGE_FILLING, /* `in.letter`, of a WHOLE */
} stage;

/* What a parcel costs beyond its bytes, so that empty messages use up credit too. */
enum { PARCEL_COST_BYTES = 128 };

#define SHORT_HEAD_BYTES offsetof(frame, sig)

/* Bounds one call, so that a peer that never pauses does not starve the others. */
enum { MOVES_PER_TURN = 64 };

static inline void letter_finish(letter *l, letter_state state)
{
    if (l->totals && state == LETTER_DONE) {
        total_add(&l->totals->count, 1);
        total_add(&l->totals->bytes, l->sent_bytes);
    }
    /* Hands the letter and its data back; pairs with the acquire in letter_poll(). */
    atomic_store_explicit(&l->state, state, memory_order_release);
}

static inline letter_list *list_of(mailroom *room, channel *c, const letter *l)
{
    switch (l->stage) {
    case STAGE_POSTED:
        return c ? &c->posted : &room->from_anyone;
    case STAGE_OFFERED:
        return &c->offered;
    case STAGE_ACCEPTING:
        return &c->accepting;
    case STAGE_WRITING:
    case STAGE_STARVED:
    case STAGE_FILLING:
        return NULL;
    default:
        return &c->outgoing;
    }
}

static inline void enlist(channel *c, letter *l, stage next)
{
    l->stage = next;
    letter_list *list = list_of(c->room, c, l);
    TAILQ_INSERT_TAIL(list, l, link);
}

static inline void enlist_piece(channel *c, letter *l)
{
    if (unlikely(l->missing_bytes) && l->moved_bytes + BODY_BYTES > l->bytes - l->missing_bytes)
        l->stage = STAGE_STARVED;
    else
        enlist(c, l, STAGE_PIECES);
}

static inline letter *find_ticket(letter_list *list, uint32_t ticket)
{
    letter *l = TAILQ_FIRST(list);
    while (l && l->ticket != ticket)
        l = TAILQ_NEXT(l, link);
    return l;
}

static inline void letter_begin(letter *l)
{
    l->moved_bytes = 0;
    atomic_store_explicit(&l->state, LETTER_PENDING, memory_order_relaxed);
}

/* Sends the rest of the body that is arriving to `l` from `offset` on, or nowhere. */
static inline void divert(channel *c, letter *l, size_t offset)
{
    c->in.parcel = NULL;
    c->in.letter = l;
    c->in.body = l && c->in.body_bytes ? (char *)l->data + offset : NULL;
}
